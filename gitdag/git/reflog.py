"""The commits that were made in a worktree, by its reflog."""

from pathlib import Path
from typing import NamedTuple

from gitdag.git import run

_RECENT = 100
_MAKES_COMMITS = ("commit", "cherry-pick", "revert", "rebase", "merge", "am")


class MadeCommit(NamedTuple):
    commit: str
    time: int
    trailers: list[str]  # The values of the trailer that was asked for.


def made_in(worktree: Path, trailer: str, *, at_head: bool = False) -> list[MadeCommit]:
    """The latest commits that were made in a worktree, not fetched or checked out there."""
    fields = f"--format=%H%x1f%ct%x1f%gs%x1f%(trailers:key={trailer},valueonly,unfold)"
    how = ["-1"] if at_head else ["--walk-reflogs", f"-{_RECENT}"]
    listing = run.try_git(worktree, "log", "-z", fields, *how, "HEAD", "--").out
    made = []
    for commit, time, action, values in (entry.split("\x1f", 3) for entry in run.fields(listing)):
        verb, _, words = action.partition(": ")
        moved_only = verb.endswith(("(start)", "(abort)")) or words == "Fast-forward"
        if at_head or (verb.startswith(_MAKES_COMMITS) and not moved_only):
            made.append(MadeCommit(commit, int(time), values.replace(",", " ").split()))
    return made
