"""Turning whatever an agent left into one result that descends from its base."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from gitdag.git import gc, run, submodules
from gitdag.git.errors import HookRefused, Unsavable
from gitdag.git.files import delete, inside
from gitdag.git.index import Difference, Index, scratch_index
from gitdag.git.merge import merge_trees, signed_commit
from gitdag.git.object_store import message_bytes
from gitdag.git.status import ABSENT, StatusEntry, pathspecs
from gitdag.git.worktree import Checkout
from gitdag.workspace import snapshot

_HOOK_RUNS = 3
_HOOK_OUTPUT_KEPT = 64_000
_COMMIT = ("--quiet", "--file=-", "--cleanup=verbatim", "--allow-empty", "--allow-empty-message")
_MERGE = (
    *("--quiet", "--no-commit", "--no-ff", "--no-squash", "--strategy=ort", "--no-autostash"),
    *("--no-verify-signatures", "--no-gpg-sign", "--allow-unrelated-histories"),
)


class Committed(Struct):
    commit: str
    tree: str
    outside: tuple[str, ...]
    set_aside: str | None


def merge_into_head(checkout: Checkout, theirs: str, *how: str) -> None:
    """Merge in the files and commit nothing. Git wants an identity even for that."""
    name, email = checkout.settings.identity()
    identity = {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
    args = ("merge", *_MERGE, *how, theirs)
    result = checkout.try_git(*args, env=identity)
    if result.status != 1 or not checkout.merge_heads():
        run.checked(result, args)


class Sealing:
    def __init__(self, checkout: Checkout, base: str, message: str, paths: Sequence[str]) -> None:
        self._checkout, self._base, self._message, self._paths = checkout, base, message, paths
        self._store = checkout.repo.objects
        self._began = gc.mark(checkout.repo)
        self._index = Index(checkout)
        self._head = checkout.head()
        self._theirs = snapshot.merged_on_request(checkout, self._head)
        # What the tree would be had the agent done nothing.
        self._reference = base
        self._conflicts: Sequence[str] = ()
        if self._theirs and not self._store.is_ancestor(self._theirs[0], base):
            merge = merge_trees(checkout.repo, base, self._theirs[0])
            self._reference, self._conflicts = merge.tree, merge.conflicts
        self._outside: list[Difference] = []
        self._whole_tree: str | None = None

    def run(self) -> Committed:
        checkout = self._checkout
        checkout.clear_locks()
        self._refuse_unsavable()
        suspect = checkout.index_touched() or self._head != self._base
        changes = self._stage(suspect=suspect)
        if self._straighten():
            changes, suspect = self._stage(suspect=True), True
        result = self._head
        self._narrow()
        if changes or suspect or checkout.merge_heads():
            result = self._commit()
        tree = self._store.tree_of(result)
        outside, set_aside = self._set_aside(result)
        if suspect or set_aside:
            snapshot.sync_objects(checkout, [result, *filter(None, [set_aside])], self._base)
        self._tidy(outside, set_aside)
        return Committed(result, tree, tuple(outside), set_aside)

    def _refuse_unsavable(self) -> None:
        checkout = self._checkout
        if not (checkout.path / ".gitmodules").exists():
            return
        with scratch_index(checkout) as index:
            changes = index.changes()
            index.add([c for c in changes if c.repository], self._reference, suspect=False)
            dirty, moved = snapshot.unsavable_submodules(checkout, index, changes, self._reference)
        problems = [f"{path} has uncommitted changes" for path in dirty]
        problems += [f"{link.path} is at a commit that exists only there" for link in moved]
        if problems:
            raise Unsavable(
                run.printable(f"In {checkout.path}, the submodule {'; '.join(problems)}."),
                "Commit and push the submodule's work from there, or undo it.",
            )

    def _stage(self, *, suspect: bool) -> list[StatusEntry]:
        self._index.reveal(self._index.hidden())
        changes = self._index.changes()
        self._index.add(changes, self._reference, suspect=suspect)
        if suspect or self._index.dissolved:
            self._index.leave_out_excluded(self._reference, self._conflicts)
        return changes

    def _narrow(self) -> None:
        """Unstage what is outside `paths`."""
        if self._paths:
            found = self._index.differences(self._reference, pathspecs(self._paths, exclude=True))
            self._outside = [d for d in found if d.path not in self._conflicts]
            self._whole_tree = self._index.tree() if self._outside else None
            self._index.revert(self._outside)

    def _straighten(self) -> bool:
        """Leave a detached HEAD whose next commit descends from the base. Says if it took work."""
        checkout, store, base = self._checkout, self._store, self._base
        if checkout.on_branch():
            checkout.point_head(self._head)
        merging = checkout.merge_heads()
        descends = any(store.is_ancestor(base, tip) for tip in [self._head, *merging])
        leaks = snapshot.leaks(checkout, [self._head, *merging], base)
        if descends and not leaks and checkout.operation() is None:
            return False
        checkout.tenancy.strays = checkout.strays()
        checkout.remember()
        self._finish_rebase()
        checkout.end_operations()
        if not descends:
            self._merge_base()
            merging = [*merging, base]
        if leaks or (store.is_ancestor(self._head, base) and merging == [base]):
            self._head, merging = base, self._theirs
        checkout.point_head(self._head)
        checkout.set_merge_heads(merging)
        return True

    def _work_commit(self) -> str:
        return snapshot.saved_commit(self._checkout, self._index.tree(), self._head, [], [], "")

    def _finish_rebase(self) -> None:
        """Add the changes of the commits not yet replayed, if they apply cleanly."""
        checkout = self._checkout
        original = checkout.rebase_file("orig-head")
        if original is None:
            return
        stopped = checkout.try_git("rev-parse", "--quiet", "--verify", "REBASE_HEAD").out or None
        work = self._work_commit()
        merge = merge_trees(checkout.repo, work, original, stopped)
        if not merge.conflicts:
            checkout.try_git("update-index", "-q", "--refresh")
            checkout.try_git("read-tree", "-m", "-u", work, merge.tree)

    def _merge_base(self) -> None:
        """Bring back what the base has and HEAD lacks. Where they clash, the agent's lines win."""
        checkout = self._checkout
        checkout.point_head(self._work_commit())
        try:
            merge_into_head(checkout, self._base, "--strategy-option=ours")
        finally:
            checkout.point_head(self._head)

    def _commit(self) -> str:
        checkout, store = self._checkout, self._store
        merging, tree = checkout.merge_heads(), self._index.tree()
        if not merging and tree == store.tree_of(self._head):
            return self._head
        if checkout.has_commit_hooks():
            self._commit_with_hooks(tree)
            result = checkout.head()
            if merging or store.tree_of(result) != store.tree_of(self._head):
                return result
            result = self._head  # A hook undid the only change.
        else:  # `git commit` would do no more than this, and look at every file again.
            result = self._sign(tree, [self._head, *merging])
        checkout.point_head(result)
        checkout.set_merge_heads([])
        return result

    def _sign(self, tree: str, parents: Sequence[str]) -> str:
        return signed_commit(self._checkout, tree, parents, self._message)

    def _commit_with_hooks(self, offered: str) -> None:
        amend: tuple[str, ...] = ()
        for _ in range(_HOOK_RUNS):
            refusal = self._try_commit(*amend)
            self._stage(suspect=True)
            self._narrow()
            before, offered = offered, self._index.tree()
            if refusal is None:
                if offered == self._store.tree_of(self._checkout.head()):
                    return
                amend = ("--amend",)
            elif offered == before:
                break
        # Hooks that pass but change a file every time do not get the last word.
        if refusal is not None or (refusal := self._try_commit(*amend, hooks=False)) is not None:
            # Git exits alike for every refusal, so see whether a commit with no hook fails too.
            self._sign(offered, [])
            raise run.failure(refusal or "A commit hook refused, and gave no reason.", HookRefused)

    def _try_commit(self, *how: str, hooks: bool = True) -> str | None:
        """None if the commit was made, else what git and its hooks said."""
        args = [*(() if hooks else run.NO_HOOKS), "commit", *_COMMIT, *how]
        # A pipe would stay open for as long as anything that a hook leaves running.
        with tempfile.TemporaryFile() as output:
            path, env = self._checkout.path, self._checkout.env
            with run.start(path, args, env, output=output, errors=output) as process:
                process.communicate(message_bytes(self._message))
            if process.returncode == 0:
                return None
            output.seek(max(0, output.seek(0, os.SEEK_END) - _HOOK_OUTPUT_KEPT))
            return run.words(output.read())

    def _set_aside(self, result: str) -> tuple[list[str], str | None]:
        checkout, tenancy = self._checkout, self._checkout.tenancy
        outside = [run.printable(d.path) for d in self._outside]
        strays = snapshot.lost(checkout, result)
        others = [snapshot.without_private(checkout, oid, self._base) for oid in strays]
        earlier = tenancy.set_aside
        # If no branch has the last one, its caller died before recording it.
        if earlier and gc.is_whole(checkout.repo, earlier):
            holders = ("for-each-ref", "--count=1", "--contains", earlier, "refs/heads")
            if not checkout.git(*holders):
                others.append(earlier)
                outside = sorted({*outside, *tenancy.outside})
        if self._whole_tree is None and len(others) < 2:
            return outside, others[0] if others else None
        tree = self._whole_tree or self._store.tree_of(others[0])
        return outside, snapshot.saved_commit(checkout, tree, result, [], others, "Work set aside")

    def _tidy(self, outside: list[str], set_aside: str | None) -> None:
        checkout, tenancy = self._checkout, self._checkout.tenancy
        tenancy.set_aside, tenancy.outside, tenancy.strays = set_aside, outside, []
        if set_aside:
            checkout.remember()
            checkout.clear_reflog()
            checkout.shelter(set_aside)  # It is about to be the only copy.
            gc.confirm(checkout.repo, set_aside, self._began)
        for folder in self._index.dissolved:
            self._delete(f"{folder}/.git")
        for difference in self._outside:
            if difference.old_mode == ABSENT:
                self._delete(difference.path)
        if restored := [d.path for d in self._outside if d.old_mode != ABSENT]:
            checkout.git("checkout-index", "-f", "-u", "-z", "--stdin", input=run.joined(restored))
            submodules.update(checkout.path, checkout.repo.main_checkout, checkout.env)
        # A hook may write, a signer may take long, and a .gitignore put back uncovers files.
        signed = checkout.settings.is_on("commit.gpgSign")
        if not (checkout.has_commit_hooks() or signed or outside):
            checkout.note_seal()
        checkout.remember_clean()

    def _delete(self, name: str) -> None:
        if path := inside(self._checkout.path, name):
            delete(path)
            with suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs(path.parent)
