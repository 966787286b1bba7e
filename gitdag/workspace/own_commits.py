"""Commits that an agent or a command made by itself, against the rules for messages."""

from gitdag.workspace.base import Follows, Workspace


def uncommit_unless(workspace: Workspace, follows: Follows, base: str) -> None:
    """Move HEAD back to before the first that may not stay. Files and merged commits are kept.

    What a remote or another of the user's branches has is not the agent's, unless it was made here.
    """
    worktree, objects = workspace.worktree, workspace.repo.objects
    known = filter(None, [base, workspace.record.merging])
    listing = ("rev-list", "--first-parent", "--reverse", "HEAD", "--not", *known)
    line = worktree.git(*listing, "--").split()
    stray = {oid for oid in line if not follows(objects.message(oid))}
    if not stray:
        return
    others = ("--exclude=cdg/*", "--branches", "--exclude=*/cdg/*", "--remotes")
    own = {*worktree.git(*listing, *others, "--").split(), *worktree.commits_made()}
    first = next((n for n, oid in enumerate(line) if oid in stray and oid in own), None)
    if first is None:
        return
    parents = [objects.parents(oid) for oid in line[first:]]
    head = parents[0][0] if parents[0] else base
    merged = [*(oid for some in parents for oid in some[1:]), *worktree.merge_heads()]
    worktree.set_merge_heads([oid for oid in dict.fromkeys(merged) if oid != head])
    worktree.point_head(head)
