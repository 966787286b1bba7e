"""Pull and merge requests, through `gh` and `glab`."""
