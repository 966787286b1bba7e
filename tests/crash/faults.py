"""Part of every `git cdg` process of a crash test. It logs durable steps, and strikes at one.

The folder above the repository holds `plan` (fault, step and occurrence), `steps` (the log, which
is also the shared counter), `struck` (once it has) and `full` (while the disk is full).
"""

import errno
import fcntl
import os
import resource
import signal
import subprocess
import threading
from pathlib import Path

from gitdag.git.libgit2_store import Libgit2RefStore
from gitdag.git.object_store import ObjectStore
from gitdag.git.run import failure
from gitdag.runner import loop

HOME = Path.cwd().parent
FULL = HOME / "full"
FAULT, STEP, OCCURRENCE = (HOME / "plan").read_text().split("\n")
NO_SPACE = os.strerror(errno.ENOSPC)
CHECKOUTS = {"worktree", "checkout", "read-tree", "merge"}
WRITERS = CHECKOUTS | {
    *("update-index", "write-tree", "commit-tree", "merge-tree", "update-ref", "clean"),
    *("unpack-objects", "hash-object", "commit", "checkout-index", "cherry-pick"),
}
HALF = 1024  # Bytes: more than any of git's own files here, and less than the large tracked one.
Popen = subprocess.Popen
who = ""  # "command" or "runner".
inside = threading.local()


def create(path):
    os.close(os.open(path, os.O_CREAT))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def step(name):
    """Log a step. Returns the fault that the caller has to act out, if any."""
    name = f"{who} {name}"
    with open(HOME / "steps", "a+") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.seek(0)
        earlier = log.read().splitlines()
        is_new = not (name.endswith("fsync") and earlier[-1:] == [name])  # A run of them is one.
        log.write(f"{name}\n" * is_new)
        is_due = is_new and name == STEP and earlier.count(name) + 1 == int(OCCURRENCE)
    if not is_due:
        if FAULT == "once":
            FULL.unlink(missing_ok=True)
        return "full" if FULL.exists() else None
    create(HOME / "struck")
    if FAULT == "kill":
        die()
    if FAULT == "gc":
        env = {name: os.environ[name] for name in ("PATH", "HOME")}
        assert not Popen(["git", "gc", "-q", "--prune=now"], cwd=HOME / "repo", env=env).wait()
        return None
    if FAULT in ("full", "once"):
        create(FULL)
        return "full"
    return FAULT


def is_next(name):
    name, log = f"{who} {name}", (HOME / "steps").read_text().splitlines()
    return name == STEP and log.count(name) + 1 == int(OCCURRENCE)


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, NO_SPACE)


def size_limit(size, on_excess):
    """Past this size a write kills the writer, with no clean-up, or fails if that is ignored."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        signal.signal(signal.SIGXFSZ, on_excess)

    return limit


class Child(Popen):
    """Each git that writes is a step, and so is each command of the workflow's."""

    def __init__(self, argv, **options):
        self.fault, kind = None, None
        if argv[0] == "git":
            kind = next((word for word in argv[1:] if word[0] != "-" and "=" not in word), "")
            self.fault = step(f"git {kind}") if kind in WRITERS else None
        elif argv[0] == "/bin/sh":
            self.fault = step(f"shell {options['env']['CDG_ROLE']}")
        if self.fault == "full":
            options["preexec_fn"] = size_limit(0, signal.SIG_IGN)
        elif self.fault == "torn":
            if kind == "worktree":  # It would outlive its own child, and tidy up.
                Popen([*argv[:-2], "--no-checkout", *argv[-2:]], **options).wait()
                argv = ["git", "-C", argv[-2], "reset", "--hard"]
            options["preexec_fn"] = size_limit(HALF * (kind in CHECKOUTS), signal.SIG_DFL)
        elif self.fault == "orphan" and kind:  # It is still at work when the recovery begins.
            argv = ["/bin/sh", "-c", 'sleep 0.5; exec "$@"', "sh", *argv]
        elif self.fault == "orphan":  # Only the recovery can end it.
            argv = [*argv[:-1], f"{argv[-1]}\nexec sleep 600"]
        super().__init__(argv, **options)
        if self.fault == "orphan" and not kind:
            die()

    def communicate(self, input=None, timeout=None):
        if self.fault == "orphan":
            self.stdin.write(input)
            self.stdin.close()
            die()
        out, err = super().communicate(input, timeout)
        if self.fault == "torn":
            die()
        if self.fault == "full":
            err = err.replace(os.strerror(errno.EFBIG).encode(), NO_SPACE.encode())
        return out, err


def strike(fault):
    if fault == "torn":
        die()
    raise failure(f"git failed: failed to write: {NO_SPACE}")


def store(self, objects, real=ObjectStore.write):
    """A batch of objects is one step. A kill leaves half of it, and a gc comes in the middle."""
    if FAULT in ("torn", "gc") and is_next("objects"):
        quietly(real, self, objects[: len(objects) // 2])
        objects = objects[len(objects) // 2 :]
    if fault := step("objects"):
        strike(fault)
    quietly(real, self, objects)


def swap(self, name, new, old, real=Libgit2RefStore.try_update):
    if new and (fault := step(f"ref {name.removeprefix('refs/heads/cdg/wf/')}")):
        if fault == "torn":
            lock = self._git_dir / f"{name}.lock"
            lock.parent.mkdir(parents=True, exist_ok=True)
            lock.write_text(f"{new}\n")
        strike(fault)
    return real(self, name, new, old)


def quietly(function, *args):
    """Its own renames and syncs are no further steps."""
    inside.step = True
    try:
        function(*args)
    finally:
        inside.step = False


def as_step(function, name):
    def wrapped(*args):
        fault = not getattr(inside, "step", False) and step(name(*args))
        return no_space() if fault else function(*args)

    return wrapped


def needs_space(write):
    def wrapped(path, data, *args, **options):
        if data and FULL.exists():
            write(path, data[:0])
            no_space()
        return write(path, data, *args, **options)

    return wrapped


def statvfs(path, real=os.statvfs):
    disk = real(path)
    return os.statvfs_result((*disk[:3], 0, 0, *disk[5:])) if FULL.exists() else disk


def install(start_runner):
    def popen(argv, **options):
        return start_runner(argv, options) if "gitdag.runner" in argv else Child(argv, **options)

    subprocess.Popen = popen
    ObjectStore.write, Libgit2RefStore.try_update = store, swap
    os.replace = as_step(os.replace, lambda _, target: f"rename {Path(target).name}")
    os.fsync = as_step(os.fsync, lambda _: "fsync")
    os.statvfs = statvfs
    Path.write_bytes, Path.write_text = needs_space(Path.write_bytes), needs_space(Path.write_text)
    assert loop._NOTES_EVERY
    loop._NOTES_EVERY = 3600  # A timer would make the steps differ from run to run.
