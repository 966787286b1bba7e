"""The object store that needs only git itself: quick to start, and fit for any repository."""

import subprocess
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gitdag.git.errors import GitError
from gitdag.git.object_store import Identity, ObjectStore, StoredObject
from gitdag.git.packs import Objects
from gitdag.git.refs import RefStore
from gitdag.git.run import checked, start, try_bare_git

_BATCH = 128  # So many requests fit in a pipe, so writing them never waits for the answers.


class _CatFile:
    """One `git cat-file --batch`, which ends with this object or with the program."""

    def __init__(self, git_dir: Path) -> None:
        env = {"GIT_DIR": str(git_dir), "GIT_NO_REPLACE_OBJECTS": "1"}
        process = start(git_dir, ["cat-file", "--batch"], env, errors=subprocess.DEVNULL)
        assert process.stdin and process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        self.close = weakref.finalize(self, _end, process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


class PlumbingStore(ObjectStore):
    def __init__(
        self, git_dir: Path, object_format: str, refs: RefStore, identity: Identity
    ) -> None:
        super().__init__(git_dir, object_format, refs, identity)
        self._lock = threading.Lock()
        self._reader: _CatFile | None = None

    def _load(self, oids: Sequence[str], limit: int) -> list[StoredObject]:
        with self._lock:
            with suppress(EOFError, BrokenPipeError):
                return self._ask(oids, limit)
            try:  # The reader may have been killed while it was idle.
                return self._ask(oids, limit)
            except (EOFError, BrokenPipeError) as error:
                raise GitError(
                    f"Git could not read the object {oids[0]}.", "Run: git fsck"
                ) from error

    def _ask(self, oids: Sequence[str], limit: int) -> list[StoredObject]:
        # The reader is kept only if every answer is consumed.
        reader, self._reader = self._reader or _CatFile(self._git_dir), None
        found: list[StoredObject] = []
        try:
            for first in range(0, len(oids), _BATCH):
                batch = oids[first : first + _BATCH]
                reader.requests.write("".join(f"{oid}\n" for oid in batch).encode())
                reader.requests.flush()
                for _ in batch:
                    found.append(self._answer(reader, limit))
                    if found[-1].data is None:
                        return found
            self._reader = reader
            return found
        finally:
            if self._reader is None:
                reader.close()

    @staticmethod
    def _answer(reader: _CatFile, limit: int) -> StoredObject:
        header = reader.answers.readline().decode().split()
        if not header:
            raise EOFError
        if header[1] == "missing":
            return StoredObject("missing", b"")
        size = int(header[2])
        if size > limit:
            return StoredObject(header[1], None)
        data = reader.answers.read(size)
        if not reader.answers.read(1):
            raise EOFError
        return StoredObject(header[1], data)

    def _write_loose(self, objects: Objects) -> None:
        self._send_pack(objects, "unpack-objects", "-q")

    def _descends(self, old: str, new: str) -> bool:
        return self._ask_merge_base("--is-ancestor", old, new) is not None

    def _merge_base(self, ours: str, theirs: str) -> str | None:
        return self._ask_merge_base(ours, theirs)

    def _ask_merge_base(self, *question: str) -> str | None:
        args = ("merge-base", *question)
        result = try_bare_git(self._git_dir, *args)
        return None if result.status == 1 else checked(result, args)
