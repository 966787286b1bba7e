"""The object store on pygit2: slow to import, and then it starts no process."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import TYPE_CHECKING

import pygit2
from pygit2.enums import ObjectType, Option, RepositoryOpenFlag

from gitdag.git.run import failure, printable
from gitdag.git.store_base import REFLOG_MESSAGE, BaseStore, Object

if TYPE_CHECKING:
    from gitdag.git.repo import Repo

_FAILURES = (pygit2.GitError, OSError, ValueError, KeyError)


@contextmanager
def _calling(turn: AbstractContextManager[object]) -> Iterator[None]:
    with turn:
        try:
            yield
        except _FAILURES as error:
            raise failure(f"git failed: {printable(str(error))}") from error


class Libgit2Store(BaseStore):
    def __init__(self, repo: "Repo") -> None:
        super().__init__(repo)
        # A handle serves one thread at a time. With two, reads need not wait for a ref's flush.
        self._reading, self._moving = threading.RLock(), threading.RLock()
        pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)
        # A cache would go on finding what gc has removed.
        pygit2.option(Option.ENABLE_CACHING, False)
        with _calling(self._reading):
            flags = RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE
            self._library = pygit2.Repository(str(repo.common_dir), flags)
            self._mover = pygit2.Repository(str(repo.common_dir), flags)
            self._odb = self._library.odb

    def _load(self, oids: Sequence[str], limit: int) -> list[Object]:
        with _calling(self._reading):
            return [self._load_one(oid, limit) for oid in oids]

    def _load_one(self, oid: str, limit: int) -> Object:
        try:
            kind, size = self._odb.read_header(oid)
            data = self._odb.read(oid)[1] if size <= limit else None
        except KeyError:
            return Object("missing", b"")
        return Object(ObjectType(kind).name.lower(), data)

    def _descends(self, old: str, new: str) -> bool:
        with _calling(self._reading):
            return self._library.descendant_of(new, old)

    def _fork(self, ours: str, theirs: str) -> str | None:
        with _calling(self._reading):
            found = self._library.merge_base(ours, theirs)
        return None if found is None else str(found)

    def commits_beyond(self, tips: Collection[str], known: Collection[str], most: int) -> list[str]:
        with _calling(self._reading):
            walk = self._library.walk(None)
            for commit in tips:
                walk.push(commit)
            for commit in known:
                walk.hide(commit)
            return [str(commit.id) for commit in islice(walk, most)]

    def _swap(self, name: str, new: str | None, old: str | None) -> bool:
        # To delete, libgit2 rewrites packed-refs from what it read before it took the lock.
        if new is None or not self.is_commit(new):
            return super()._swap(name, new, old)
        with _calling(self._moving), self._mover.transaction() as transaction:
            transaction.lock_ref(name)
            if self.ref(name) != old:
                return False
            transaction.set_target(name, new, message=REFLOG_MESSAGE)
        return True
