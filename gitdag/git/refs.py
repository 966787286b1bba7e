"""Refs as files where there are files, else by asking git."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from gitdag.git.errors import GitError
from gitdag.git.files import Stamp, read_text, stamp

OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MALFORMED = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[./]$")
_MAX_SYMBOLIC_DEPTH = 5


def is_ref_name(name: str) -> bool:
    return name.startswith("refs/") and not _MALFORMED.search(name)


def rewrite(ref_file: Path, oid: str) -> bool:
    """Write a ref's file under git's own lock. False if someone has that."""
    lock = ref_file.with_name(f"{ref_file.name}.lock")
    try:
        file = lock.open("x", encoding="ascii")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(f"{oid}\n")
            file.flush()
            os.fsync(file.fileno())
        lock.replace(ref_file)
    except OSError:
        lock.unlink(missing_ok=True)
        raise
    return True


def _expression(pattern: str) -> str:
    exact = re.escape(pattern).replace(r"\*", "[^/\n]*")
    return exact + ".+" if pattern.endswith("/") else exact


class FileRefs:
    """Loose refs are read before packed ones, as `pack-refs` moves them the other way."""

    def __init__(self, common_dir: Path) -> None:
        self._top = common_dir
        self._packed_path = common_dir / "packed-refs"
        self._packed_file: tuple[Stamp | None, str] = (None, "")

    def get(self, name: str, depth: int = 0) -> str | None:
        if not is_ref_name(name) or depth > _MAX_SYMBOLIC_DEPTH:
            return None
        loose = read_text(f"{self._top}/{name}")
        if loose is None:
            packed = self._packed()
            end = packed.find(f" {name}\n")
            return packed[packed.rfind("\n", 0, end) + 1 : end] if end > 0 else None
        if loose.startswith("ref: "):
            return self.get(loose[5:].strip(), depth + 1)
        if not OID.fullmatch(loose.strip()):
            raise GitError(
                f"The ref {name} is damaged.",
                f"Its last values are in {self._top / 'logs' / name}; write one back to it.",
            )
        return loose.strip()

    def matching(self, *patterns: str) -> dict[str, str]:
        loose = {name: self.get(name) for pattern in patterns for name in self._loose(pattern)}
        found = {}
        packed = self._packed()
        for pattern in patterns:
            for match in re.finditer(f" ({_expression(pattern)})\n", packed):
                start = match.start()
                if OID.fullmatch(oid := packed[packed.rfind("\n", 0, start) + 1 : start]):
                    found[match[1]] = oid
        found.update((name, oid) for name, oid in loose.items() if oid)
        return dict(sorted(found.items()))

    def _loose(self, pattern: str) -> Iterator[str]:
        for name in glob.iglob(pattern, root_dir=self._top):
            if not pattern.endswith("/"):
                yield name
                continue
            for folder, _, files in os.walk(self._top / name):
                relative = os.path.relpath(folder, self._top)
                yield from (f"{relative}/{file}" for file in files)

    def _packed(self) -> str:
        path = self._packed_path
        known, now = self._packed_file, stamp(path)
        if known[0] != now:
            known = self._packed_file = now, (read_text(path) or "") + "\n"
        return known[1]


class ListedRefs:
    def __init__(self, git: Callable[..., str]) -> None:
        self._git = git

    def get(self, name: str) -> str | None:
        return self.matching(name).get(name) if is_ref_name(name) else None

    def matching(self, *patterns: str) -> dict[str, str]:
        if not patterns:
            return {}
        wanted = re.compile("|".join(map(_expression, patterns)))
        globs = (pattern + "**" if pattern.endswith("/") else pattern for pattern in patterns)
        listing = self._git("for-each-ref", "--format=%(refname) %(objectname)", *globs)
        pairs = (line.partition(" ") for line in listing.split("\n"))
        return {name: oid for name, _, oid in pairs if wanted.fullmatch(name)}
