"""Comparing, editing and merging trees in this process, where few entries are involved."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

from gitdag.git.errors import GitError

Entries = dict[bytes, tuple[bytes, bytes]]  # The mode and raw oid of each name.
Read = Callable[[str], Entries]
Add = Callable[[str, bytes], bytes]  # Takes a new object's kind and content, and gives its raw oid.

FOLDER, GITLINK = b"40000", b"160000"
_FILE = b"100644"
_USUAL_MODES = {FOLDER, GITLINK, _FILE, b"100755", b"120000"}
_NOTHING = (b"", b"")
_FEW = 50


def differences(read: Read, old: str, new: str) -> dict[str, str | None] | None:
    found: dict[str, str | None] = {}
    folders: list[tuple[bytes, str | None, str | None]] = [(b"", old, new)]
    for visited, (folder, *trees) in enumerate(folders):
        before, after = (read(tree) if tree else {} for tree in trees)
        for name in _changed(before, after):
            sides = [entries.get(name, _NOTHING) for entries in (before, after)]
            if any(side != _NOTHING and side[0] not in _USUAL_MODES for side in sides):
                return None
            inner = [raw.hex() if mode == FOLDER else None for mode, raw in sides]
            if any(inner):
                folders.append((folder + name + b"/", inner[0], inner[1]))
            if any(mode not in (b"", FOLDER) for mode, _ in sides):
                mode, raw = sides[1]
                is_blob = mode not in (b"", FOLDER, GITLINK)
                found[os.fsdecode(folder + name)] = raw.hex() if is_blob else None
        if len(found) > _FEW or visited > _FEW:
            return None
    return found


def added(read: Read, roots: Sequence[tuple[str, list[str]]], most: int) -> list[str] | None:
    """The objects by which each root differs from its parents. None if there are over `most`.

    `read` is also given blobs, and finds nothing in them.
    """
    found: list[str] = []
    pending = deque(roots)
    while pending:
        if len(found) + len(pending) > most:
            return None
        oid, parents = pending.popleft()
        found.append(oid)
        before = list(map(read, parents))
        for name, (mode, raw) in set(read(oid).items()).difference(*(e.items() for e in before)):
            if mode != GITLINK:
                was = (entries.get(name, _NOTHING) for entries in before)
                pending.append((raw.hex(), [old.hex() for kind, old in was if kind == FOLDER]))
    return list(dict.fromkeys(found))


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
            entries[name] = _FILE, add("blob", content)
    for name, inner in below.items():
        mode, raw = entries.get(name, _NOTHING)
        if folder := edited(read, add, raw.hex() if mode == FOLDER else None, inner):
            entries[name] = FOLDER, folder
        elif mode == FOLDER:
            del entries[name]
    return _written(add, entries)


def merged_apart(read: Read, add: Add, base: str | None, ours: str, theirs: str) -> bytes | None:
    """The raw oid of the merged tree, or None unless the sides share only folders that both keep.

    A rename matters to git only where the other side touched the old name, which that rules out.
    """
    before, entries, other = (read(tree) if tree else {} for tree in (base, ours, theirs))
    if any(mode not in _USUAL_MODES for side in (entries, other) for mode, _ in side.values()):
        return None  # Git would put them right.
    for name in _changed(before, other):
        was, mine, yours = (side.get(name, _NOTHING) for side in (before, entries, other))
        if mine != was:
            if not (mine[0] == yours[0] == FOLDER and was[0] in (FOLDER, b"")):
                return None
            folder = merged_apart(read, add, was[1].hex(), mine[1].hex(), yours[1].hex())
            if not folder:
                return None
            entries[name] = FOLDER, folder
        elif yours == _NOTHING:
            del entries[name]
        else:
            entries[name] = yours
    return _written(add, entries)


def _changed(before: Entries, after: Entries) -> set[bytes]:
    return {name for name, _ in before.items() ^ after.items()}


def _written(add: Add, entries: Entries) -> bytes | None:
    order = sorted(entries, key=lambda name: name + b"/" if entries[name][0] == FOLDER else name)
    data = b"".join(b"%s %s\0%s" % (entries[name][0], name, entries[name][1]) for name in order)
    return add("tree", data) if data else None
