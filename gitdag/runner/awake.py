"""Keeps the machine from sleeping while a runner has work."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

_PROGRAMS = (
    ("caffeinate", "-i"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=git cdg", "--why=Tasks are running"),
)


@contextmanager
def kept_awake() -> Iterator[None]:
    """It lasts as long as `cat` has its input, so it also ends if the runner is killed."""
    if not (program := next((argv for argv in _PROGRAMS if shutil.which(argv[0])), None)):
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*program, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet):
        yield
