"""How records are kept in files, in this format and in each earlier one."""
