"""The commands: options and help, a call to `ops`, and the words for its result."""
