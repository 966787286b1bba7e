"""The seam between a job and the clone that owns the state: a brief in, events out."""

from queue import SimpleQueue
from typing import Protocol

from msgspec import Struct

from gitdag.agents.protocol import AgentEvent
from gitdag.model import names, refs
from gitdag.model.definition import Definition, TaskSpec
from gitdag.model.draft import Event
from gitdag.model.records import State, Task
from gitdag.model.rules.attempt import needs_judging
from gitdag.model.schedule import allowance
from gitdag.store.store import Store

_UPSTREAM_SHOWN = 20


class JobInput(Struct, frozen=True):
    """All that a job needs to know at its start, wherever it runs."""

    workflow: str
    definition: Definition
    spec: TaskSpec
    task: Task
    tip: str  # Of the integration branch.
    upstream: tuple[Task, ...]
    token: str  # Marks every process of this task, so that none outlives it.
    checkout: str | None  # In shared-workspace mode.

    @classmethod
    def of(cls, state: State, task: Task) -> "JobInput":
        workflow = state.workflow
        assert workflow.integration
        return cls(
            workflow=state.name,
            definition=state.definition,
            spec=state.spec(task.id),
            task=task,
            tip=workflow.integration,
            upstream=tuple(state.task(other) for other in task.dependencies[:_UPSTREAM_SHOWN]),
            token=f"{workflow.owner.id}/{state.name}/{task.id}",
            checkout=workflow.checkout,
        )


class JobState(Struct, frozen=True):
    """What can change while a job runs."""

    task: Task | None  # None if it is gone, or no longer this clone's.
    allowed: tuple[str, ...] = ()
    allowance: float | None = None
    judged: bool = False

    @classmethod
    def of(cls, state: State, task_id: str) -> "JobState":
        task = state.find(task_id)
        judged = task is not None and needs_judging(state, task)
        return cls(task, state.workflow.allowed, allowance(state), judged)


class StateClient(Protocol):
    inbox: "SimpleQueue[AgentEvent | None]"  # None arrives when the standing may have changed.

    def standing(self) -> JobState: ...

    def emit(self, *events: Event) -> None:
        """Record these as one transition. Raises `Refusal` if they come too late."""

    def keep_live(self, commit: str) -> None:
        """Offer the running task's files as its live snapshot."""

    def keep_apart(self, commit: str) -> None:
        """Put work on a branch of its own, when the state can no longer take it."""


class LocalState:
    def __init__(self, store: Store, task_id: str) -> None:
        self._store, self._task_id = store, task_id
        self.inbox: SimpleQueue[AgentEvent | None] = SimpleQueue()

    def standing(self) -> JobState:
        state = self._store.read()
        return JobState.of(state, self._task_id) if self._store.owned else JobState(None)

    def emit(self, *events: Event) -> None:
        self._store.apply(*events)

    def keep_live(self, commit: str) -> None:
        with self._store.locked():
            if refs.has_live_snapshot(self.standing().task):
                self._point(names.live_branch(self._store.name, self._task_id), commit)

    def keep_apart(self, commit: str) -> None:
        self._point(names.snapshot_branch(self._store.name, self._task_id, commit[:12]), commit)

    def _point(self, branch: str, commit: str) -> None:
        repo, ref = self._store.repo, names.HEADS + branch
        if ref not in repo.checked_out():
            repo.objects.set_ref(ref, commit, repo.objects.ref(ref))
