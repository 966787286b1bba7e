"""Finds the writers that the fault injector misses, by what they change in the git directory.

In a run with no fault, the files are listed after each step and again before the next. Whatever
differs was written where no fault can strike, be it by Python, libgit2 or a git process.
"""

import fcntl
import json
import os
import re
import stat
from contextlib import contextmanager, suppress

# What no recovery reads: logs, locks, a record that is yet to be renamed, a temporary index.
_DISPOSABLE = re.compile(r".*\.log|.*\.lock|.*\.\d+\.\d+|(.*/)?[^/]*index-\w+/index")


class Audit:
    """Shared by the processes of one run, through a file in `home`."""

    def __init__(self, home):
        self._git_dir, self._file = home / "repo/.git", home / "audit"

    def start(self):
        record = {"running": 0, "files": self._files(), "expected": {}, "escapes": {}}
        self._file.write_text(json.dumps(record))

    def durable_name(self, path):
        name = os.path.relpath(os.fsdecode(path), self._git_dir)
        return None if name.startswith("..") or _DISPOSABLE.fullmatch(name) else name

    @contextmanager
    def step(self, name):
        """What changes meanwhile is the work of this step."""
        with self._record() as record:
            self._compare(record, name)
            record["running"] += 1
        try:
            yield
        finally:
            with self._record() as record:
                record["running"] -= 1
                record["files"] = self._files()

    def expect(self, step, path):
        """A step is about to write or delete this file."""
        with self._record() as record:
            self._compare(record, step)
            record["expected"][self.durable_name(path)] = True

    def escapes(self):
        with self._record() as record:
            assert not record["running"], "a step never ended, and may hide the writes of others"
            self._compare(record, "the end")
            return [f".git/{name}, before `{step}`" for name, step in record["escapes"].items()]

    def _compare(self, record, step):
        if record["running"]:
            return
        before, now = record["files"], self._files()
        for name in sorted({*before, *now}):
            if before.get(name) == now.get(name):
                continue
            if name not in record["expected"]:
                record["escapes"].setdefault(name, step)
            elif name not in now or now[name][1]:  # An empty file may be opened but not written.
                del record["expected"][name]
        record["files"] = now

    @contextmanager
    def _record(self):
        with open(self._file, "a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            yield (record := json.load(file))
            file.truncate(0)
            json.dump(record, file)

    def _files(self):
        found = {}
        for folder, _, names in os.walk(self._git_dir):
            for path in (os.path.join(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    status, name = os.lstat(path), self.durable_name(path)
                    if name and not stat.S_ISFIFO(status.st_mode):
                        found[name] = [status.st_ino, status.st_size, status.st_mtime_ns]
        return found
