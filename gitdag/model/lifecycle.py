"""The lifecycle of one attempt at a task."""

from __future__ import annotations

from enum import StrEnum
from typing import ClassVar


class TaskState(StrEnum):
    """Where an attempt is. `TaskState.ALL` lists the states in order."""

    ALL: ClassVar[tuple[TaskState, ...]]

    QUEUED = "queued"
    RUNNING = "running"
    BLOCKED = "blocked"
    AWAITING_REVIEW = "awaiting-review"
    COMMITTED = "committed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    def as_str(self) -> str:
        return self.value

    @classmethod
    def parse(cls, word: str) -> TaskState | None:
        """The state that is spelled `word`, or None."""
        return next((state for state in cls if state.value == word), None)

    def allowed_next(self) -> tuple[TaskState, ...]:
        return TRANSITIONS[self]

    def can_transition_to(self, other: TaskState) -> bool:
        return other in TRANSITIONS[self]

    def is_terminal(self) -> bool:
        return not TRANSITIONS[self]


TaskState.ALL = tuple(TaskState)

_T = TaskState
TRANSITIONS: dict[TaskState, tuple[TaskState, ...]] = {
    _T.QUEUED: (_T.RUNNING, _T.FAILED, _T.CANCELLED),
    _T.RUNNING: (_T.BLOCKED, _T.AWAITING_REVIEW, _T.FAILED, _T.CANCELLED),
    _T.BLOCKED: (_T.RUNNING, _T.AWAITING_REVIEW, _T.FAILED, _T.CANCELLED),
    _T.AWAITING_REVIEW: (_T.COMMITTED, _T.RUNNING, _T.CANCELLED),
    _T.COMMITTED: (),
    _T.FAILED: (),
    _T.CANCELLED: (),
}
