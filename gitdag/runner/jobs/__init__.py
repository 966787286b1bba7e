"""What the runner does, each in a thread of its own."""
