"""Replies to an agent, and the end of a person's turn."""

from collections.abc import Sequence

from gitdag.model.records import Ask
from gitdag.model.rules.control import Answered, Replied
from gitdag.model.rules.session import DeclaredDone
from gitdag.ops.change import changing
from gitdag.ops.project import Done, Project, resolve_ids


def reply(
    project: Project,
    wf: str | None,
    ids: Sequence[str],
    allow: bool,
    always: bool = False,
    message: str = "",
    seen: str | None = None,
) -> Done:
    """`seen` is the task's `waiting` text that the person answered, if they were shown one."""
    with changing(project, wf) as change:
        state = change.store.read()
        asks = {task_id: state.task(task_id).ask for task_id in resolve_ids(state, ids)}
        change.apply(
            *(
                Replied(task_id, allow, always, message, ask.id if ask else None, seen)
                for task_id, ask in asks.items()
            )
        )
    if always:
        change.told += [(task_id, _scope_of(ask)) for task_id, ask in asks.items() if ask]
    return change.done()


def _scope_of(ask: Ask) -> str:
    """An agent's own rule can be much wider than the call that the person saw."""
    if not ask.rules:
        return "but only this once, as no rule can be kept for it"
    return f"and from now on this workflow allows {', '.join(ask.rules)}"


def answer(project: Project, wf: str | None, ids: Sequence[str], message: str) -> Done:
    with changing(project, wf) as change:
        change.apply(*(Answered(i, message) for i in resolve_ids(change.store.read(), ids)))
    return change.done()


def declare_done(project: Project, wf: str | None, ids: Sequence[str]) -> Done:
    with changing(project, wf) as change:
        change.apply(*map(DeclaredDone, resolve_ids(change.store.read(), ids)))
    return change.done("Its turn had already ended.")
