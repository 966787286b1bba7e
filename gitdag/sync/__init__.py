"""Pushing and fetching the state, restoring it in a clone, and changing its owner."""
