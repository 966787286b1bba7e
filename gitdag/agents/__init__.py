"""Claude Code, Codex and commands behind one protocol. They only emit events."""
