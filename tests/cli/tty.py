"""A bare pseudo-terminal, for tests that need the exact bytes and the program's exit code."""

import os
import re
import select
import subprocess
import sys
import termios
import time
from contextlib import suppress

from tests.kit.user import PATIENCE

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
# A session leader that opens a terminal takes it as its own, so Ctrl-C and a hang-up reach it.
_TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execvp(sys.argv[1], sys.argv[1:])"
)


class Tty:
    """A program on a pseudo-terminal of 80 by 24."""

    def __init__(self, user, *command, env=None):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (24, 80))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        launch = [sys.executable, "-S", "-c", _TAKE_TERMINAL, *command]
        self.process = subprocess.Popen(
            launch, cwd=user.path, env=user.env | (env or {}), start_new_session=True, **streams
        )
        os.close(slave)
        self.raw = b""
        self._seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._master)
        self.process.wait(PATIENCE)

    @property
    def text(self):
        return _ESCAPE.sub("", self.raw.decode(errors="replace"))

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, text):
        """Wait for this to be printed, after whatever was last expected."""
        deadline = time.monotonic() + PATIENCE
        while (at := self.text.find(text, self._seen)) < 0:
            assert self._read(deadline), f"never printed {text!r}:\n{self.text[-3000:]}"
        self._seen = at + len(text)

    def exit_code(self):
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        return self.process.wait(1 + deadline - time.monotonic())

    def _read(self, deadline):
        data = b""
        if select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0]:
            with suppress(OSError):  # Linux reports the end as an error.
                data = os.read(self._master, 1 << 16)
        self.raw += data
        return bool(data) and time.monotonic() < deadline
