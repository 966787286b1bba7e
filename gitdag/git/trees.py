"""Editing a tree in memory, with no index."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping

from gitdag.git.errors import GitError

Entries = dict[bytes, tuple[bytes, bytes]]  # The mode and raw oid of each name.
Read = Callable[[str], Entries]
Add = Callable[[str, bytes], bytes]  # Takes a new object's kind and content, and gives its raw oid.

TREE_MODE, _FILE_MODE = b"40000", b"100644"


def edited(
    read: Read, add: Add, tree: str | None, edits: Mapping[bytes, bytes | None]
) -> bytes | None:
    """The raw oid of `tree` after `edits`, or None if nothing is left in it."""
    entries = read(tree) if tree else {}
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
            entries[name] = _FILE_MODE, add("blob", content)
    for name, inner in below.items():
        mode, raw = entries.get(name, (b"", b""))
        if folder := edited(read, add, raw.hex() if mode == TREE_MODE else None, inner):
            entries[name] = TREE_MODE, folder
        elif mode == TREE_MODE:
            del entries[name]
    return _written(add, entries)


def _written(add: Add, entries: Entries) -> bytes | None:
    order = sorted(entries, key=lambda name: name + b"/" if entries[name][0] == TREE_MODE else name)
    data = b"".join(b"%s %s\0%s" % (entries[name][0], name, entries[name][1]) for name in order)
    return add("tree", data) if data else None
