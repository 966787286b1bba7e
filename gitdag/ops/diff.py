"""What a task or a workflow changed."""

import math

from gitdag.errors import Refusal
from gitdag.model import refs
from gitdag.model.records import State, Task
from gitdag.model.rules.commands import refusal
from gitdag.ops.base import own_start
from gitdag.ops.hand_edits import own_workspace
from gitdag.ops.project import Project
from gitdag.store import catalog
from gitdag.store.store import Store


def diff_range(project: Project, wf: str | None, task_id: str | None) -> tuple[str, str]:
    store = project.store(wf)
    state = store.read()
    if task_id is not None:
        task = state.task(project.resolve_ids(state, [task_id])[0])
        if not task.base:
            raise refusal(state, task, "has not started, so it has changed nothing")
        return task.base, _latest_work(store, state, task) or task.base
    workflow = state.workflow
    if not workflow.base or not workflow.integration:
        raise Refusal(
            f"{state.name} has not begun, so it has changed nothing.",
            f"See what it waits for: git cdg dag status {state.name}",
        )
    if workflow.shared:  # Each task's work is the whole checkout, so the last one has it all.
        tasks = sorted(state.in_order(), key=lambda task: task.stopped_at or math.inf, reverse=True)
        works = filter(None, (_latest_work(store, state, task) for task in tasks))
        return workflow.base, next(works, workflow.base)
    return own_start(store.repo, state), workflow.integration


def resolutions(project: Project, wf: str | None, task_id: str | None) -> list[tuple[str, str]]:
    """What the conflict agent changed after the task was accepted, turn by turn."""
    if task_id is None:
        return []
    state = project.store(wf).read()
    task = state.task(project.resolve_ids(state, [task_id])[0])
    return [(change.before, change.after) for change in task.resolutions]


def _latest_work(store: Store, state: State, task: Task) -> str | None:
    """An undecided task shows its workspace as it is now, which is what accepting would take."""
    if store.owned and not task.review and (workspace := own_workspace(store, state, task)):
        return workspace.snapshot("For a diff").commit
    if refs.has_live_snapshot(task):
        if live := catalog.live_snapshot(store.repo, state.name, task.id):
            return live
    return refs.latest_work(task)
