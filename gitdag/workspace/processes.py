"""Finding and ending the processes that a turn left behind."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

MARKER = "CDG_RUN"

_GRACE = 1.0  # Seconds from SIGTERM to SIGKILL.
_PATIENCE = 10.0  # A process stuck in the kernel outlasts SIGKILL, and runs no more code.
_SETTLED = 2.0  # A younger process may still be between its fork and its exec.
_KERNEL_THREAD = 0x00200000

# The markers of settled processes, by pid and /proc inode, which tells a reused pid apart.
_markers: dict[tuple[str, int], bytes] = {}


def reap(token: str) -> None:
    """End every process marked with `token`, with its descendants and its session."""
    if token:
        find = _marked_in_proc if sys.platform == "linux" else _marked_by_psutil
        _end(lambda: find(token))


def end_session(leader: int) -> None:
    """End what is in the session that `leader` opened, and its descendants."""
    _end(lambda: {pid for pid in _pids() if _session_of(pid) == leader})


def _end(find: Callable[[], set[int]]) -> None:
    if not (found := find()):
        return
    from gitdag.workspace.process_tree import (
        Family,  # It imports psutil, which most turns never need.
    )

    family = Family()
    began = time.monotonic()
    asked: set[int] = set()
    pause = 0.002
    while (alive := family.grow(found)) and (waited := time.monotonic() - began) < _PATIENCE:
        for pid in alive:
            with suppress(ProcessLookupError, PermissionError):
                if waited >= _GRACE:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in asked:
                    os.kill(pid, signal.SIGTERM)
                    os.kill(pid, signal.SIGCONT)
        asked |= alive
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
        found = find()


def _pids() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    return psutil.pids()


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _marked_by_psutil(token: str) -> set[int]:
    import psutil

    listed = psutil.process_iter(["environ"], ad_value={})
    return {process.pid for process in listed if process.info["environ"].get(MARKER) == token}


def _marked_in_proc(token: str) -> set[int]:
    global _markers
    wanted = os.fsencode(token)
    uptime = float((_read("/proc/uptime") or b"0").split()[0])
    known, kept, found = _markers, {}, set()
    with os.scandir("/proc") as entries:
        listed = [(entry.name, entry.inode()) for entry in entries if entry.name.isdigit()]
    for key in listed:
        marker, settled = (known[key], True) if key in known else _read_marker(key[0], uptime)
        if settled:
            kept[key] = marker
        if marker == wanted:
            found.add(int(key[0]))
    _markers = kept
    return found


def _read_marker(pid: str, uptime: float) -> tuple[bytes, bool]:
    """A process's marker, and whether that answer will hold for the rest of its life."""
    stat = _read(f"/proc/{pid}/stat")
    if not stat:
        return b"", False
    fields = stat.rpartition(b")")[2].split()
    if fields[0] == b"Z" or int(fields[6]) & _KERNEL_THREAD:
        return b"", True
    environ = _read(f"/proc/{pid}/environ")
    if environ == b"":  # It also reads as empty for an instant during an exec.
        time.sleep(0.001)
        environ = _read(f"/proc/{pid}/environ")
    value = (b"\0" + (environ or b"")).partition(b"\0%b=" % MARKER.encode())[2]
    age = uptime - int(fields[19]) / os.sysconf("SC_CLK_TCK")
    return value.partition(b"\0")[0], age > _SETTLED


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # It has gone, or is another user's.
        return None
