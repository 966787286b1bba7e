"""A task's stay in a workspace. Nothing there is reset until it is known to be saved."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from gitdag.git.diff import (
    blob_at,
    is_reachable,
    merge_head,
    paths_outside,
    unmerged_paths,
)
from gitdag.git.errors import GitError
from gitdag.git.files import read_record, read_text, write_record
from gitdag.git.repo import Repo
from gitdag.runner.state_client import JobInput
from gitdag.store import local
from gitdag.structs import replace
from gitdag.workspace.processes import MARKER
from gitdag.workspace.snapshot import is_saved_work
from gitdag.workspace.worktree import Committed, Saved, Worktree

_STAY_FILE = "cdg-stay"
_FOUND_FILE = "cdg-found"  # The commit that `unsaved` last returned.


class Stay(Struct, frozen=True):
    """Kept in the worktree's git directory, so that it goes when the worktree does."""

    tenant: str = ""
    resetting: bool = False  # If so, what is there is most likely from our interrupted reset.
    ready: bool = False  # `copy` and `setup` have run.
    base: str | None = None  # The commit that it was reset to.
    head: str | None = None  # With `tree`, what it held when it was last saved.
    tree: str | None = None
    conflicted: str | None = None  # The tree of a merge as git left it.
    unmerged: dict[str, str | None] = {}  # Its conflicts' blobs, as a gc can take that tree.
    theirs: str | None = None  # What that merge brings in.
    mending: str | None = None  # The result whose held landing left its merge here for a person.


class Found(Struct, frozen=True):
    """Changes that no ref holds yet."""

    commit: str
    paths: list[str]


class Workspace:
    """A worktree of the pool."""

    def __init__(self, repo: Repo, path: Path, brief: JobInput) -> None:
        settings = brief.settings
        self.repo, self.path = repo, path
        self.tenant = f"{brief.workflow}/{brief.label}"
        self.is_fresh = False  # Nobody has worked here since this object reset it.
        self.worktree = Worktree(
            repo,
            path,
            env={MARKER: brief.token},
            allow_dirty=self._ignored(settings.allow_dirty),
            private=settings.copy,
        )

    def _ignored(self, allow_dirty: Sequence[str]) -> Sequence[str]:
        return allow_dirty

    @property
    def stay(self) -> Stay:
        if self.worktree.exists():
            with suppress(FileNotFoundError, msgspec.DecodeError):
                data = read_record(self.worktree.git_dir / _STAY_FILE)
                return msgspec.json.decode(data, type=Stay)
        return Stay()

    def _note(self, stay: Stay) -> None:
        write_record(self.worktree.git_dir / _STAY_FILE, msgspec.json.encode(stay))

    def is_inhabited(self) -> bool:
        """Whether this task's files are here, as it left them."""
        stay = self.stay
        return stay.tenant == self.tenant and not stay.resetting

    def enter(self, commit: str) -> Found | None:
        """Move in at `commit`, unless unsaved changes are in the way. Those are returned."""
        if not self.worktree.exists():
            with local.locked(local.home(self.repo) / "worktrees.lock"):
                self.worktree.create(commit)
        elif not self._reuse(commit):
            earlier = read_text(self.worktree.git_dir / _FOUND_FILE)
            if (found := self.unsaved()) and not self._was_recorded(found.commit, earlier):
                return found
            self.reset(commit)
        if is_saved_work(self.repo, commit):
            self._note(Stay(resetting=True))
            self.worktree.restore(commit)
        self._settle_in(commit)
        return None

    def _was_recorded(self, found: str, earlier: str | None) -> bool:
        """Whether these changes reached the state, and a crash came before `mark_saved`."""
        objects = self.repo.objects
        if earlier and objects.is_commit(earlier):
            if all(part(earlier) == part(found) for part in (objects.tree_of, objects.parents)):
                found = earlier
        return is_reachable(self.repo, found, "refs/heads/cdg", "refs/cdg")

    def _reuse(self, commit: str) -> bool:
        """The quick way in, for a workspace that is clean and where it was left."""
        stay = self.stay
        if stay.resetting or stay.head not in (None, self.worktree.head()):
            return False
        self._note(replace(stay, resetting=True))
        if dirt := self.worktree.reuse(commit):
            self._note(stay)
        return not dirt

    def is_at(self, commit: str) -> bool:
        return self.is_inhabited() and self.worktree.head() == commit and not self.worktree.dirt()

    def reset(self, commit: str) -> None:
        """Drop what is here. The caller has put it on a ref."""
        self._note(Stay(resetting=True))
        self.worktree.reset(commit)
        self._settle_in(commit)

    def _settle_in(self, commit: str) -> None:
        head, tree = self.worktree.head(), self.repo.objects.tree_of(commit)
        self._note(Stay(self.tenant, base=head, head=head, tree=tree))
        self.is_fresh = True

    def disown(self) -> None:
        """What is here is a stranger's, whichever task was here last."""
        self._note(replace(self.stay, tenant=""))

    def mark_ready(self, ready: bool = True) -> None:
        self._note(replace(self.stay, ready=ready))
        self.is_fresh = not ready

    def peek(self, why: str) -> Saved:
        """The files as a commit. They do not count as saved until `mark_saved`."""
        return self.worktree.save(f"{why}\n\nCdg-Task: {self.tenant}\n")

    def mark_saved(self, tree: str) -> None:
        self._note(replace(self.stay, head=self.worktree.head(), tree=tree))

    def unsaved(self) -> Found | None:
        """What has changed since the last reset, seal or save."""
        if self.worktree.half_reset():
            return None
        stay, head = self.stay, self.worktree.head()
        saved = self.peek("Changes found in a workspace")
        known = (stay.head or head, stay.tree or self.repo.objects.tree_of(head))
        if (head, saved.tree) == known or (stay.resetting and not saved.dirty):
            return None
        (self.worktree.git_dir / _FOUND_FILE).write_text(saved.commit)
        try:
            return Found(saved.commit, self.repo.changed_paths(known[1], saved.tree))
        except GitError:  # No ref holds the tree of a merge that is only begun.
            return Found(saved.commit, self.repo.changed_paths(head, saved.tree))

    def forget_pruned(self) -> None:
        if self.worktree.exists():
            self.worktree.forget_pruned()

    def leftovers(self, sealed: str) -> Found | None:
        """What checks or hooks changed since the workspace was at `sealed`."""
        if self.worktree.head() == sealed and not self.worktree.dirt():
            return None
        saved = self.peek("Files left by checks or hooks")
        return Found(saved.commit, self.repo.changed_paths(sealed, saved.tree))

    def work_since(self, base: str, why: str) -> Saved:
        return self.peek(why)

    def seal(self, base: str, message: str, paths: Sequence[str] = ()) -> Committed:
        return self.worktree.seal(base, message, paths)

    def begin_merge(self, theirs: str) -> None:
        paths = self.worktree.begin_merge(theirs)
        tree = self.peek("A merge in progress").tree
        blobs = {path: blob_at(self.repo, tree, path) for path in paths}
        self._note(replace(self.stay, conflicted=tree, unmerged=blobs, tree=tree, theirs=theirs))
        self.is_fresh = False

    def mark_mending(self, result: str | None) -> None:
        self._note(replace(self.stay, mending=result))

    def has_merged(self, commit: str) -> bool:
        """Whether HEAD, or the merge in progress, holds a commit."""
        tips = filter(None, (self.worktree.head(), merge_head(self.path)))
        return any(self.repo.objects.is_ancestor(commit, tip) for tip in tips)

    def untouched_conflicts(self, tree: str) -> set[str]:
        """Conflicts that have no markers to show them, such as in a binary or a deleted file."""
        before = self.stay.unmerged.items()
        edited = [path for path, blob in before if blob_at(self.repo, tree, path) != blob]
        return unmerged_paths(self.path).difference(edited)


