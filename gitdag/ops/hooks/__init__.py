"""What the hooks of git and Claude Code call, and installing those of git."""
