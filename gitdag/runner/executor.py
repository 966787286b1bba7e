"""Where attempts run."""

from collections.abc import Callable
from typing import Protocol

from gitdag.runner.attempt import Attempt
from gitdag.runner.link import Brief, Link
from gitdag.runner.site import Site


class Executor(Protocol):
    def reserve(self, brief: Brief, link: Link) -> Callable[[], None] | None:
        """What runs the attempt and returns when it has stopped, or None if there is no room."""

    def close(self) -> None: ...


class LocalExecutor:
    def __init__(self, site: Site) -> None:
        self._site = site

    def reserve(self, brief: Brief, link: Link) -> Callable[[], None] | None:
        # A task that a person has already set going cannot wait for room.
        going = brief.task.in_person and brief.task.started
        limit = None if going else brief.definition.max_workspaces
        lease = self._site.lease(brief, limit)
        return Attempt(self._site, brief, link, lease) if lease else None

    def close(self) -> None:
        """Nothing outlives an attempt here."""
