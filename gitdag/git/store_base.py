"""What both object stores share: git's object formats and the rules for moving a ref."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from gitdag.git import trees
from gitdag.git.errors import GitError, RefConflict
from gitdag.git.locks import PATIENCE, await_locks
from gitdag.git.refs import OID, FileRefs, ListedRefs, is_ref_name
from gitdag.git.run import NO_HOOKS, file_errors, options
from gitdag.git.trees import Entries

if TYPE_CHECKING:
    from gitdag.git.repo import Repo

REFLOG_MESSAGE = "git cdg"
_MAX_TREE_OR_COMMIT = 64 << 20
_RACE = re.compile(r"lock|but expected|exists|unable to resolve|failed to (make|create)", re.I)
_MAX_BLIND_RETRIES = 20
_MOST_LOOSE = 40  # Beyond this, one pack is quicker than a file for each object.


class Object(NamedTuple):
    kind: str  # "missing" if there is none.
    data: bytes | None  # None if it is over the limit.


class BaseStore(ABC):
    def __init__(self, repo: "Repo") -> None:
        self._repo = repo
        self._refs = ListedRefs(repo.bare_git) if repo.reftable else FileRefs(repo.common_dir)
        width = len(repo.null_oid) // 2
        self._tree_entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % width, re.DOTALL)

    @abstractmethod
    def _load(self, oids: Sequence[str], limit: int) -> list[Object]:
        """The objects in order. The list may end early, at one that is over the limit."""

    @abstractmethod
    def _descends(self, old: str, new: str) -> bool: ...

    @abstractmethod
    def _fork(self, ours: str, theirs: str) -> str | None: ...

    @abstractmethod
    def commits_beyond(
        self, tips: Collection[str], known: Collection[str], most: int
    ) -> list[str]: ...

    @file_errors()
    def _store(self, objects: Sequence[tuple[str, bytes]]) -> None:
        from gitdag.git.writing import write_loose

        if len(objects) > _MOST_LOOSE:
            self._store_pack(objects, "index-pack", "--stdin")
        else:
            write_loose(self._repo.common_dir / "objects", objects, self._repo.object_format)

    def _store_pack(self, objects: Sequence[tuple[str, bytes]], *command: str) -> None:
        from gitdag.git.packs import as_pack

        synced = options("core.fsync=objects,pack-metadata")
        self._repo.bare_git(*synced, *command, input=as_pack(objects, self._repo.object_format))

    def _swap(self, name: str, new: str | None, old: str | None) -> bool:
        change = (name, new) if new else ("-d", name)
        command = ("update-ref", "--no-deref", "-m", REFLOG_MESSAGE, *change)
        self._repo.bare_git(*NO_HOOKS, *command, old or "")
        return True

    def ref(self, name: str) -> str | None:
        return self._refs.get(name)

    def refs(self, *prefixes: str) -> dict[str, str]:
        return self._refs.matching(*prefixes)

    @file_errors()
    def set_ref(self, name: str, new: str | None, old: str | None) -> bool:
        if not is_ref_name(name):
            raise GitError(f"{name!r} is not a valid name for a ref.")
        if new == old:
            return self.ref(name) == old
        if old is None:
            self._refuse_clash(name)
        top = self._repo.common_dir
        locks = [top / f"{name}.lock", top / "reftable/tables.list.lock"]
        if new is None:
            locks.append(top / "packed-refs.lock")
        deadline, blind = time.monotonic() + PATIENCE, 0
        while True:
            try:
                return self._swap(name, new, old)
            except GitError as error:
                if self.ref(name) != old:
                    return False
                held = [lock for lock in locks if lock.exists()]
                # With no lock in sight, its holder may just have let go or pruned the folder.
                blind += not held
                hopeless = blind > _MAX_BLIND_RETRIES or time.monotonic() > deadline
                if hopeless or type(error) is not GitError or not _RACE.search(error.message):
                    raise
                await_locks(held, self._repo.places())

    def _refuse_clash(self, name: str) -> None:
        parts = name.split("/")
        above = ("/".join(parts[:length]) for length in range(3, len(parts)))
        for other in self.refs(*above, f"{name}/"):
            short = other.removeprefix("refs/heads/")
            raise RefConflict(
                f"Git cannot create {name} while {other} exists.",
                f"Rename the one in the way: git branch -m {short} NEW-NAME",
            )

    def tree(self, oid: str) -> dict[str, str]:
        return _names_and_oids(self._entries(oid))

    def trees(self, oids: Sequence[str], limit: int) -> list[dict[str, str]]:
        return list(map(_names_and_oids, self._listings(oids, limit)))

    def differences(self, old: str, new: str) -> dict[str, str | None] | None:
        return trees.differences(self._entries, old, new)

    def merge_apart(self, base: str, ours: str, theirs: str) -> str | None:
        new: list[tuple[str, bytes]] = []
        tree = trees.merged_apart(self._entries, partial(self._add, new), base, ours, theirs)
        if tree:
            self._store(new)
        return tree.hex() if tree else None

    def added_by(
        self, commits: Sequence[str], most: int, limit: int
    ) -> list[tuple[str, bytes]] | None:
        @cache  # A commit's objects are asked for again as its child's parent's.
        def load(oid: str) -> tuple[str, bytes]:
            return self._expect([oid], limit, "commit", "tree", "blob")[0]

        @cache
        def entries(oid: str) -> Entries:
            kind, data = load(oid)
            if kind == "commit":
                return entries(_fields(data, b"tree ")[0])
            return self._parsed(data) if kind == "tree" else {}

        places = [
            (_fields(data, b"tree ")[0], _fields(data, b"parent "))
            for _, data in map(load, commits)
        ]
        found = trees.added(entries, places, most - len(commits))
        return None if found is None else list(map(load, [*commits, *found]))

    def write(self, objects: Sequence[tuple[str, bytes]]) -> None:
        self._store(objects)

    def tree_of(self, commit: str) -> str:
        return _fields(self._commit(commit), b"tree ")[0]

    def parents(self, commit: str) -> list[str]:
        return _fields(self._commit(commit), b"parent ")

    def message(self, commit: str) -> str:
        return self._commit(commit).partition(b"\n\n")[2].decode(errors="replace")

    def is_commit(self, oid: str) -> bool:
        return self._is_oid(oid) and self._load([oid], _MAX_TREE_OR_COMMIT)[0].kind == "commit"

    def is_ancestor(self, old: str, new: str) -> bool:
        if old == new or old in self.parents(new):
            return True
        # A walk that ends in no can be long, where many commits share their second.
        return self.is_commit(old) and new not in self.parents(old) and self._descends(old, new)

    def merge_base(self, ours: str, theirs: str) -> str | None:
        return ours if ours in (theirs, *self.parents(theirs)) else self._fork(ours, theirs)

    def blobs(self, oids: Sequence[str], limit: int) -> list[bytes]:
        return [data for _, data in self._expect(oids, limit, "blob")]

    def read(self, commit: str, path: str, limit: int) -> bytes | None:
        mode, oid = trees.FOLDER, commit
        for name in os.fsencode(path).split(b"/"):
            entry = self._entries(oid).get(name) if mode == trees.FOLDER else None
            if not entry:
                return None
            mode, oid = entry[0], entry[1].hex()
        return self.blobs([oid], limit)[0]

    def commit(
        self,
        parents: Sequence[str],
        base: str | None,
        files: Mapping[str, bytes | None],
        message: str,
    ) -> str:
        new: list[tuple[str, bytes]] = []
        add = partial(self._add, new)
        edits = {os.fsencode(path): content for path, content in files.items()}
        tree = trees.edited(self._entries, add, base, edits) or add("tree", b"")
        return self._conclude(tree.hex(), parents, message, new)

    def commit_tree(self, tree: str, parents: Sequence[str], message: str) -> str:
        self._expect([tree], _MAX_TREE_OR_COMMIT, "tree")
        return self._conclude(tree, parents, message, [])

    def _conclude(
        self, tree: str, parents: Sequence[str], message: str, new: list[tuple[str, bytes]]
    ) -> str:
        self._expect(parents, _MAX_TREE_OR_COMMIT, "commit")
        name, email = self._repo.settings.identity()
        who = f"{name} <{email}> {int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in dict.fromkeys(parents))]
        header = os.fsencode("\n".join([*lines, f"author {who}", f"committer {who}", "", ""]))
        oid = self._add(new, "commit", header + message_bytes(message))
        self._store(new)
        return oid.hex()

    def _add(self, new: list[tuple[str, bytes]], kind: str, data: bytes) -> bytes:
        import hashlib  # It loads OpenSSL, which a command that only reads can do without.

        new.append((kind, data))
        header = f"{kind} {len(data)}\0".encode()
        return hashlib.new(self._repo.object_format, header + data).digest()

    def _entries(self, oid: str) -> Entries:
        return self._listings([oid])[0]

    def _listings(self, oids: Sequence[str], limit: int = _MAX_TREE_OR_COMMIT) -> list[Entries]:
        """The mode and raw oid of each name in these trees, or at these commits' roots."""
        found = self._expect(oids, limit, "tree", "commit")
        named = [data.split(None, 2)[1] for kind, data in found if kind == "commit"]
        roots = iter(self._expect(list(map(os.fsdecode, named)), limit, "tree"))
        return [self._parsed(data if kind == "tree" else next(roots)[1]) for kind, data in found]

    def _parsed(self, tree: bytes) -> Entries:
        return {name: (mode, raw) for mode, name, raw in self._tree_entry.findall(tree)}

    def _commit(self, oid: str) -> bytes:
        return self._expect([oid], _MAX_TREE_OR_COMMIT, "commit")[0][1]

    def _is_oid(self, text: str) -> bool:
        return len(text) == len(self._repo.null_oid) and bool(OID.fullmatch(text))

    def _expect(self, oids: Sequence[str], limit: int, *kinds: str) -> list[tuple[str, bytes]]:
        for oid in oids:
            if not self._is_oid(oid):
                raise GitError(f"{oid[:80]!r} is not the id of a git object.")
        found = []
        for oid, (kind, data) in zip(oids, self._load(oids, limit), strict=True):
            if kind == "missing":
                raise GitError(f"The object {oid} is missing.", "Fetch it, or run: git fsck")
            if kind not in kinds:
                raise GitError(f"The object {oid} is a {kind}, not a {kinds[0]}.")
            if data is None:
                raise GitError(f"The object {oid} is over the limit of {limit:,} bytes.")
            found.append((kind, data))
        return found


def _fields(commit: bytes, key: bytes) -> list[str]:
    lines = commit.partition(b"\n\n")[0].split(b"\n")
    return [os.fsdecode(line[len(key) :]) for line in lines if line.startswith(key)]


def _names_and_oids(entries: Entries) -> dict[str, str]:
    return {os.fsdecode(name): raw.hex() for name, (_, raw) in entries.items()}


def message_bytes(message: str) -> bytes:
    """A commit message as it is, but for what git cannot store."""
    return message.replace("\0", "\ufffd").encode(errors="replace")
