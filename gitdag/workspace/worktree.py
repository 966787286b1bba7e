"""A workspace: a linked worktree that is detached, locked and reused between tasks."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gitdag.git import gc, submodules
from gitdag.git.errors import GitError
from gitdag.git.files import delete, read_text, size_and_time
from gitdag.git.index import Index, scratch_index
from gitdag.git.repo import Repo
from gitdag.git.run import NO_HOOKS, fields, file_errors, joined, options, printable
from gitdag.git.status import StatusEntry, read_status
from gitdag.git.worktree import TENANCY_FILE, Checkout
from gitdag.workspace import copy, reset, snapshot
from gitdag.workspace.commit import Committed, Sealing, merge_into_head
from gitdag.workspace.snapshot import Saved

__all__ = ["Committed", "Saved", "Worktree"]

_LOCK_REASON = "git cdg workspace"


class Worktree:
    """`head`, `dirt`, `tracked_changes` and `save` only look, and also serve a user's checkout.

    `allow_dirty` globs are neither committed nor dirt. `private` globs reach no commit at all.
    """

    def __init__(
        self,
        repo: Repo,
        path: Path,
        *,
        env: Mapping[str, str] = {},
        allow_dirty: Sequence[str] = (),
        private: Sequence[str] = (),
    ) -> None:
        self.repo, self.path, self.env = repo, path, env
        self.allow_dirty, self.private = allow_dirty, private

    @property
    def git_dir(self) -> Path:
        if self.path == self.repo.checkout:
            return self.repo.git_dir
        if found := self._linked_git_dir():
            return found
        if self.path == self.repo.main_checkout:
            return self.repo.common_dir
        raise self._not_ours()

    def _linked_git_dir(self) -> Path | None:
        """The registration that this folder points to, if it points back."""
        if not self.path.is_absolute() or self.path.is_symlink():
            return None
        link = (read_text(f"{self.path}/.git") or "").removeprefix("gitdir: ")
        # As git wrote them, the two links need no resolving, and this is asked very often.
        if os.path.dirname(link) == f"{self.repo.common_dir}/worktrees":
            if read_text(f"{link}/gitdir") == f"{self.path}/.git":
                return Path(link)
        git_dir = (self.path / link).resolve()
        registered = git_dir.parent == self.repo.common_dir / "worktrees"
        return git_dir if registered and self._is_registration(git_dir) else None

    def _is_registration(self, git_dir: Path) -> bool:
        back = read_text(git_dir / "gitdir")
        here = self.path.parent.resolve() / self.path.name
        if not back:
            return False
        folder = Path(os.path.normpath(git_dir / back)).parent
        return folder.parent.resolve() / folder.name == here

    def _not_ours(self) -> GitError:
        return GitError(
            f"{self.path} is not a workspace of this repository, and was left as it is.",
            "Move it away if it is in the way.",
        )

    def _look(self) -> Checkout:
        return Checkout(
            self.repo, self.path, self.git_dir, self.env, self.allow_dirty, self.private
        )

    def _own(self) -> Checkout:
        if not self.exists():
            raise self._not_ours()
        return self._look()

    def exists(self) -> bool:
        git_dir = self._linked_git_dir()
        return git_dir is not None and (git_dir / TENANCY_FILE).exists()

    def is_foreign(self) -> bool:
        """Whether something is at this path that is not a workspace or what is left of one."""
        if not self.path.is_absolute() or self.path.is_symlink() or self.path.is_file():
            return True
        linked = self._linked_git_dir()
        if linked and _made_by_us(linked):
            return False
        return self.path.is_dir() and any(self.path.iterdir())

    @contextmanager
    def lent(self) -> Iterator[None]:
        """While an agent works here. Afterwards it is this repository's again, and on no branch."""
        if not self.exists():
            yield
            return
        self._look().forget_seal()
        link = self.path / ".git"
        target = link.read_bytes()
        # While it is open, no folder made in its place can pass for it.
        folder = os.open(self.path, os.O_RDONLY)
        try:
            yield
        finally:
            with suppress(GitError, OSError):  # Whatever uses it next says what is wrong.
                if not self.exists() and os.path.samestat(os.fstat(folder), self.path.lstat()):
                    delete(link)
                    link.write_bytes(target)
                # A branch that stayed checked out here could be checked out nowhere else.
                if (checkout := self._own()).on_branch():
                    checkout.point_head(checkout.head())
            os.close(folder)

    @file_errors()
    def create(self, commit: str) -> None:
        """The caller holds a lock: two `git worktree add` at once can take the same name."""
        if self.exists():
            raise GitError(f"The workspace {self.path} already exists.")
        self.remove()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        how = ("--quiet", "--detach", "--lock", f"--reason={_LOCK_REASON}")
        logged = options("core.logAllRefUpdates=true")
        self.repo.git(
            *NO_HOOKS, *logged, "worktree", "add", *how, str(self.path), commit, env=self.env
        )
        checkout = self._look()
        submodules.update(self.path, self.repo.main_checkout, self.env)
        self._begin_tenancy(checkout)

    @file_errors()
    def remove(self) -> None:
        """Remove the workspace, or what is left of one. Anything else at its path is an error."""
        if self.is_foreign():
            raise self._not_ours()
        registrations = list(
            filter(self._is_registration, self.repo.common_dir.glob("worktrees/*"))
        )
        if any((found / "locked").exists() and not _made_by_us(found) for found in registrations):
            raise self._not_ours()
        # In this order, what an interruption leaves is still known to be ours and not usable.
        for git_dir in registrations:
            delete(git_dir / TENANCY_FILE)
        if self.path.is_dir():
            for child in self.path.iterdir():
                if child.name != ".git":
                    delete(child)
        for path in (self.path, *registrations):
            delete(path)

    def head(self) -> str:
        return self._look().head()

    @file_errors()
    def dirt(self) -> list[str]:
        """Changed and untracked paths, and any operation in progress."""
        checkout = self._look()
        operation = checkout.operation()
        paths = _names(_changes(checkout, untracked=True))
        return [*paths, f"({operation} is in progress)"] if operation else paths

    @file_errors()
    def tracked_changes(self) -> list[str]:
        return _names(_changes(self._look(), untracked=False))

    def half_reset(self) -> bool:
        """Whether a reset was interrupted, so that the files here are nobody's work."""
        return (self.git_dir / reset.UNDER_WAY_FILE).exists()

    @file_errors()
    def reset(self, commit: str) -> None:
        """Force a clean, detached checkout of `commit`. Ignored files stay."""
        checkout = self._own()
        with reset.under_way(checkout):
            reset.reset(checkout, commit)
            self._begin_tenancy(checkout)

    @file_errors()
    def reuse(self, commit: str) -> list[str]:
        """`dirt()`, and if there is none, `reset(commit)`, at much less than the cost of both."""
        checkout = self._own()
        if self.half_reset():
            self.reset(commit)
            return []
        # Advancing overwrites no change, so a seal's look at the files need not be repeated.
        if reset.can_advance(checkout, commit):
            if not checkout.is_just_sealed() and (dirt := self.dirt()):
                return dirt
            if reset.advance(checkout, commit):
                self._begin_tenancy(checkout)
                return []
        if not (dirt := self.dirt()):
            self.reset(commit)
        return dirt

    def _begin_tenancy(self, checkout: Checkout) -> None:
        reset.begin_tenancy(checkout, checkout.head(), self.allow_dirty, self.private)

    @file_errors()
    def save(self, message: str) -> Saved:
        """All the work as a commit on top of HEAD, or HEAD if that is all. Nothing here changes.

        What one tree cannot hold (commits that HEAD has left, a staged version, a submodule's
        files) hangs from further parents.
        """
        return snapshot.save(self._look(), message)

    @file_errors()
    def restore(self, commit: str) -> None:
        """Reset to saved work. What `save` committed becomes staged changes again."""
        checkout = self._own()
        with reset.under_way(checkout):
            reset.reset(checkout, commit)
            self._begin_tenancy(checkout)
            snapshot.uncommit(checkout)

    @file_errors()
    def seal(self, base: str, message: str, paths: Sequence[str] = ()) -> Committed:
        """Commit the work as the user would, with their hooks, identity and signing."""
        return Sealing(self._own(), base, message, paths).run()

    @file_errors()
    def forget_pruned(self) -> None:
        """Take HEAD and the index back from objects that a gc has deleted. No file changes."""
        checkout = self._own()
        checkout.clear_locks()
        tips = filter(None, [checkout.head(), *checkout.visited(), checkout.tenancy.base])
        whole = next((tip for tip in tips if gc.is_whole(self.repo, tip)), None)
        if whole and whole != checkout.head():
            checkout.point_head(whole)
            checkout.try_git(*gc.FIX_REFLOG, "HEAD")
        indexed = ("--objects", "--quiet", "--single-worktree", "--indexed-objects")
        if checkout.try_git("rev-list", *indexed).status:
            checkout.git("read-tree", "--reset", "HEAD")

    @file_errors()
    def begin_merge(self, theirs: str) -> list[str]:
        """Start a merge for someone to finish and `seal` to commit. Returns what conflicts."""
        checkout = self._own()
        checkout.clear_locks()
        if checkout.on_branch():
            checkout.point_head(checkout.head())
        checkout.tenancy.merging = theirs
        checkout.remember()
        merge_into_head(checkout, theirs)
        unmerged = fields(checkout.git("ls-files", "--unmerged", "-z"))
        if not unmerged:
            submodules.update(self.path, self.repo.main_checkout, self.env)
        return sorted({printable(entry.partition("\t")[2]) for entry in unmerged})

    @file_errors()
    def copy_in(self, source: Path) -> list[str]:
        """Copy the `private` files from `source`. Returns the globs that matched nothing."""
        return copy.copy_in(self._own(), source, self.private) if self.private else []

    @file_errors()
    def note_setup_output(self) -> None:
        """Take the untracked files that are here now for tools, not work, until they change.

        Call it only when no agent has worked here since `reset`, `reuse`, `restore` or `seal`.
        """
        checkout = self._own()
        made = [c.path for c in read_status(checkout.git, checkout.excluded) if c.staged == "?"]
        checkout.tenancy.setup_output = {os.fsencode(p): size_and_time(self.path / p) for p in made}
        checkout.remember()

    @file_errors()
    def undo_setup_edits(self) -> list[str]:
        """Put back the tracked files that differ from the index. Call it as `note_setup_output`."""
        checkout = self._own()
        changes = Index(checkout).changes(untracked=False)
        edited = [change for change in changes if change.unstaged != "." and not change.repository]
        if edited:
            paths = joined([change.path for change in edited])
            checkout.git("checkout-index", "-f", "-u", "-z", "--stdin", input=paths)
        return _names(edited)

    def hooks_warning(self) -> str | None:
        checkout = self._look()
        named = checkout.settings.get("core.hooksPath")
        if not named or named == os.devnull or checkout.hooks_folder().is_dir():
            return None
        return (
            f"The repository's git hooks will not run: core.hooksPath is {printable(named)}, "
            "which the workspace lacks. Create it with `setup`, or list it in `copy`."
        )


def commits_made_in_workspaces(repo: Repo) -> set[str]:
    """By their present tenants."""
    found = (
        Checkout(repo, path, git_dir, {}, (), ()) for git_dir, path in repo.worktrees().items()
    )
    return {oid for checkout in found if checkout.is_workspace for oid in checkout.commits_made()}


def _made_by_us(git_dir: Path) -> bool:
    return read_text(git_dir / "locked") == _LOCK_REASON or (git_dir / TENANCY_FILE).exists()


def _changes(checkout: Checkout, *, untracked: bool) -> list[StatusEntry]:
    index = Index(checkout)
    if hidden := index.hidden():
        with scratch_index(checkout) as scratch:
            scratch.reveal(hidden)
            return scratch.changes(untracked=untracked)
    return index.changes(untracked=untracked)


def _names(changes: Sequence[StatusEntry]) -> list[str]:
    return sorted({printable(change.path) for change in changes})
