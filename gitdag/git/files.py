"""Small file operations, for a git directory or a worktree."""

import os
import shutil
import stat
import threading
from pathlib import Path

Stamp = tuple[int, int, int]

_NEARLY_NOTHING = 1 << 20


def read_text(path: Path | str) -> str | None:
    """A file's text less the last newline, or None if there is no such file."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).removesuffix("\n")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def write_record(path: Path, data: bytes) -> None:
    """Replace a file. If the writer is killed or the disk is full, the old one stays whole.

    It is not synced, so after a power cut a reader may find it old or empty.
    """
    temporary = path.with_name(f"{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise


def stamp(path: Path) -> Stamp | None:
    """Something that changes whenever the file is written or replaced."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def size_and_time(path: Path) -> tuple[int, int]:
    """Of a file or link, or in all of a folder's files; (-1, -1) if it is missing."""
    try:
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size, status.st_mtime_ns
        inside = [size_and_time(child) for child in path.iterdir() if child.name != ".git"]
    except OSError:
        return -1, -1
    return sum(size for size, _ in inside), max((time for _, time in inside), default=0)


def inside(top: Path, name: str) -> Path | None:
    """`top/name`, unless a link or `..` on the way leads somewhere else."""
    path = top.resolve() / name
    return path if path.name != ".." and path.parent.resolve() == path.parent else None


def delete(path: Path) -> None:
    """Remove a file, link or folder, read-only parts included. No link is followed."""
    if path.is_symlink() or path.is_file():
        path.unlink(missing_ok=True)
    elif path.is_dir():
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


def is_disk_full(path: Path) -> bool:
    try:
        disk = os.statvfs(path)
    except OSError:
        return False
    return disk.f_bavail * disk.f_frsize < _NEARLY_NOTHING
