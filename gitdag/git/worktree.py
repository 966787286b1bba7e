"""One worktree as it stands: its HEAD, its unfinished operations and what we know of its use."""

import itertools
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from gitdag.git import run
from gitdag.git.errors import GitError
from gitdag.git.files import (
    Stamp,
    delete,
    read_record,
    read_text,
    size_and_time,
    stamp,
    write_record,
)
from gitdag.git.locks import await_locks
from gitdag.git.refs import OID, rewrite
from gitdag.git.repo import Repo
from gitdag.store.hook_scripts import is_users_hook

TENANCY_FILE = "cdg-tenancy"
_OPERATIONS = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or git am",
    "MERGE_HEAD": "a merge",
    # With reftable the next two are not files, but the two after them are.
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or revert",
    "MERGE_MSG": "a cherry-pick or revert",
    "BISECT_START": "a bisection",
}
_JUST_NOW = 0.5
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_MAKES_COMMITS = ("commit", "merge", "cherry-pick", "revert", "rebase", "am", "pull")


class Tenancy(msgspec.Struct):
    """What has happened in a workspace since its reset. Paths are bytes: any name is legal."""

    base: str | None = None
    allow_dirty: list[str] = []
    private: list[str] = []
    copied: list[bytes] = []
    setup_output: dict[bytes, tuple[int, int]] = {}
    index: Stamp | None = None  # The index as we left it: clean, with nothing hidden.
    sealed: tuple[int, float] | None = None  # By which process and when, if nothing has run since.
    merging: str | None = None
    strays: list[str] = []  # Commits that HEAD no longer leads to.
    set_aside: str | None = None
    outside: list[str] = []
    sparse_files: dict[str, bytes | None] = {}


