"""Writing objects durably at the least cost in flushes."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gitdag.git.packs import Objects

_TRIES = 5
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL


def write_loose(folder: Path, objects: Objects, object_format: str) -> None:
    """All are written before any is synced, so that they share a flush. libgit2 takes two each."""
    files = {}
    for kind, data in objects:
        stored = b"%s %d\0%s" % (kind.encode(), len(data), data)
        oid = hashlib.new(object_format, stored).hexdigest()
        files[f"{folder}/{oid[:2]}/{oid[2:]}"] = zlib.compress(stored, 1)
    for _ in range(_TRIES - 1):
        with suppress(FileNotFoundError):  # `git gc` takes away drafts and empty folders.
            return _write_together(files)
    return _write_together(files)


def _write_together(files: dict[str, bytes]) -> None:
    drafts = {path: f"{os.path.dirname(path)}/tmp_obj_{os.urandom(6).hex()}" for path in files}
    try:
        with ExitStack() as opened:
            written = [opened.enter_context(_begin(drafts[path], files[path])) for path in files]
            for descriptor in written:
                os.fsync(descriptor)
        for path, draft in drafts.items():
            os.replace(draft, path)
    except OSError:
        for draft in drafts.values():
            Path(draft).unlink(missing_ok=True)
        raise


@contextmanager
def _begin(draft: str, content: bytes) -> Iterator[int]:
    """With the fewest system calls, as after each this thread waits its turn among the others."""
    try:
        descriptor = os.open(draft, _NEW, 0o444)
    except FileNotFoundError:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(draft))
        descriptor = os.open(draft, _NEW, 0o444)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
        if hasattr(os, "posix_fadvise"):  # Starts the writing without waiting for it.
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        yield descriptor
    finally:
        os.close(descriptor)
