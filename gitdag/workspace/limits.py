"""Which of a workspace's staged changes `paths` and `protect` keep out of its result."""

from collections.abc import Sequence

from gitdag.git.globs import pathspecs, pathspecs_outside
from gitdag.git.index import Difference, Index
from gitdag.git.repo import Repo
from gitdag.git.run import fields, printable
from gitdag.git.status import ABSENT
from gitdag.git.worktree import Worktree
from gitdag.workspace.base import Limits


def beyond_limits(repo: Repo, index: Index, reference: str, limits: Limits) -> list[Difference]:
    queries = pathspecs_outside(limits.paths) if limits.paths else []
    found = [d for specs in queries for d in index.differences(reference, specs)]
    if specs := pathspecs(limits.protect):
        altered = index.differences(reference, specs)
        for edit in limits.hand_edits:  # From there on, it is the person's version that is kept.
            theirs = set(repo.changed_paths(edit.before, edit.after))
            altered = [d for d in altered if printable(d.path) not in theirs]
            altered += (
                d for d in index.differences(edit.after, specs) if printable(d.path) in theirs
            )
        found += [d for d in altered if d.old_mode != ABSENT]
    if specs := pathspecs(limits.fixed):
        found += index.differences(reference, specs)
    return list({d.path: d for d in reversed(found)}.values())[::-1]


def landed_under(worktree: Worktree, tips: Sequence[str], base: str, landed: str | None) -> str:
    """The latest landed commit that the task has merged or rebased onto, or else its base."""
    objects = worktree.repo.objects
    if not landed or set(tips) == {base} or not objects.is_commit(landed):
        return base
    found = worktree.try_git("merge-base", landed, *tips).out
    return found if found and objects.is_ancestor(base, found) else base


def undoes_others(
    worktree: Worktree, tips: Sequence[str], since: str, undone: Sequence[Difference]
) -> bool:
    """Whether commits that were not made here have changed these files.

    A result that had such a commit and not its change would revert it wherever the two meet.
    """
    if not undone or set(tips) == {since}:
        return False
    others = (
        set(worktree.git("rev-list", *tips, f"^{since}", "--").split()) - worktree.commits_made()
    )
    how = ("--stdin", "--no-commit-id", "--root", "-r", "-z", "--name-only", "--no-renames")
    changed = worktree.git("diff-tree", *how, input="".join(f"{oid}\n" for oid in others))
    return not {d.path for d in undone}.isdisjoint(fields(changed))
