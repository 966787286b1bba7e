"""Confining a task's processes. `../confinement.py` is the way in."""
