"""Other tools' task lists as workflow files. Their text becomes prompts and titles only."""
