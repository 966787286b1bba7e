"""Run a graph of coding-agent tasks in a git repository, with all state in refs."""

from gitdag.model.lifecycle import TaskState

__all__ = ["TaskState"]
