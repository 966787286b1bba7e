"""`plan`: an agent writes a workflow file."""
