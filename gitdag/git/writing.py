"""Writing objects durably at the least cost in flushes."""

import hashlib
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

Objects = Sequence[tuple[str, bytes]]  # Each one's kind and content.

_PACK_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_TRIES = 5


def as_pack(objects: Objects, object_format: str) -> bytes:
    """The one form in which a single git process takes objects of every kind."""
    unique = dict.fromkeys(objects)
    pack = bytearray(b"PACK" + struct.pack(">II", 2, len(unique)))
    for kind, data in unique:
        byte, size = _PACK_TYPES[kind] << 4 | len(data) & 0xF, len(data) >> 4
        while size:
            pack.append(byte | 0x80)
            byte, size = size & 0x7F, size >> 7
        pack.append(byte)
        pack += zlib.compress(data, 1)
    return bytes(pack + hashlib.new(object_format, pack).digest())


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
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(draft))
    with open(draft, "xb", opener=_read_only) as file:
        file.write(content)
        file.flush()
        if hasattr(os, "posix_fadvise"):  # Starts the writing without waiting for it.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        yield file.fileno()


def _read_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o444)
