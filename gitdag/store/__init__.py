"""The state branch, the one function that changes it, and what derives from it."""
