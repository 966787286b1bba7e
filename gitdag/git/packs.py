"""Git's pack format, without deltas."""

import hashlib
import struct
import zlib
from collections.abc import Sequence

Objects = Sequence[tuple[str, bytes]]  # Each one's kind and content.

HEADER = struct.Struct(">4sII")  # The signature, the version and the number of objects.
_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_KINDS = {number: kind for kind, number in _TYPES.items()}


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


def from_pack(pack: bytes, object_format: str, limit: int) -> Objects | None:
    """None if it has a delta, an object over `limit` bytes or any damage."""
    digest = hashlib.new(object_format)
    body = pack[: -digest.digest_size]
    digest.update(body)
    if len(body) < HEADER.size or body + digest.digest() != pack:
        return None
    objects, rest = [], body[HEADER.size :]
    while rest:
        start = next((at + 1 for at, byte in enumerate(rest) if byte < 0x80), len(rest))
        kind, stream = _KINDS.get(rest[0] >> 4 & 7), zlib.decompressobj()
        try:
            data = stream.decompress(rest[start:], limit + 1)
        except zlib.error:
            return None
        if not kind or not stream.eof or len(data) > limit:
            return None
        objects.append((kind, data))
        rest = stream.unused_data
    return objects if HEADER.unpack_from(body) == (b"PACK", 2, len(objects)) else None