class SharedCheckout(Workspace):
    """The user's checkout. It is only ever looked at: commits here are copies of its files."""

    _stay = Stay()

    def _ignored(self, allow_dirty: Sequence[str]) -> Sequence[str]:
        return (*allow_dirty, ".cdg")

    @property
    def stay(self) -> Stay:
        return self._stay

    def _note(self, stay: Stay) -> None:
        self._stay = stay

    def is_inhabited(self) -> bool:
        return True

    def enter(self, commit: str) -> Found | None:
        return None

    def reset(self, commit: str) -> None:
        """Nothing is ever removed from the user's checkout."""

    def unsaved(self) -> Found | None:
        return None

    def forget_pruned(self) -> None:
        """Its HEAD and index are the user's."""

    def leftovers(self, sealed: str) -> Found | None:
        saved = self.work_since(sealed, "Files left by checks or hooks")
        paths = self.repo.changed_paths(sealed, saved.tree)
        return Found(saved.commit, paths) if paths else None

    def work_since(self, base: str, why: str) -> Saved:
        saved, objects = self.peek(why), self.repo.objects
        if saved.tree == objects.tree_of(base):
            return Saved(base, saved.tree, False)
        parents = [base, saved.commit] if not saved.dirty else [base, self.worktree.head()]
        parents = [p for p in parents if p == base or not objects.is_ancestor(p, base)]
        return Saved(objects.commit_tree(saved.tree, parents, f"{why}\n"), saved.tree, True)

    def seal(self, base: str, message: str, paths: Sequence[str] = ()) -> Committed:
        saved = self.work_since(base, message.strip())
        outside = paths_outside(self.repo, base, saved.commit, paths) if paths else []
        return Committed(saved.commit, saved.tree, tuple(outside), None)


def workspace_for(repo: Repo, path: Path, brief: JobInput) -> Workspace:
    return (SharedCheckout if brief.checkout else Workspace)(repo, path, brief)
