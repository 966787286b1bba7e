"""Saving a worktree's work as it is, without touching it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from gitdag.git import submodules
from gitdag.git.errors import GitError
from gitdag.git.index import Difference, Index, scratch_index
from gitdag.git.merge import merge_trees
from gitdag.git.repo import Repo
from gitdag.git.status import GITLINK, StatusEntry, pathspecs
from gitdag.git.worktree import Checkout

# The last line of a commit that stands for uncommitted changes. "merging" follows an agent's own
# merge, and "resolving" one that it was asked to finish.
_TRAILER = "Cdg-Saved"
_SAVED = re.compile(rf"\n{_TRAILER}: (uncommitted|merging|resolving)((?: [0-9a-f]+)*)\n\Z")


class Saved(Struct):
    commit: str
    tree: str
    dirty: bool


def save(checkout: Checkout, message: str) -> Saved:
    store = checkout.repo.objects
    head = checkout.head()
    base = checkout.tenancy.base or head
    merging = checkout.merge_heads()
    parent = head
    if leaks(checkout, [head, *merging], base):
        parent, merging = base, merged_on_request(checkout, head)
    with scratch_index(checkout) as index:
        index.reveal(index.hidden())
        changes = index.changes()
        others = _staged_only(checkout, index, changes, parent)
        index.add(changes, base, suspect=checkout.index_touched() or head != base)
        index.leave_out_excluded(parent)
        dirty, unpublished = unsavable_submodules(checkout, index, changes, base)
        index.revert(unpublished)
        tree = index.tree()
        if trapped := sorted({*dirty, *(link.path for link in unpublished)}):
            index.dissolve(trapped)
            others.append(_side_commit(checkout, index, parent, "Files of changed submodules"))
    others += [without_private(checkout, oid, base) for oid in lost(checkout, head)]
    dirty_files = tree != store.tree_of(head) or bool(trapped)
    if dirty_files or others or merging or parent != head:
        commit = saved_commit(checkout, tree, parent, merging, others, message)
    else:
        commit = head
    if commit != base:
        sync_objects(checkout, [commit], base)
    return Saved(commit, tree, dirty_files)


def saved_commit(
    checkout: Checkout,
    tree: str,
    parent: str,
    merging: Sequence[str],
    others: Sequence[str],
    message: str,
) -> str:
    kind = "resolving" if checkout.tenancy.merging in merging else "merging"
    trailer = " ".join([kind, *merging]) if merging else "uncommitted"
    text = f"{message.rstrip() or 'Saved work'}\n\n{_TRAILER}: {trailer}\n"
    return checkout.repo.objects.commit_tree(tree, [parent, *merging, *others], text)


def is_saved_work(repo: Repo, commit: str) -> bool:
    """Whether a commit stands for uncommitted changes."""
    return _SAVED.search(repo.objects.message(commit)) is not None


def uncommit(checkout: Checkout) -> None:
    """If `save` made the commit at HEAD, turn it back into what it stands for."""
    store, tenancy = checkout.repo.objects, checkout.tenancy
    head = checkout.head()
    while saved := _SAVED.search(store.message(head)):
        head, *others = store.parents(head)
        if merging := saved[2].split():
            checkout.set_merge_heads(merging)
            tenancy.merging = merging[0] if saved[1] == "resolving" else None
        left = (oid for oid in others if oid not in merging)
        tenancy.strays += [oid for oid in left if not _SAVED.search(store.message(oid))]
    if head != tenancy.base:
        tenancy.base, tenancy.index = head, None
        checkout.remember()
        checkout.point_head(head)


def _staged_only(
    checkout: Checkout, index: Index, changes: Sequence[StatusEntry], parent: str
) -> list[str]:
    """A commit for contents that were staged and then edited again, as `git stash` keeps one."""
    if any(c.staged in "AMT" and c.unstaged != "." and not c.repository for c in changes):
        with suppress(GitError):  # An index with conflicts has no tree.
            return [_side_commit(checkout, index, parent, "Staged changes")]
    return []


def _side_commit(checkout: Checkout, index: Index, parent: str, message: str) -> str:
    index.leave_out_excluded(parent)
    return saved_commit(checkout, index.tree(), parent, [], [], message)


def unsavable_submodules(
    checkout: Checkout, index: Index, changes: Sequence[StatusEntry], reference: str
) -> tuple[list[str], list[Difference]]:
    """Submodules with changed files, and those at a commit that exists only here."""
    top, source, env = checkout.path, checkout.repo.main_checkout, checkout.env
    declared = submodules.declared(top, env)
    if not declared:
        return [], []
    dirty = [change.path for change in changes if change.dirty_inside and change.path in declared]
    moved = [d for d in index.differences(reference) if d.new_mode == GITLINK]
    return dirty, [
        d for d in moved if not submodules.exists_elsewhere(top, source, d.path, d.new, env)
    ]


def merged_on_request(checkout: Checkout, head: str) -> list[str]:
    """The commit given to `begin_merge`, unless that merge has been aborted."""
    theirs = checkout.tenancy.merging
    alive = theirs and (
        theirs in checkout.merge_heads() or checkout.repo.objects.is_ancestor(theirs, head)
    )
    return [theirs] if theirs and alive else []


def lost(checkout: Checkout, tip: str) -> list[str]:
    """The stray commits with changes that `tip` lacks."""
    repo, store = checkout.repo, checkout.repo.objects
    strays = [oid for oid in checkout.strays() if not store.is_ancestor(oid, tip)]
    found = []
    for oid in strays:
        if not any(other != oid and store.is_ancestor(oid, other) for other in strays):
            merge = merge_trees(repo, tip, oid)
            if merge.conflicts or merge.tree != store.tree_of(tip):
                found.append(oid)
    return found


def leaks(checkout: Checkout, tips: Sequence[str], base: str) -> bool:
    """Whether a commit since `base` touches a private file."""
    specs = pathspecs(checkout.private)
    if not specs or set(tips) == {base}:
        return False
    known = filter(None, [base, checkout.tenancy.merging])
    return bool(
        checkout.git("rev-list", "-1", "--full-history", *tips, "--not", *known, "--", *specs)
    )


def without_private(checkout: Checkout, commit: str, base: str) -> str:
    if not leaks(checkout, [commit], base):
        return commit
    with scratch_index(checkout, commit) as index:
        return _side_commit(checkout, index, base, checkout.repo.objects.message(commit))


def sync_objects(checkout: Checkout, tips: Sequence[str], base: str) -> None:
    """Flush the objects that an agent's own git wrote: by default it does not."""
    if not checkout.index_touched():
        return
    listing = checkout.git("rev-list", "--objects", "--no-object-names", *tips, f"^{base}", "--")
    for oid in listing.split():
        with suppress(FileNotFoundError):  # It is in a pack, and packs are flushed.
            file = os.open(checkout.repo.common_dir / "objects" / oid[:2] / oid[2:], os.O_RDONLY)
            try:
                os.fsync(file)
            finally:
                os.close(file)
