"""The working copy of a state that events change, and the one way they change a task."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from gitdag.model.definition import TaskSpec
from gitdag.model.lifecycle import TaskState
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Attempt, Situation, Snapshot, State, Step, Task
from gitdag.model.situations import (
    ACTIVE,
    KEEPS_WORKSPACE,
    RUNNING,
    lifecycle_after,
    marks,
)

T = TypeVar("T")
MAX_NOTICES = 20


class Overlay(Mapping[str, T]):
    """A mapping with changes laid over it; None removes a key."""

    def __init__(self, under: Mapping[str, T]) -> None:
        self.under = under
        self.changes: dict[str, T | None] = {}

    def __getitem__(self, key: str) -> T:
        value = self.changes[key] if key in self.changes else self.under[key]
        if value is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        kept = [key for key in self.under if key not in self.changes]
        return iter(kept + [key for key, value in self.changes.items() if value is not None])

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Draft(State):
    """The next state, with what changed and the lines that tell of it."""

    tasks: Overlay[Task]
    specs: Overlay[TaskSpec]

    def __init__(self, before: State, now: float) -> None:
        super().__init__(
            before.workflow, before.definition, Overlay(before.tasks), Overlay(before.specs)
        )
        self.before = before
        self.now = now
        self.lines: list[tuple[str, str]] = []

    @property
    def changed(self) -> bool:
        return bool(
            self.workflow != self.before.workflow
            or self.definition != self.before.definition
            or self.tasks.changes
            or self.specs.changes
        )

    def say(self, task_id: str, words: str) -> None:
        """Add to the commit's subject. No user's or agent's words go there."""
        self.lines.append((task_id, words))

    def edit_workflow(self, **changes: Any) -> None:
        self.workflow = replace(self.workflow, **changes)

    def put(self, task_id: str, task: Task | None) -> None:
        """Store or remove a task, and keep the tally."""
        old = self.find(task_id)
        if task == old:
            return
        if task_id == WORKFLOW_ITSELF:
            self.edit_workflow(update=task)
        else:
            self.tasks.changes[task_id] = task
        tally = Counter(self.workflow.tally)
        tally.subtract(marks(old) if old else ())
        tally.update(marks(task) if task else ())
        self.edit_workflow(tally=dict(+tally))

    def edit(self, task_id: str, **changes: Any) -> Task:
        """Change a task's fields. Its lifecycle follows, and may only take a legal step."""
        task = replace(self.task(task_id), **changes)
        lifecycle = lifecycle_after(task)
        if lifecycle is not task.lifecycle:
            task = _with_lifecycle(task, lifecycle)
        self.put(task_id, task)
        return task

    def move(self, task_id: str, situation: Situation, words: str, **changes: Any) -> Task:
        """Put a task in a situation, dropping what only made sense in the last one."""
        task = self.task(task_id)
        dropped: dict[str, Any] = {"cause": None, "disposition": None}
        if situation not in RUNNING:
            dropped |= {"ask": None, "order": None}
            if task.situation in RUNNING:
                dropped["stopped_at"] = self.now
        if situation not in ACTIVE and task.situation in ACTIVE:
            dropped |= {"claim": None, "retry": False, "run": task.run + 1, "granted_usd": None}
        if situation not in KEEPS_WORKSPACE:
            dropped |= {"workspace": None, "verdict": None, "reply": None}
        self.say(task_id, words)
        return self.edit(task_id, situation=situation, **(dropped | changes))

    def end_attempt(self, task_id: str) -> Task:
        """End an open attempt as cancelled. The caller moves the task on."""
        task = self.task(task_id)
        if not task.lifecycle.is_terminal():
            task = _with_lifecycle(task, TaskState.CANCELLED)
            self.put(task_id, task)
        return task

    def new_attempt(self, task_id: str, words: str, **changes: Any) -> Task:
        task = self.end_attempt(task_id)
        fresh = {"step": Step.WORK, "round": 1, "first_round": 1, "all_denied": False}
        attempts = (*task.attempts, Attempt())
        return self.move(task_id, Situation.WAITING, words, attempts=attempts, **(fresh | changes))

    def snapshot(self, task_id: str, commit: str, why: str) -> None:
        """Give a commit a snapshot branch of the task's, or of the workflow's."""
        owner = self.workflow if task_id == WORKFLOW_ITSELF else self.task(task_id)
        if all(snapshot.commit != commit for snapshot in owner.snapshots):
            self._edit_owner(task_id, snapshots=(*owner.snapshots, Snapshot(commit, why)))
            self.say(task_id, f"snapshot {len(owner.snapshots) + 1} saved")

    def notice(self, task_id: str, text: str) -> None:
        owner = self.workflow if task_id == WORKFLOW_ITSELF else self.task(task_id)
        if text not in owner.notices:
            self._edit_owner(task_id, notices=(*owner.notices, text)[-MAX_NOTICES:])

    def _edit_owner(self, task_id: str, **changes: Any) -> None:
        if task_id == WORKFLOW_ITSELF:
            self.edit_workflow(**changes)
        else:
            self.edit(task_id, **changes)


def _with_lifecycle(task: Task, lifecycle: TaskState) -> Task:
    if not task.lifecycle.can_transition_to(lifecycle):
        raise AssertionError(f"task {task.id} may not go from {task.lifecycle} to {lifecycle}")
    attempt = task.attempts[-1]
    attempt = replace(attempt, history=(*attempt.history, lifecycle))
    return replace(task, attempts=(*task.attempts[:-1], attempt))


class Event(Struct, frozen=True):
    """Something that happened or is asked for. `apply` changes the draft or raises `Refusal`."""

    def apply(self, draft: Draft) -> None:
        raise NotImplementedError
