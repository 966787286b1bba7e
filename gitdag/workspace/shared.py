"""The user's checkout, as a shared-workspace workflow sees it."""

from pathlib import Path

from gitdag.git.repo import Repo
from gitdag.model.records import State
from gitdag.workspace.worktree import Worktree


def users_checkout(repo: Repo, state: State) -> Worktree:
    settings = state.definition.settings
    path = Path(state.workflow.checkout or "")
    return Worktree(repo, path, allow_dirty=(*settings.allow_dirty, ".cdg"), private=settings.copy)
