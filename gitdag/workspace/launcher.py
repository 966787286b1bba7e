"""The one way to start a process for a task: its agent, commands, commit hooks and `notify`."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from msgspec import Struct

from gitdag.workspace.processes import MARKER, reap

Stream = int | IO[bytes] | None


class Launcher(Struct, frozen=True):
    cwd: Path
    variables: Mapping[str, str]  # Nothing else is inherited.
    token: str | None = None  # Marks the processes, so that they can be ended after a crash too.

    @property
    def env(self) -> dict[str, str]:
        marker = {MARKER: self.token} if self.token else {}
        return {**self.variables, "PWD": str(self.cwd), **marker}

    def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        stdin: Stream = None,
        stdout: Stream = None,
        stderr: Stream = None,
        terminal: bool = False,
        pass_fds: Sequence[int] = (),
    ) -> subprocess.Popen[bytes]:
        """Start it in a session of its own, unless it needs the `terminal`.

        `env` is `self.env` as one program needs it changed.
        """
        return subprocess.Popen(
            argv,
            cwd=self.cwd,
            env=self.env if env is None else env,
            bufsize=0,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=not terminal,
        )

    def end_all(self) -> None:
        """End every process that was started with this token, and all that those started."""
        if self.token:
            reap(self.token)
