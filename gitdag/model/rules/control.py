"""Pause, unpause, kill, recover, and replies to an agent."""

from collections.abc import Callable
from typing import Literal

from gitdag.model.draft import Draft, Event
from gitdag.model.graph import unmet
from gitdag.model.lifecycle import TaskState
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Phase, Reason, Reply, Task
from gitdag.model.records import Situation as S
from gitdag.model.rules.commands import applies, applies_now, refusal, require, require_submitted
from gitdag.model.schedule import budget_left
from gitdag.model.situations import FINISHING, ON_BRANCH, RUNNING, describe

Control = Literal["pause", "unpause", "kill", "recover"]


def _pause(draft: Draft, task: Task) -> None:
    if task.claim == "lost":  # There is no turn to finish.
        _order(draft, task, "pause")
    elif task.situation is S.WORKING:
        draft.move(task.id, S.DRAINING, "draining")
    elif task.situation in (S.WAITING, S.HELD):
        draft.move(task.id, S.PAUSED, "paused")


def _kill(draft: Draft, task: Task) -> None:
    if task.situation in RUNNING:
        _order(draft, task, "kill")
        return
    situation = S.PAUSED if task.lifecycle is TaskState.QUEUED else S.KILLED
    if task.situation is not situation:
        draft.move(task.id, situation, situation.value)


def _order(draft: Draft, task: Task, order: str) -> None:
    if task.order != order:
        draft.edit(task.id, order=order)
        draft.say(task.id, f"told to {order}")


def _unpause(draft: Draft, task: Task) -> None:
    draft.move(task.id, S.WORKING if task.situation is S.DRAINING else S.WAITING, "unpaused")


def _recover(draft: Draft, task: Task) -> None:
    cause = task.cause
    if task.claim == "lost" and task.situation in FINISHING:
        draft.edit(task.id, claim=None)
        draft.say(task.id, "recovered")
    elif task.claim == "lost":
        _order(draft, task, "restart")
    elif task.situation is S.FAILED and cause:
        brief = f"The last attempt failed ({cause.reason}): {cause.detail}"
        draft.new_attempt(task.id, "recovered in a new attempt", brief=task.brief_with(brief))
    elif task.situation is S.UNLANDABLE:
        draft.move(task.id, S.LANDING, "landing again", retry=True)
    elif task.situation is S.HOOK_FAILED:
        draft.move(task.id, S.HOOKS, "hooks run again", retry=True)
    elif cause:
        _lift(draft, task, cause.reason)
    else:
        _unpause(draft, task)


def _lift(draft: Draft, task: Task, reason: Reason) -> None:
    if _is_beyond_recover(draft, task):
        raise refusal(draft, task, f"is {describe(task)}, which 'recover' cannot lift")
    brief = task.brief
    if reason is Reason.QUESTION:
        brief = task.brief_with("Nobody answered your question. Go on with your best judgement.")
    decided = ON_BRANCH | {S.DROPPED}
    waived = [other for other in unmet(draft, task) if draft.task(other).situation in decided]
    waived = waived if task.cause and task.cause.upstream else []
    draft.move(task.id, S.WAITING, "recovered", brief=brief, waived=(*task.waived, *waived))


def _is_beyond_recover(draft: Draft, task: Task) -> bool:
    if task.situation is not S.HELD or not task.cause:
        return False
    if task.cause.upstream:
        return draft.task(task.cause.upstream).situation is S.UNLANDABLE
    return task.cause.reason is Reason.BUDGET and budget_left(draft) == 0


_CONTROLS: dict[Control, Callable[[Draft, Task], None]] = {
    "pause": _pause,
    "unpause": _unpause,
    "kill": _kill,
    "recover": _recover,
}


class ControlTask(Event, frozen=True):
    command: Control
    task: str

    def apply(self, draft: Draft) -> None:
        _CONTROLS[self.command](draft, require(draft, self.task, self.command))


class ControlWorkflow(Event, frozen=True):
    """The command for every task that it applies to."""

    command: Control

    def apply(self, draft: Draft) -> None:
        recovering = self.command == "recover"
        if not recovering:
            require_submitted(draft)
        update = draft.workflow.update
        if recovering and update and applies("recover", update):
            _recover(draft, update)
        if draft.workflow.phase is not Phase.SUBMITTED:
            return
        hold = draft.workflow.hold
        if recovering and hold and hold.reason is not Reason.BUDGET:
            draft.edit_workflow(hold=None)
            draft.say(WORKFLOW_ITSELF, f"recovered from {hold.reason}")
        for task in draft.in_order():
            skipped = recovering and _waits_on(draft, task)
            if applies_now(draft, self.command, task) and not skipped:
                _CONTROLS[self.command](draft, task)


def _waits_on(draft: Draft, task: Task) -> bool:
    """Whether a hold lifts with its cause, which is itself being tried again or cannot be."""
    cause = task.cause
    follows = cause is not None and cause.upstream and cause.reason is not Reason.UPSTREAM_HOLD
    return bool(follows) or _is_beyond_recover(draft, task)


class Replied(Event, frozen=True):
    """`task approve` or `task deny`, to a live session or a parked one."""

    task: str
    allow: bool
    always: bool = False
    message: str = ""
    request: str | None = None  # The request that the person saw, if that is known.
    seen: str | None = None  # The words that they were shown for it.

    def apply(self, draft: Draft) -> None:
        require_submitted(draft)
        task = draft.task(self.task)
        ask = task.ask
        if not ask:
            raise refusal(draft, task, f"is {describe(task)} and waits for no approval")
        if task.in_person:
            raise refusal(draft, task, "is open in 'task view', so answer it there")
        if (self.request and ask.id != self.request) or (
            self.seen and ask.summary not in self.seen
        ):
            raise refusal(draft, task, f"now waits for another approval ({ask.summary})")
        if self.always:
            allowed = dict.fromkeys((*draft.workflow.allowed, *ask.rules))
            draft.edit_workflow(allowed=tuple(allowed))
        words = "approved" if self.allow else "denied"
        reply = Reply(ask, self.allow, self.message)
        if task.situation in RUNNING:
            draft.edit(task.id, ask=None, reply=reply)
            draft.say(task.id, words)
        else:
            draft.move(task.id, S.WAITING, words, reply=reply)


class Answered(Event, frozen=True):
    task: str
    message: str

    def apply(self, draft: Draft) -> None:
        require_submitted(draft)
        task = draft.task(self.task)
        if not task.cause or task.cause.reason is not Reason.QUESTION:
            raise refusal(draft, task, f"is {describe(task)} and has asked no question")
        brief = f"You asked: {task.cause.detail}\nThe answer: {self.message}"
        told = {"brief": task.brief_with(brief), "guidance": (*task.guidance, brief)}
        draft.move(task.id, S.WAITING, "answered", **told)
