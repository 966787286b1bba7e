"""The object store that needs only git itself: quick to start, and at home in any repository."""

import subprocess
import threading
import weakref
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from gitdag.git.errors import GitError
from gitdag.git.run import checked, options, start, try_git
from gitdag.git.store_base import BaseStore, Object

if TYPE_CHECKING:
    from gitdag.git.repo import Repo

_BATCH = 128  # So many requests fit in a pipe, so writing them never waits for the answers.


class _Reader:
    """One `git cat-file --batch`, which ends with this object or with the program."""

    def __init__(self, repo: "Repo") -> None:
        env = {**repo.bare_env, "GIT_NO_REPLACE_OBJECTS": "1"}
        process = start(repo.common_dir, ["cat-file", "--batch"], env, errors=subprocess.DEVNULL)
        assert process.stdin and process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        self.close = weakref.finalize(self, _end, process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


class PlumbingStore(BaseStore):
    def __init__(self, repo: "Repo") -> None:
        super().__init__(repo)
        self._lock = threading.Lock()
        self._reader: _Reader | None = None

    def _load(self, oids: Sequence[str], limit: int) -> list[Object]:
        with self._lock:
            with suppress(EOFError, BrokenPipeError):
                return self._ask(oids, limit)
            try:  # The reader may have been killed while it was idle.
                return self._ask(oids, limit)
            except (EOFError, BrokenPipeError) as error:
                raise GitError(
                    f"Git could not read the object {oids[0]}.", "Run: git fsck"
                ) from error

    def _ask(self, oids: Sequence[str], limit: int) -> list[Object]:
        # The reader is kept only if every answer is consumed.
        reader, self._reader = self._reader or _Reader(self._repo), None
        found: list[Object] = []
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
    def _answer(reader: _Reader, limit: int) -> Object:
        header = reader.answers.readline().decode().split()
        if not header:
            raise EOFError
        if header[1] == "missing":
            return Object("missing", b"")
        size = int(header[2])
        if size > limit:
            return Object(header[1], None)
        data = reader.answers.read(size)
        if not reader.answers.read(1):
            raise EOFError
        return Object(header[1], data)

    def _store(self, objects: Sequence[tuple[str, bytes]]) -> None:
        if self._repo.config("core.sharedRepository"):  # Only git knows what modes that asks for.
            self._store_pack(objects, *options("core.fsyncMethod=batch"), "unpack-objects", "-q")
        else:
            super()._store(objects)

    def commits_beyond(self, tips: Collection[str], known: Collection[str], most: int) -> list[str]:
        args = ("rev-list", f"--max-count={most}", *tips, "--not", *known, "--")
        return self._repo.bare_git("--no-replace-objects", *args).split()

    def _descends(self, old: str, new: str) -> bool:
        return self._ask_merge_base("--is-ancestor", old, new) is not None

    def _fork(self, ours: str, theirs: str) -> str | None:
        return self._ask_merge_base(ours, theirs)

    def _ask_merge_base(self, *question: str) -> str | None:
        args = ("merge-base", *question)
        result = try_git(self._repo.common_dir, *args, env=self._repo.bare_env)
        return None if result.status == 1 else checked(result, args)
