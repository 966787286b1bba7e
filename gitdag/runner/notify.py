"""Runs the `notify` command apart from the runner, and ends all that it leaves running."""

import os
import select
import signal
import subprocess
import sys
import time


def main(patience: float, command: str) -> None:
    deadline = time.monotonic() + patience
    # The pipe closes when the command and whatever it put in the background have gone.
    gone, inherited = os.pipe()
    shell = subprocess.Popen(["/bin/sh", "-c", "--", command], pass_fds=[inherited])
    os.close(inherited)
    try:
        if code := shell.wait(patience):
            print(f"notify exited {code}", file=sys.stderr, flush=True)
        select.select([gone], [], [], max(0.0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        print(f"notify was ended after {patience:g} s", file=sys.stderr, flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # The launcher gave it a group of its own.


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2])
