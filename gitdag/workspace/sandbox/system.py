"""This system's sandbox, and whether it works."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from gitdag.text import one_line
from gitdag.workspace.sandbox import bubblewrap, seatbelt
from gitdag.workspace.sandbox.policy import Policy, Rule, SandboxUnavailable

IS_MACOS = sys.platform == "darwin"
prefix, _FIX = (seatbelt.prefix, seatbelt.FIX) if IS_MACOS else (bubblewrap.prefix, bubblewrap.FIX)
_TRIAL = "echo > open/file; (echo > file; cat hidden/file) 2>/dev/null; kill -0 $1 2>&- && echo pid"


@cache  # A failure raises, so it is tried again.
def require_sandbox() -> None:
    """Try each kind of rule, as one that fails in silence would confine nothing."""
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder).resolve()
        for name in ("open", "hidden"):
            (top / name).mkdir()
        (top / "hidden/file").write_text("seen")
        policy = Policy((Rule(top / "open", "write"), Rule(top / "hidden", "hide")), network=False)
        # In its own list of processes, a low number may well be one of its own.
        argv = [*prefix(policy), "/bin/sh", "-c", _TRIAL, "sh", str(max(os.getpid(), 50))]
        done = subprocess.run(argv, cwd=top, input="", capture_output=True, errors="replace")
        if not (top / "open/file").exists():
            raise SandboxUnavailable(
                f"The sandbox cannot start: {one_line(done.stderr, 300)}.", _FIX
            )
        if done.stdout or (top / "file").exists():
            raise SandboxUnavailable("The sandbox starts, and does not confine a trial.", _FIX)
