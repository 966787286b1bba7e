"""The process that moves a workflow: its loop, workspaces, attempts and landings."""
