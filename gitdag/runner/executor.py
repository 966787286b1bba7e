"""Where attempts run."""

from collections.abc import Callable
from typing import Protocol

from gitdag.model.placement import cluster_for
from gitdag.runner.attempt import Attempt
from gitdag.runner.link import Brief, Link
from gitdag.runner.site import Site
from gitdag.store.store import Store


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


class Dispatcher:
    """Gives each attempt to the executor that the state calls for, which may change in a run."""

    def __init__(self, store: Store, site: Site) -> None:
        self._store, self._site = store, site
        self._executors: dict[str | None, Executor] = {None: LocalExecutor(site)}

    def reserve(self, brief: Brief, link: Link) -> Callable[[], None] | None:
        place = cluster_for(self._store.read(), brief.task)
        if place and place not in self._executors:
            from gitdag.runner.cluster.executor import ClusterExecutor

            self._executors[place] = ClusterExecutor(self._store, self._site, place)
        return self._executors[place].reserve(brief, link)

    def close(self) -> None:
        for executor in self._executors.values():
            executor.close()


def executor_for(store: Store, site: Site) -> Executor:
    return Dispatcher(store, site)
