"""`decide`: the pure function behind every change of state."""

from collections.abc import Iterable

from gitdag.model.draft import Draft, Event
from gitdag.model.graph import upstream_cause
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Cause, Phase, Reason, Review, ReviewResult, State, Task
from gitdag.model.records import Situation as S
from gitdag.model.rules.decisions import conclude
from gitdag.model.schedule import budget_left
from gitdag.model.situations import ACTIVE, SETTLED

_HOLDS_DEPENDANTS = (S.UNLANDABLE, S.HOOK_FAILED, S.DROPPED)


def decide(state: State, events: Iterable[Event], now: float) -> Draft:
    """The state after these events and all that follows from them. Raises `Refusal`."""
    draft = Draft(state, now)
    for event in events:
        event.apply(draft)
    if draft.workflow.phase is Phase.SUBMITTED:
        _follow_dependencies(draft)
        _follow_budget(draft)
        _follow_tasks(draft)
    if draft.changed:
        draft.edit_workflow(serial=state.workflow.serial + 1)
    return draft


def _follow_dependencies(draft: Draft) -> None:
    """Put on and lift the holds that come from a dependency's trouble."""
    changed = [task for task in draft.tasks.changes.values() if task]
    earlier = filter(None, (draft.before.tasks.get(task.id) for task in changed))
    resubmitted = draft.before.workflow.phase is not Phase.SUBMITTED
    if resubmitted or any(task.situation in _HOLDS_DEPENDANTS for task in (*changed, *earlier)):
        changed = draft.in_order()
    for task in changed:
        if task.situation is S.WAITING or (task.cause and task.cause.upstream):
            cause = upstream_cause(draft, task)
            if cause and cause != task.cause:
                draft.move(task.id, S.HELD, f"held ({cause.reason})", cause=cause)
            elif task.cause and not cause:
                draft.move(task.id, S.WAITING, "hold lifted")


def _follow_budget(draft: Draft) -> None:
    workflow = draft.workflow
    spent = budget_left(draft) == 0 and workflow.count(S.WAITING)
    if spent and not workflow.hold:
        detail = f"${workflow.cost_usd:.2f} of ${draft.definition.budget_usd:.2f} is spent"
        draft.edit_workflow(hold=Cause(Reason.BUDGET, detail))
        draft.say(WORKFLOW_ITSELF, "held (budget)")
    elif not spent and workflow.hold and workflow.hold.reason is Reason.BUDGET:
        draft.edit_workflow(hold=None)
        draft.say(WORKFLOW_ITSELF, "hold lifted")


def _follow_tasks(draft: Draft) -> None:
    """Decide the workflow once its tasks allow it."""
    workflow = draft.workflow
    if workflow.verdict:
        tasks = [*draft.tasks.values(), *filter(None, [workflow.update])]
        if any(map(_on_its_way, tasks)):
            return
        if any(task.started and task.situation not in SETTLED for task in tasks):
            draft.edit_workflow(verdict=None)
            draft.say(WORKFLOW_ITSELF, "not accepted, as a result did not land")
        else:
            conclude(draft, workflow.verdict)
    elif draft.definition.dag_auto_accepted == "done" and lacks_only_its_decision(draft):
        conclude(draft, Review(ReviewResult.AUTO_ACCEPTED, draft.now))


def _on_its_way(task: Task) -> bool:
    return task.situation in ACTIVE or (task.situation is S.WAITING and task.verdict is not None)


def lacks_only_its_decision(state: State) -> bool:
    workflow = state.workflow
    return (
        workflow.phase is Phase.SUBMITTED
        and not workflow.hold
        and not workflow.count(*(set(S) - SETTLED))
    )


def commit_message(draft: Draft) -> str:
    """One clause for each task or the workflow; what does not fit the subject goes in the body."""
    told: dict[str, list[str]] = {}
    for task_id, words in draft.lines:
        told.setdefault(task_id, []).append(words)
    clauses = [
        f"{'workflow' if task_id == WORKFLOW_ITSELF else f'task {task_id}'}: {', '.join(words)}"
        for task_id, words in told.items()
    ] or ["workflow: updated"]
    shown, rest = clauses[:3], clauses[3:]
    subject = "; ".join(shown) + (f"; {len(rest)} more" if rest else "")
    return "\n\n".join(filter(None, [subject, "\n".join(rest), "[skip ci]"])) + "\n"
