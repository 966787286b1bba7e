"""Writing git's pack format, without deltas."""

import hashlib
import struct
import zlib
from collections.abc import Sequence

Objects = Sequence[tuple[str, bytes]]  # Each one's kind and content.

HEADER = struct.Struct(">4sII")  # The signature, the version and the number of objects.
_TYPES = {"commit": 1, "tree": 2, "blob": 3}


def as_pack(objects: Objects, object_format: str) -> bytes:
    """The one form in which a single git process takes objects of every kind."""
    unique = dict.fromkeys(objects)
    pack = bytearray(HEADER.pack(b"PACK", 2, len(unique)))
    for kind, data in unique:
        byte, size = _TYPES[kind] << 4 | len(data) & 0xF, len(data) >> 4
        while size:
            pack.append(byte | 0x80)
            byte, size = size & 0x7F, size >> 7
        pack.append(byte)
        pack += zlib.compress(data, 1)
    return bytes(pack + hashlib.new(object_format, pack).digest())
