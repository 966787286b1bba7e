"""`feedback`: following a pull request."""
