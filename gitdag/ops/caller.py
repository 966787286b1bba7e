"""Whether a command was run by a person, or by one of this repository's tasks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from gitdag.git.repo import Repo
from gitdag.model.names import name_problem


class CallingTask(NamedTuple):
    workflow: str
    task: str


def calling_task(repo: Repo) -> CallingTask | None:
    for env in _environments():
        if env.get("CDG_RUN") and env.get("CDG_GIT_DIR") == str(repo.common_dir):
            found = CallingTask(env.get("CDG_WORKFLOW", ""), env.get("CDG_TASK", ""))
            if not any(map(name_problem, found)):
                return found
    return None


def _environments() -> Iterator[Mapping[str, str]]:
    """An agent may give its shell fewer variables than it has itself."""
    yield os.environ
    import psutil

    from gitdag.git.process_list import UNREADABLE

    with suppress(*UNREADABLE):
        for process in psutil.Process().parents():
            # A runner, and so `notify`, is the user's whoever started it.
            if "gitdag.runner" in process.cmdline():
                return
            yield process.environ()
