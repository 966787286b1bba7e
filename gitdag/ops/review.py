"""Deciding about tasks and workflows."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from gitdag.git.merge import merge_trees, signed_commit
from gitdag.model import queue
from gitdag.model.advice import next_commands
from gitdag.model.decide import decide
from gitdag.model.draft import Event
from gitdag.model.errors import CdgError, Refusal
from gitdag.model.mending import mender
from gitdag.model.records import Code, Downstream, State, Step, Task
from gitdag.model.records import Situation as S
from gitdag.model.rules.attempt import Stopped
from gitdag.model.rules.control import ControlTask
from gitdag.model.rules.review import ClearTasks, ReviewTasks, choose_code, to_clear, to_revert
from gitdag.model.rules.workflow_review import ReviewWorkflow
from gitdag.model.situations import ACTIVE, RUNNING, SETTLED, describe
from gitdag.ops.desk import Desk, visiting
from gitdag.ops.follow import wait_until
from gitdag.ops.project import Change, Done, Project, resolve_ids
from gitdag.runner.redact import listing
from gitdag.store import catalog

Stop = Literal["kill", "pause"]


def review_tasks(
    project: Project,
    wf: str | None,
    decision: str,
    ids: Sequence[str],
    *,
    message: str | None = None,
    code: Code | None = None,
    downstream: Downstream | None = None,
    stop: Stop | None = None,
    commit: str | None = None,
) -> Done:
    with project.changing(wf) as change:
        store = change.store
        ids = resolve_ids(store.read(), ids)
        code_meant = choose_code(store.read(), decision, code)
        if decision == "clear":
            _clear(change, ids)
            return change.done()
        event = ReviewTasks(decision, ids, project.user, message, code, downstream)
        state = _stop_first(project, change, event, ids, stop)
        desk = Desk(store)
        for task in map(state.task, ids):
            if commit:
                _require_result(project, task, commit, edited=desk.save(state, task))
            _take_hand_edits(desk, state, task, decision, code_meant)
        change.apply(*desk.events, event)
        desk.recorded()
        if decision == "revise":
            for task_id in ids:
                _open_for_revision(change, task_id, reset=code_meant in ("snapshot", "discard"))
    return change.done()


def _take_hand_edits(desk: Desk, state: State, task: Task, decision: str, code: Code) -> None:
    # Work that is not at `done` gets its Seal from the runner, with the checks that follow it.
    commits = code == "commit" and decision in ("accept", "request-changes", "revise")
    if commits and task.situation is S.DONE:
        desk.seal(state, task)
    elif (decision, code) != ("revise", "none"):
        desk.save(state, task)


def _require_result(project: Project, task: Task, given: str, edited: str | None) -> None:
    result = task.commit if task.situation is S.DONE else task.work
    if edited or project.repo.resolve(given) != result:
        now = "has been edited in its workspace" if edited else f"is {(result or 'empty')[:12]}"
        raise Refusal(
            f"The result of task {task.id} is not {given}: it {now}.",
            "Look at it again with 'git cdg task diff', then accept what you saw.",
        )


def _open_for_revision(change: Change, task_id: str, reset: bool) -> None:
    with visiting(change.store, task_id, keep=True) as workspace:
        if reset and (base := change.store.read().task(task_id).base):
            workspace.reset(base)
        change.told.append((task_id, f"edit it in {workspace.path}, then accept it"))


def _stop_first(
    project: Project, change: Change, event: Event, ids: Sequence[str], stop: Stop | None
) -> State:
    """Stop the running tasks, but only if the decision would then be taken."""
    store = change.store
    state: State
    while True:
        with store.locked():
            state = store.read()
            running = [t for t in map(state.task, ids) if t.situation in RUNNING] if stop else []
            as_if = [Stopped(task.id, task.run, None, Step.WORK) for task in running]
            decide(state, [*as_if, event], time.time())
            if not stop or not running:
                return state
            # On the workflow, those that wait must not take the slots that come free.
            waiting = [t for t in map(state.task, ids) if t.situation is S.WAITING]
            told = list(change.told)
            change.apply(
                *(ControlTask(stop, task.id) for task in running),
                *(ControlTask("pause", task.id) for task in waiting),
            )
            change.told = told
        if stop == "pause":
            project.progress(
                f"Waiting for the turn of task {listing([t.id for t in running])} to end."
            )
        state = wait_until(
            store, lambda now: all(now.task(i).situation not in RUNNING for i in ids)
        )
        stop = None if not store.files.runner_alive() else stop


def _clear(change: Change, ids: tuple[str, ...]) -> None:
    store = change.store
    state = store.read()
    tasks = to_clear(state, ids)
    desk = Desk(store)
    for task in tasks:
        desk.save(state, task)
    reverted = _revert(change, state, to_revert(state, tasks))
    change.apply(*desk.events, ClearTasks(ids, state.workflow.integration, reverted))
    desk.recorded()


def _revert(change: Change, state: State, landings: list[tuple[str, str, str]]) -> str | None:
    """The integration tip with these landings undone, the latest first."""
    repo, tip = change.store.repo, state.workflow.integration
    if not tip or not landings:
        return tip
    latest_first = sorted(landings, key=lambda landing: repo.count(landing[2], tip or ""))
    for task_id, before, after in latest_first:
        merge = merge_trees(repo, tip, before, base=after)
        if merge.conflicts:
            raise Refusal(
                f"Task {task_id} cannot be reverted: others changed {listing(merge.conflicts)}.",
                "Clear those later tasks together with it, "
                f"or the whole workflow: git cdg dag review clear {state.name}",
            )
        message = f"Revert task {task_id}\n\nCdg-Task: {state.name}/{task_id}\n"
        tip = signed_commit(repo, merge.tree, [tip], message)
    return tip


def review_workflow(
    project: Project,
    wf: str | None,
    decision: str,
    *,
    message: str | None = None,
    code: Code | None = None,
    downstream: Downstream | None = None,
    stop: Stop | None = None,
) -> Done:
    with project.changing(wf) as change:
        store = change.store
        state: State = store.read()
        waiting = queue.behind(state.workflow, catalog.owned_workflows(project.repo))
        behind = tuple(workflow.name for workflow in waiting)
        event = ReviewWorkflow(decision, project.user, message, code, downstream, behind)
        state = _stop_first(project, change, event, list(state.tasks), stop)
        desk = Desk(store)
        for task in (*state.in_order(), *filter(None, [state.workflow.update])):
            if task.workspace and task.situation not in ACTIVE:
                _take_hand_edits(desk, state, task, decision, choose_code(state, decision, code))
        if decision == "accept":
            _require_mergeable(project, decide(state, desk.events, time.time()))
        state = change.apply(*desk.events, event)
        desk.recorded()
        if state.workflow.verdict:
            state = _await_acceptance(project, change)
    done = change.done()
    if behind and state.workflow.review:
        effect = {
            "proceed": "goes on",
            "hold": "is held",
            "cascade": f"is {state.workflow.review.result} too",
        }
        done.lines += [f"{name}: {effect[state.workflow.review.downstream]}" for name in behind]
    return done


def _require_mergeable(project: Project, state: State) -> None:
    """Refuse now what is sure to conflict later."""
    repo, tip = project.repo, state.workflow.integration
    for task in state.in_order():
        if not tip or state.workflow.shared or task.review or not task.work:
            continue
        merge = merge_trees(repo, tip, task.work)
        if not merge.conflicts:
            tip = repo.objects.commit_tree(merge.tree, [tip, task.work], "A trial merge\n")
        elif not mender(state, task.id):
            raise Refusal(
                f"Task {task.id} conflicts in {listing(merge.conflicts)}, "
                f"so {state.name} cannot be accepted as it is.",
                f"Accept it by itself and mend it (git cdg task review accept -w {state.name} "
                f"{task.id}), or cancel it.",
            )


def _await_acceptance(project: Project, change: Change) -> State:
    project.progress("Waiting for the results to land.")
    state = wait_until(change.store, lambda now: not now.workflow.verdict)
    if state.workflow.review:
        change.told = [told for told in change.told if told[0] != "workflow"]
        change.told.append(("workflow", "accepted"))
        return state
    stuck = [task for task in state.in_order() if task.started and task.situation not in SETTLED]
    commands = [f"git cdg dag recover {state.name}"]
    with suppress(IndexError):
        commands = next_commands(state, stuck[0]) or commands
    problems = "; ".join(f"task {task.id} is {describe(task)}" for task in stuck[:10])
    raise CdgError(
        f"{state.name} was not accepted: {problems or 'its runner is gone'}.",
        f"Results that could land have landed. Next: {commands[0]}",
    )
