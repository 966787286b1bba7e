"""What both object stores share: git's object formats and the rules for moving a ref."""

import os
import re
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gitdag.git.errors import GitError, RefConflict
from gitdag.git.locks import PATIENCE, await_locks
from gitdag.git.refs import OID, FileRefs, ListedRefs, is_ref_name
from gitdag.git.run import NO_HOOKS, file_errors, options

if TYPE_CHECKING:
    from gitdag.git.repo import Repo

REFLOG_MESSAGE = "git cdg"
_FOLDER, _FILE, _GITLINK = b"40000", b"100644", b"160000"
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

    @file_errors()
    def _store(self, objects: Sequence[tuple[str, bytes]]) -> None:
        from gitdag.git.writing import write_loose

        if len(objects) > _MOST_LOOSE:
            self._store_pack(objects, "index-pack", "--stdin")
        else:
            write_loose(self._repo.common_dir / "objects", objects, self._repo.object_format)

    def _store_pack(self, objects: Sequence[tuple[str, bytes]], *command: str) -> None:
        from gitdag.git.writing import as_pack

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

    def differences(self, old: str, new: str, most: int) -> dict[str, str | None] | None:
        found: dict[str, str | None] = {}
        folders: list[tuple[bytes, str | None, str | None]] = [(b"", old, new)]
        for visited, (folder, *trees) in enumerate(folders):
            before, after = (self._entries(tree) if tree else {} for tree in trees)
            for name in {name for name, _ in before.items() ^ after.items()}:
                sides = [entries.get(name, (b"", b"")) for entries in (before, after)]
                inner = [raw.hex() if mode == _FOLDER else None for mode, raw in sides]
                if any(inner):
                    folders.append((folder + name + b"/", inner[0], inner[1]))
                if any(mode not in (b"", _FOLDER) for mode, _ in sides):
                    mode, raw = sides[1]
                    is_blob = mode not in (b"", _FOLDER, _GITLINK)
                    found[os.fsdecode(folder + name)] = raw.hex() if is_blob else None
            if len(found) > most or visited > most:
                return None
        return found

    def tree_of(self, commit: str) -> str:
        return self._header(commit, b"tree ")[0]

    def parents(self, commit: str) -> list[str]:
        return self._header(commit, b"parent ")

    def message(self, commit: str) -> str:
        return self._commit(commit).partition(b"\n\n")[2].decode(errors="replace")

    def is_commit(self, oid: str) -> bool:
        return self._is_oid(oid) and self._load([oid], _MAX_TREE_OR_COMMIT)[0].kind == "commit"

    def is_ancestor(self, old: str, new: str) -> bool:
        if old == new or old in self.parents(new):
            return True
        # A walk that ends in no can be long, where many commits share their second.
        return self.is_commit(old) and new not in self.parents(old) and self._descends(old, new)

    def blobs(self, oids: Sequence[str], limit: int) -> list[bytes]:
        return [data for _, data in self._expect(oids, limit, "blob")]

    def read(self, commit: str, path: str, limit: int) -> bytes | None:
        mode, oid = _FOLDER, commit
        for name in os.fsencode(path).split(b"/"):
            entry = self._entries(oid).get(name) if mode == _FOLDER else None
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
        edits = {os.fsencode(path): content for path, content in files.items()}
        tree = self._edit(base, edits, new) or self._add(new, "tree", b"")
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

    def _edit(
        self, tree: str | None, edits: Mapping[bytes, bytes | None], new: list[tuple[str, bytes]]
    ) -> bytes | None:
        """The raw oid of `tree` after `edits`, or None if nothing is left in it."""
        entries = self._entries(tree) if tree else {}
        below: dict[bytes, dict[bytes, bytes | None]] = defaultdict(dict)
        for path, content in edits.items():
            name, nested, rest = path.partition(b"/")
            if name.lower() in (b"", b".", b"..", b".git") or b"\0" in name:
                raise GitError(f"Git cannot store a file under the name {os.fsdecode(path)!r}.")
            if nested:
                below[name][rest] = content
            elif content is None:
                entries.pop(name, None)
            else:
                entries[name] = _FILE, self._add(new, "blob", content)
        for name, inner in below.items():
            mode, raw = entries.get(name, (b"", b""))
            if edited := self._edit(raw.hex() if mode == _FOLDER else None, inner, new):
                entries[name] = _FOLDER, edited
            elif mode == _FOLDER:
                del entries[name]
        order = sorted(entries, key=lambda n: n + b"/" if entries[n][0] == _FOLDER else n)
        data = b"".join(b"%s %s\0%s" % (entries[n][0], n, entries[n][1]) for n in order)
        return self._add(new, "tree", data) if data else None

    def _add(self, new: list[tuple[str, bytes]], kind: str, data: bytes) -> bytes:
        import hashlib  # It loads OpenSSL, which a command that only reads can do without.

        new.append((kind, data))
        header = f"{kind} {len(data)}\0".encode()
        return hashlib.new(self._repo.object_format, header + data).digest()

    def _entries(self, oid: str) -> dict[bytes, tuple[bytes, bytes]]:
        return self._listings([oid])[0]

    def _listings(
        self, oids: Sequence[str], limit: int = _MAX_TREE_OR_COMMIT
    ) -> list[dict[bytes, tuple[bytes, bytes]]]:
        """The mode and raw oid of each name in these trees, or at these commits' roots."""
        found = self._expect(oids, limit, "tree", "commit")
        named = [data.split(None, 2)[1] for kind, data in found if kind == "commit"]
        roots = iter(self._expect(list(map(os.fsdecode, named)), limit, "tree"))
        trees = (data if kind == "tree" else next(roots)[1] for kind, data in found)
        entries = map(self._tree_entry.findall, trees)
        return [{name: (mode, raw) for mode, name, raw in each} for each in entries]

    def _commit(self, oid: str) -> bytes:
        return self._expect([oid], _MAX_TREE_OR_COMMIT, "commit")[0][1]

    def _header(self, commit: str, key: bytes) -> list[str]:
        lines = self._commit(commit).partition(b"\n\n")[0].split(b"\n")
        return [os.fsdecode(line[len(key) :]) for line in lines if line.startswith(key)]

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


def _names_and_oids(entries: Mapping[bytes, tuple[bytes, bytes]]) -> dict[str, str]:
    return {os.fsdecode(name): raw.hex() for name, (_, raw) in entries.items()}


def message_bytes(message: str) -> bytes:
    """A commit message as it is, but for what git cannot store."""
    return message.replace("\0", "\ufffd").encode(errors="replace")
