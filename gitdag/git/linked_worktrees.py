"""Adding, removing and repairing linked worktrees."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gitdag.git import run
from gitdag.git.files import delete, read_text
from gitdag.git.repo import Repo


@contextmanager
def temporary_worktree(repo: Repo, path: Path, branch_or_commit: str) -> Iterator[Path]:
    """A worktree for the length of one command. The caller holds a lock on `path`."""
    drop_worktree(repo, path)
    try:
        repo.git(*run.NO_HOOKS, "worktree", "add", "--quiet", "--", str(path), branch_or_commit)
        yield path
    finally:
        drop_worktree(repo, path)


def drop_worktree(repo: Repo, path: Path) -> None:
    delete(path)
    if path in repo.worktrees().values():
        repo.git("worktree", "remove", "--force", "--force", "--", str(path))


def reconnect(git_dir: Path, folder: Path) -> None:
    """Tell one linked worktree where its repository has moved. `worktree repair` tells them all."""
    if has_lost_its_repository(git_dir, folder):
        (folder / ".git").write_bytes(b"gitdir: %b\n" % bytes(git_dir))


def has_lost_its_repository(git_dir: Path, folder: Path) -> bool:
    link = folder / ".git"
    if not link.is_file() or link.is_symlink():
        return False
    was = folder / (read_text(link) or "").removeprefix("gitdir: ")
    return was.name == git_dir.name and not was.exists()


def head_of(repo: Repo, git_dir: Path) -> str | None:
    """A worktree's commit, which is known even when its folder is gone."""
    args = ("rev-parse", "--quiet", "--verify", "HEAD^{commit}")
    return run.try_git(repo.common_dir, *args, env={"GIT_DIR": str(git_dir)}).out or None
