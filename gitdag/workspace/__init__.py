"""The pool of worktrees that tasks work in, and the one way to start a process there."""
