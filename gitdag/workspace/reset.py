"""Readying a workspace for its next tenant."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gitdag.git import submodules
from gitdag.git.files import delete, inside
from gitdag.git.index import Index
from gitdag.git.run import fields, options
from gitdag.git.worktree import Checkout, Tenancy

UNDER_WAY_FILE = "cdg-resetting"
_SPARSE_FILES = ("config.worktree", "info/sparse-checkout")
_RULE_FILES = (".gitignore", ".gitmodules")
_IN_THE_WAY = re.compile("not uptodate|would be (overwritten|removed)|would lose untracked")
_MAX_CLEANS = 5


def sparse_files(checkout: Checkout) -> dict[str, bytes | None]:
    paths = {name: checkout.git_dir / name for name in _SPARSE_FILES}
    return {name: path.read_bytes() if path.exists() else None for name, path in paths.items()}


def reset(checkout: Checkout, commit: str) -> None:
    """Assume nothing about what was done here."""
    checkout.clear_locks()
    for name in checkout.tenancy.copied:
        if path := inside(checkout.path, os.fsdecode(name)):
            delete(path)
    _restore_sparse_files(checkout)
    checkout.end_operations()
    index = Index(checkout)
    index.reveal(index.hidden())
    _check_out(checkout, commit)
    _clean(checkout)
    _remove_repositories_in_tracked_folders(checkout, commit)
    submodules.update(checkout.path, checkout.repo.main_checkout, checkout.env)


def can_advance(checkout: Checkout, commit: str) -> bool:
    """Whether a clean workspace needs nothing but the files that differ in `commit`."""
    tenancy = checkout.tenancy
    return not (
        checkout.excluded
        or tenancy.setup_output
        or checkout.index_touched()
        or (checkout.path / ".gitmodules").exists()
        or sparse_files(checkout) != tenancy.sparse_files
        or _changes_rules(checkout, checkout.head(), commit)
    )


def advance(checkout: Checkout, commit: str) -> bool:
    """Change the files that differ. False, with nothing done, if one of them has been touched."""
    checkout.clear_locks()
    head = checkout.head()
    if head == commit and not checkout.on_branch():
        return True
    with under_way(checkout):
        result = checkout.try_git("read-tree", "-m", "-u", head, commit)
        if _IN_THE_WAY.search(result.err):
            return False
        reset(checkout, commit) if result.status else checkout.point_head(commit)
    return True


def _changes_rules(checkout: Checkout, old: str, new: str) -> bool:
    paths = checkout.repo.changed_paths(old, new) if old != new else ()
    return any(os.path.basename(path) in _RULE_FILES for path in paths)


@contextmanager
def under_way(checkout: Checkout) -> Iterator[None]:
    """Mark the workspace until this ends well, so what a crash leaves is not taken for work."""
    marker = checkout.git_dir / UNDER_WAY_FILE
    marker.touch()
    yield
    marker.unlink()


def begin_tenancy(
    checkout: Checkout, commit: str, allow_dirty: Sequence[str], private: Sequence[str]
) -> None:
    checkout.clear_reflog()
    checkout.tenancy = Tenancy(
        base=commit,
        allow_dirty=list(allow_dirty),
        private=list(private),
        sparse_files=checkout.tenancy.sparse_files or sparse_files(checkout),
    )
    checkout.remember_clean()


def _check_out(checkout: Checkout, commit: str) -> None:
    logged = options("core.logAllRefUpdates=true")
    checkout.git(*logged, "checkout", "--quiet", "--force", "--detach", commit, "--")


def _clean(checkout: Checkout) -> None:
    # Removing an untracked .gitignore uncovers what it hid.
    for _ in range(_MAX_CLEANS):
        if ".gitignore" not in checkout.git("clean", "-ffd"):
            return


def _restore_sparse_files(checkout: Checkout) -> None:
    now = sparse_files(checkout)
    for name, content in checkout.tenancy.sparse_files.items():
        if content != now[name]:
            checkout.tenancy.index = None  # It may hide what those patterns left out.
            path = checkout.git_dir / name
            delete(path)
            if content is not None:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)


def _remove_repositories_in_tracked_folders(checkout: Checkout, commit: str) -> None:
    """Neither `git status` nor `git clean` sees these."""
    for entry in fields(checkout.git("ls-tree", "-r", "-d", "-z", commit)):
        facts, _, folder = entry.partition("\t")
        nested = " tree " in facts and os.path.lexists(checkout.path / folder / ".git")
        if nested and (path := inside(checkout.path, f"{folder}/.git")):
            delete(path)
