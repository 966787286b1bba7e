"""Questions about what a branch has taken in, and what a person has committed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitdag.git import run
from gitdag.git.merge import merge_trees
from gitdag.git.repo import Repo
from gitdag.git.status import pathspecs

_MAX_SQUASH_CANDIDATES = 10
_RECENT = 100
_MAKES_COMMITS = ("commit", "cherry-pick", "revert", "rebase", "merge", "am")


class Made(NamedTuple):
    commit: str
    time: int
    trailers: list[str]  # The values of its `Cdg-Done` trailers.


def taken_in_at(repo: Repo, tip: str, work: str, start: str) -> str | None:
    """A commit of `tip`'s history that has all that `work` changed since `start`."""
    objects = repo.objects
    if objects.is_ancestor(work, tip):
        return tip
    fork = repo.try_git("merge-base", tip, work).out or start
    if objects.tree_of(fork) == objects.tree_of(work):
        return None  # Merging no change at all changes nothing, and proves nothing.
    if _already_has(repo, tip, work):
        return tip
    # After a squash the same lines may have changed again, so look where the files came in.
    how = ("-r", "-z", "--name-only", "--no-renames")
    path = run.fields(repo.bare_git("diff-tree", *how, fork, work, "--"))[0]
    how = ("--first-parent", "--reverse", tip, f"^{fork}")
    candidates = repo.bare_git("rev-list", *how, "--", f":(literal){path}").split()
    squashes = (c for c in candidates[:_MAX_SQUASH_CANDIDATES] if _already_has(repo, c, work))
    return next(squashes, None)


def _already_has(repo: Repo, commit: str, work: str) -> bool:
    merge = merge_trees(repo, commit, work)
    return not merge.conflicts and merge.tree == repo.objects.tree_of(commit)


def branches_with(repo: Repo, commit: str) -> list[str]:
    """The local and remote-tracking branches that lead to a commit."""
    how = ("--format=%(refname)", f"--contains={commit}")
    return repo.try_git("for-each-ref", *how, "refs/heads", "refs/remotes").out.split()


def made_in(worktree: Path, *, at_head: bool = False) -> list[Made]:
    """The latest commits that were made in a worktree, not fetched or checked out there."""
    fields = "--format=%H%x1f%ct%x1f%gs%x1f%(trailers:key=Cdg-Done,valueonly,unfold)"
    how = ["-1"] if at_head else ["--walk-reflogs", f"-{_RECENT}"]
    listing = run.try_git(worktree, "log", "-z", fields, *how, "HEAD", "--").out
    made = []
    for commit, time, action, values in (entry.split("\x1f", 3) for entry in run.fields(listing)):
        verb, _, words = action.partition(": ")
        moved_only = verb.endswith(("(start)", "(abort)")) or words == "Fast-forward"
        if at_head or (verb.startswith(_MAKES_COMMITS) and not moved_only):
            made.append(Made(commit, int(time), values.replace(",", " ").split()))
    return made


def ever_touches(repo: Repo, old: str, new: str, globs: Sequence[str]) -> bool:
    """Whether any commit from `old` to `new` changes a path that the globs match."""
    specs = pathspecs(globs)
    how = ("-1", "--full-history", new, f"^{old}")
    return bool(specs and repo.bare_git("rev-list", *how, "--", *specs))


def unreachable(repo: Repo, commits: Sequence[str], tip: str) -> list[str]:
    """Those of these commits that `tip` does not lead to."""
    wanted = "".join(f"{commit}\n" for commit in [*commits, f"^{tip}"])
    return sorted(set(commits) & set(repo.bare_git("rev-list", "--stdin", input=wanted).split()))


def is_ignored(repo: Repo, path: Path) -> bool:
    return repo.try_git("check-ignore", "--quiet", "--", str(path)).status == 0
