"""Differences between trees, whatever the user's settings for `git diff` are."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from gitdag.git import run
from gitdag.git.errors import GitError
from gitdag.git.globs import pathspecs, pathspecs_outside
from gitdag.git.repo import Repo

_NAMES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames")
_HOW = ("-r", "--patch", "--find-renames", "--no-ext-diff", "--ignore-submodules=none")
_PLAIN = run.options("core.quotePath=false", "diff.suppressBlankEmpty=false")


def patch(repo: Repo, old: str, new: str, limit: int) -> str:
    """The start of a diff with its statistics, however large the whole is."""
    return read_patch(repo, old, new, limit, "--stat")[0]


def read_patch(
    repo: Repo, old: str, new: str, limit: int, *how: str, only: Sequence[str] = ()
) -> tuple[str, bool]:
    """At most `limit` bytes of the patch, and whether there was more."""
    args = [*_PLAIN, "diff-tree", *_HOW, *how, "--end-of-options", old, new, "--", *only]
    data, is_cut = run.first_bytes(repo.common_dir, args, limit)
    return data.decode(errors="replace"), is_cut


def paths_outside(repo: Repo, old: str, new: str, globs: Sequence[str]) -> list[str]:
    found = (_names(repo, old, new, "--", *specs) for specs in pathspecs_outside(globs))
    return sorted({path for paths in found for path in paths})


def paths_altered(repo: Repo, old: str, new: str, globs: Sequence[str] = ()) -> list[str]:
    """Files that `old` has and `new` changes or lacks."""
    return _names(repo, "--diff-filter=a", old, new, "--", *pathspecs(globs))


def new_case_twins(repo: Repo, old: str, new: str) -> list[str]:
    """Files whose names differ only in case, where `old` lacks at least one of them."""
    added = {path.casefold() for path in _names(repo, "--diff-filter=A", old, new, "--")}
    listing = repo.bare_git("ls-tree", "-r", "-t", "-z", "--name-only", new) if added else ""
    alike = [path for path in map(run.printable, run.fields(listing)) if path.casefold() in added]
    counts = Counter(path.casefold() for path in alike)
    return [path for path in alike if counts[path.casefold()] > 1]


def _names(repo: Repo, *args: str) -> list[str]:
    return [run.printable(path) for path in run.fields(repo.bare_git(*_NAMES, *args))]


def blob_at(repo: Repo, tree: str, path: str) -> str | None:
    """`path` is in its printable form."""
    found: str | None = tree
    for part in path.split("/"):
        try:
            entries = repo.objects.tree(found) if found else {}
        except GitError:  # A file has taken the folder's place.
            return None
        found = next((oid for name, oid in entries.items() if run.printable(name) == part), None)
    return found


def is_reachable(repo: Repo, commit: str, *prefixes: str) -> bool:
    """Whether a ref under one of these prefixes leads to the commit."""
    return bool(repo.bare_git("for-each-ref", "--count=1", "--contains", commit, *prefixes))


def change_files(repo: Repo, checkout: Path, old: str, new: str) -> None:
    """Take a checkout's files from one tree to another, all or none. Its index stays as it is."""
    how = ("-r", "-p", "--binary", "--no-renames", "--ignore-submodules")
    if patch := repo.bare_git("diff-tree", *how, old, new, "--"):
        run.git(checkout, "apply", "--whitespace=nowarn", input=f"{patch}\n")


def is_ignored(repo: Repo, path: Path) -> bool:
    return repo.try_git("check-ignore", "--quiet", "--", str(path)).status == 0


def by_new_folder(repo: Repo, commit: str, paths: Sequence[str]) -> list[str]:
    """The paths, with each folder that `commit` lacks standing for all that is in it."""
    known = set(run.fields(repo.bare_git("ls-tree", "-r", "-d", "-z", "--name-only", commit)))

    def shortest(path: str) -> str:
        folders = map(str, reversed(PurePosixPath(path).parents[:-1]))
        return next((f"{folder}/" for folder in folders if folder not in known), path)

    return list(dict.fromkeys(map(shortest, paths)))
