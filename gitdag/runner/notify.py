"""Runs the `notify` command apart from the runner, and ends it if it hangs."""

import os
import signal
import subprocess
import sys

PATIENCE = 30.0


def main(command: str) -> None:
    try:
        if code := subprocess.call(["/bin/sh", "-c", command], timeout=PATIENCE):
            print(f"notify exited {code}", file=sys.stderr)
    except subprocess.TimeoutExpired:
        print(f"notify was ended after {PATIENCE:.0f} s", file=sys.stderr, flush=True)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
