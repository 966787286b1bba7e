"""Forcing a workspace to a commit. Only `PooledWorkspace` calls this, once the work is saved."""

import os

from gitdag.git import submodules
from gitdag.git.files import delete, inside
from gitdag.git.linked_worktrees import equip
from gitdag.git.run import fields, file_errors, options
from gitdag.git.worktree import Worktree
from gitdag.workspace.base import Workspace
from gitdag.workspace.record import editing

_SPARSE_FILES = ("config.worktree", "info/sparse-checkout")
_MAX_CLEANS = 5


@file_errors()
def check_out(workspace: Workspace, commit: str) -> None:
    """Assume nothing about what was done here. Ignored files stay."""
    worktree = workspace.worktree
    with editing(worktree.git_dir) as known:  # So that what a crash leaves is not taken for work.
        known.resetting, known.pending = True, None
        if sparse_files(worktree) != known.sparse_files:
            known.index = None  # It may hide what those patterns left out.
    worktree.clear_locks()
    for name in known.copied:
        if path := inside(worktree.path, os.fsdecode(name)):
            delete(path)
    _restore_sparse_files(worktree, known.sparse_files)
    equip(worktree.repo, worktree.git_dir, worktree.path)
    worktree.end_operations()
    if known.set_aside:
        worktree.unpin()
    workspace.index().reveal(workspace.hidden_paths())
    logged = options("core.logAllRefUpdates=true")
    worktree.git(*logged, "checkout", "--quiet", "--force", "--detach", commit, "--")
    _remove_untracked(worktree)
    _remove_repositories_in_tracked_folders(worktree, commit)
    submodules.update(worktree.path, worktree.repo.main_checkout, worktree.env)


def sparse_files(worktree: Worktree) -> dict[str, bytes | None]:
    paths = {name: worktree.git_dir / name for name in _SPARSE_FILES}
    return {name: path.read_bytes() if path.exists() else None for name, path in paths.items()}


def _restore_sparse_files(worktree: Worktree, wanted: dict[str, bytes | None]) -> None:
    now = sparse_files(worktree)
    for name, content in wanted.items():
        if content != now[name]:
            path = worktree.git_dir / name
            delete(path)
            if content is not None:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)


def _remove_untracked(worktree: Worktree) -> None:
    # Removing an untracked .gitignore uncovers what it hid.
    for _ in range(_MAX_CLEANS):
        if ".gitignore" not in worktree.git("clean", "-ffd"):
            return


def _remove_repositories_in_tracked_folders(worktree: Worktree, commit: str) -> None:
    """Neither `git status` nor `git clean` sees these."""
    for entry in fields(worktree.git("ls-tree", "-r", "-d", "-z", commit)):
        kind, _, folder = entry.partition("\t")
        nested = " tree " in kind and os.path.lexists(worktree.path / folder / ".git")
        if nested and (path := inside(worktree.path, f"{folder}/.git")):
            delete(path)
