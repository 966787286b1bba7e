"""Until when an agent may still be running on a worker that this clone has lost touch with."""

import os
import time
from contextlib import suppress
from pathlib import Path

from gitdag.store.local import WorkflowFiles

_TIME_TO_DIE = 2.0  # From the end of a lease until a worker's guard has ended the processes.


def _record(files: WorkflowFiles, task_id: str) -> Path:
    return files.folder / "leases" / task_id


def extend(files: WorkflowFiles, task_id: str, seconds: float) -> None:
    """Call it before the worker is told. The file's time is the record, so it cannot tear."""
    path, until = _record(files, task_id), time.time() + seconds + _TIME_TO_DIE
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.touch()
    os.utime(path, (until, until))


def end(files: WorkflowFiles, task_id: str) -> None:
    _record(files, task_id).unlink(missing_ok=True)


def remaining(files: WorkflowFiles, task_id: str) -> float:
    """How many seconds another agent has to wait before it may take the task."""
    with suppress(FileNotFoundError):
        return max(0.0, _record(files, task_id).stat().st_mtime - time.time())
    return 0.0
