"""The processes of this machine. Importing psutil is slow, so import this where it is needed."""

from collections.abc import Iterator
from contextlib import suppress

import psutil

# On macOS psutil lets the last three through for a process that it cannot read.
UNREADABLE = (psutil.Error, OSError, RuntimeError, SystemError)


def all_processes() -> Iterator[psutil.Process]:
    """Unlike `psutil.process_iter`, this goes on past one that cannot be read."""
    for pid in filter(None, psutil.pids()):
        with suppress(*UNREADABLE):
            yield psutil.Process(pid)
