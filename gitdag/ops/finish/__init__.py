"""`finish`: an accepted result becomes a commit or a pull request."""
