"""Comparing and joining what two clones have written."""

from collections.abc import Collection
from pathlib import Path

from gitdag.git import run
from gitdag.git.errors import GitError
from gitdag.git.files import read_text
from gitdag.git.repo import Repo

_MAX_NOTES_LISTING = 64 << 20  # Some 600,000 notes.


def first_commit(repo: Repo, tip: str) -> str:
    return repo.bare_git("rev-list", "--first-parent", "--max-parents=0", tip, "--")


def not_reached(repo: Repo, tip: str, commits: Collection[str]) -> list[str]:
    """Those of `commits` that are not in the history of `tip`, or are no commits at all."""
    objects = repo.objects
    unknown = [commit for commit in commits if not objects.is_commit(commit)]
    known = "".join(f"{commit}\n" for commit in commits if commit not in unknown)
    listed = set(repo.bare_git("rev-list", "--stdin", input=f"{known}^{tip}\n").split())
    # Where clocks disagree, `rev-list` lists too much.
    return unknown + [c for c in commits if c in listed and not objects.is_ancestor(c, tip)]


def merge_notes(repo: Repo, ref: str, theirs: str) -> None:
    """Where both have a note on one commit and the two differ, it gets both texts."""
    _require_bounded(repo, theirs)
    name, email = repo.settings.identity()
    identity = run.options(f"user.name={name}", f"user.email={email}")
    merge = ("notes", f"--ref={ref}", "merge", "--quiet", "--strategy=union", theirs)
    repo.bare_git(*run.NO_HOOKS, *identity, *merge)


def _require_bounded(repo: Repo, commit: str) -> None:
    """A few small trees that name each other can stand for billions of files."""
    with run.start(repo.common_dir, ["ls-tree", "-r", "-t", commit], repo.bare_env) as process:
        assert process.stdout
        size = len(process.stdout.read(_MAX_NOTES_LISTING))
        process.kill()
    if size == _MAX_NOTES_LISTING:
        raise GitError("There are too many of them.")


def change_files(repo: Repo, checkout: Path, old: str, new: str) -> None:
    """Take a checkout's files from one tree to another, all or none. Its index stays as it is."""
    how = ("-r", "-p", "--binary", "--no-renames", "--ignore-submodules")
    if patch := repo.bare_git("diff-tree", *how, old, new, "--"):
        run.git(checkout, "apply", "--whitespace=nowarn", input=f"{patch}\n")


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