class Checkout:
    """Lives for one operation, so what it has read cannot grow stale."""

    def __init__(
        self,
        repo: Repo,
        path: Path,
        git_dir: Path,
        env: Mapping[str, str],
        allow_dirty: Sequence[str],
        private: Sequence[str],
    ) -> None:
        self.repo, self.path, self.git_dir, self.env = repo, path, git_dir, env
        self.settings = repo.settings_of(git_dir)
        try:
            self.tenancy = msgspec.json.decode(read_record(self._tenancy_file), type=Tenancy)
        except (FileNotFoundError, msgspec.DecodeError):
            self.tenancy = Tenancy()
        # The last tenant's files stay private until they are cleared away, whoever is asking.
        self.private = list(dict.fromkeys([*private, *self.tenancy.private]))
        self.excluded = list(
            dict.fromkeys([*self.private, *allow_dirty, *self.tenancy.allow_dirty])
        )

    @property
    def _tenancy_file(self) -> Path:
        return self.git_dir / TENANCY_FILE

    @property
    def is_workspace(self) -> bool:
        return self._tenancy_file.exists()

    def remember(self) -> None:
        write_record(self._tenancy_file, msgspec.json.encode(self.tenancy))

    def try_git(
        self, *args: str, input: str | bytes | None = None, env: Mapping[str, str] | None = None
    ) -> run.Completed:
        """Run git here with no hooks."""
        extra = {**self.env, **(env or {})}
        return run.try_git(self.path, *run.NO_HOOKS, *args, input=input, env=extra)

    def git(
        self, *args: str, input: str | bytes | None = None, env: Mapping[str, str] | None = None
    ) -> str:
        return run.checked(self.try_git(*args, input=input, env=env), args)

    def head(self) -> str:
        """The commit at HEAD. On a branch with no commit yet, the one that the work began at."""
        text = read_text(self.git_dir / "HEAD") or ""
        if self.repo.reftable:
            found = self.try_git("rev-parse", "--quiet", "--verify", "HEAD").out or None
        else:
            found = self.repo.objects.ref(text[5:]) if text.startswith("ref: ") else text
        if commit := found or self.tenancy.base:
            return commit
        raise GitError(f"There is no commit yet in {self.path}.", "Make a first commit.")

    def on_branch(self) -> bool:
        if self.repo.reftable:
            return self.try_git("symbolic-ref", "--quiet", "HEAD").status == 0
        return (read_text(self.git_dir / "HEAD") or "").startswith("ref: ")

    def point_head(self, commit: str) -> None:
        """Detach HEAD at `commit`. No branch, file or index entry changes."""
        repo, before = self.repo, read_text(self.git_dir / "HEAD") or ""
        plain = OID.fullmatch(before) and not self.settings.get("core.sharedRepository")
        if plain and repo.objects.is_commit(commit) and rewrite(self.git_dir / "HEAD", commit):
            self._log(before, commit, "git cdg")
        else:
            self.git("update-ref", "--no-deref", "-m", "git cdg", "HEAD", commit)

    def index_touched(self) -> bool:
        return self.tenancy.index is None or stamp(self.git_dir / "index") != self.tenancy.index

    def remember_clean(self) -> None:
        self.tenancy.index = stamp(self.git_dir / "index")
        self.remember()

    def note_seal(self) -> None:
        self.tenancy.sealed = os.getpid(), time.time()

    def forget_seal(self) -> None:
        if self.tenancy.sealed:
            self.tenancy.sealed = None
            self.remember()

    def is_just_sealed(self) -> bool:
        process, moment = self.tenancy.sealed or (0, 0.0)
        return process == os.getpid() and 0 <= time.time() - moment < _JUST_NOW

    def is_setup_output(self, path: str) -> bool:
        seen = self.tenancy.setup_output.get(os.fsencode(path))
        return seen is not None and seen == size_and_time(self.path / path)

    def clear_locks(self) -> None:
        names = ("index.lock", "HEAD.lock", "ORIG_HEAD.lock", "reftable/tables.list.lock")
        await_locks([self.git_dir / name for name in names], [self.path.resolve(), self.git_dir])

    def operation(self) -> str | None:
        present = os.listdir(self.git_dir)
        return next((what for file, what in _OPERATIONS.items() if file in present), None)

    def merge_heads(self) -> list[str]:
        return (read_text(self.git_dir / "MERGE_HEAD") or "").split()

    def set_merge_heads(self, commits: Sequence[str]) -> None:
        """Make these the further parents of the next commit."""
        for name in ("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_AUTOSTASH"):
            delete(self.git_dir / name)
        if commits:
            (self.git_dir / "MERGE_MODE").write_text("no-ff")
            (self.git_dir / "MERGE_MSG").write_text(f"Merge {commits[0]}\n")
            (self.git_dir / "MERGE_HEAD").write_text("".join(f"{oid}\n" for oid in commits))

    def rebase_file(self, name: str) -> str | None:
        folders = ("rebase-merge", "rebase-apply")
        return next(filter(None, (read_text(self.git_dir / f / name) for f in folders)), None)

    def end_operations(self) -> None:
        """Forget all that is in progress. Aborting it instead would move files and branches."""
        if self.operation() is None:
            return
        self.set_merge_heads([])  # First, or git would add its autostash to the user's stash.
        bisect = self.git_dir.glob("BISECT_*")
        for path in (self.git_dir / "rebase-merge", self.git_dir / "rebase-apply", *bisect):
            delete(path)
        self.git("cherry-pick", "--quit")
        refs = self.git("for-each-ref", "--format=%(refname)", "refs/bisect", "refs/rewritten")
        doomed = "".join(f"delete {name}\n" for name in [*refs.split(), "REBASE_HEAD"])
        self.git("update-ref", "--no-deref", "--stdin", input=doomed)

    def strays(self) -> list[str]:
        """Commits made here that HEAD has left behind, and those an operation has put aside."""
        found = [self.rebase_file("orig-head"), self.rebase_file("autostash")]
        found += [read_text(self.git_dir / "MERGE_AUTOSTASH"), *self.tenancy.strays]
        log = self._reflog() if self.is_workspace else []
        made = {oid for oid, action in log if action.startswith(_MAKES_COMMITS)}
        for (left, _), (_, action) in itertools.pairwise(log):
            if left in made and (action.startswith(("checkout", "reset")) or "(abort)" in action):
                found.append(left)
        return [oid for oid in dict.fromkeys(found) if oid and self.repo.objects.is_commit(oid)]

    def commits_made(self) -> set[str]:
        """Those made here since the last reset, on whatever branch."""
        return {oid for oid, action in self._reflog() if action.startswith(_MAKES_COMMITS)}

    def visited(self) -> list[str]:
        """Where HEAD has been since the last reset, the latest first."""
        return [oid for oid, _ in reversed(self._reflog())]

    def shelter(self, commit: str) -> None:
        """Keep a commit from gc until the reflog is next cleared. Reftable has no way to."""
        if not self.repo.reftable:
            self._log(commit, commit, "kept")

    def _log(self, old: str, new: str, why: str) -> None:
        (self.git_dir / "logs").mkdir(exist_ok=True)
        with (self.git_dir / "logs/HEAD").open("a", encoding="ascii") as log:
            log.write(f"{old} {new} git cdg <> {int(time.time())} +0000\t{why}\n")

    def _reflog(self) -> list[tuple[str, str]]:
        """Where HEAD went and why, oldest first."""
        if self.repo.reftable:
            listing = self.try_git("log", "--walk-reflogs", "--format=%H\t%gs", "HEAD", "--").out
            lines = listing.split("\n")[::-1]
        else:
            log = (read_text(self.git_dir / "logs/HEAD") or "").split("\n")
            lines = [line.partition(" ")[2] for line in log]
        width = len(self.repo.null_oid)
        return [(line[:width], line.partition("\t")[2]) for line in lines if line]

    def clear_reflog(self) -> None:
        if self.repo.reftable:
            self.try_git("reflog", "expire", "--expire=all", "HEAD")
        else:  # Git adds to a log that exists, even if logs are turned off.
            (self.git_dir / "logs").mkdir(exist_ok=True)
            (self.git_dir / "logs/HEAD").write_bytes(b"")

    def hooks_folder(self) -> Path:
        named = self.settings.get("core.hooksPath")
        return self.path / os.path.expanduser(named) if named else self.repo.common_dir / "hooks"

    def has_commit_hooks(self) -> bool:
        folder = self.hooks_folder()
        in_config = any(key.startswith("hook.") for key in self.settings.all())
        return in_config or any(is_users_hook(folder / name) for name in _COMMIT_HOOKS)
