"""`task view`: a task's session in the agent's own interface, where its hooks keep the state."""

import os
import signal
import subprocess
import uuid
from contextlib import ExitStack, suppress

from gitdag.agents import sessions
from gitdag.agents.claude.hooks import interrupted
from gitdag.agents.processes import MARKER, reap
from gitdag.git.run import clean_env
from gitdag.model.errors import Refusal
from gitdag.model.records import State, Task
from gitdag.model.rules.attempt import SetAside
from gitdag.model.rules.commands import refusal
from gitdag.model.rules.control import ControlTask
from gitdag.model.rules.session import (
    TurnBroken,
    ViewOpened,
    awaits_its_person,
    has_own_agent_running,
    is_tracked_in_view,
)
from gitdag.model.schedule import agent_name
from gitdag.ops.desk import visiting
from gitdag.ops.follow import wait_until
from gitdag.ops.project import Change, Project, resolve_ids
from gitdag.ops.review import Stop
from gitdag.runner.launch import ensure_runner
from gitdag.runner.link import Brief
from gitdag.runner.ports import port_block
from gitdag.runner.workspace import Workspace
from gitdag.store import local
from gitdag.store.store import Store

_TRANSCRIPT_GLANCE = 0.5


def view(project: Project, wf: str | None, task_id: str, stop: Stop | None = None) -> int:
    with project.changing(wf) as change, ExitStack() as held:
        store = change.store
        change.wants_runner = True
        [task_id] = resolve_ids(store.read(), [task_id])
        _command(store.read(), task_id, str(uuid.uuid4()), fresh=True)  # Refuse before any stop.
        lock = local.take(store.files.view_lock(task_id))
        if lock is None:
            raise Refusal(f"Task {task_id} is open in another terminal.", "Close it there first.")
        held.callback(os.close, lock)
        state = _stop_its_agent(project, change, task_id, stop)
        task = state.task(task_id)
        tracked = is_tracked_in_view(state, task)
        workspace = held.enter_context(visiting(store, task_id, keep=tracked))
        name = agent_name(state.spec(task_id))
        fresh = not (task.session and sessions.has_session(name, task.session, os.environ))
        if fresh and not tracked:
            raise Refusal(
                f"Task {task_id} has no session on this machine.",
                f"Read its log instead: git cdg task logs -w {state.name} {task_id}",
            )
        session = task.session if task.session and not fresh else str(uuid.uuid4())
        if tracked:
            store.apply(ViewOpened(task_id, session))
        env = clean_env() | {
            "PWD": str(workspace.path),
            "CDG_WORKFLOW": state.name,
            "CDG_TASK": task_id,
            "CDG_ATTEMPT": str(task.attempt),
            "CDG_PORT": str(held.enter_context(port_block(workspace.path))),
            "CDG_ROLE": "view",
            "CDG_SESSION": session,
            "CDG_GIT_DIR": str(store.repo.common_dir),
            MARKER: f"{Brief.of(state, task).token}/view",
        }
        argv = _command(state, task_id, session, fresh)
        broken = TurnBroken(task_id, task.attempt, None, session)
        try:
            return _attend(store, argv, workspace, env, lock, broken)
        finally:
            reap(env[MARKER])
            _close(project, store, workspace, broken, name)


def _command(state: State, task_id: str, session: str, fresh: bool) -> list[str]:
    task, spec = state.task(task_id), state.spec(task_id)
    if not task.started:
        raise refusal(state, task, "has not started, so it has no session")
    agents, hooks = state.definition.agents, is_tracked_in_view(state, task)
    return sessions.view_command(
        agent_name(spec), agents, spec.settings, session, fresh=fresh, hooks=hooks
    )


def _stop_its_agent(project: Project, change: Change, task_id: str, stop: Stop | None) -> State:
    state: State = change.store.read()
    if stop and has_own_agent_running(state.task(task_id)):
        change.apply(ControlTask(stop, task_id))
        project.progress(f"Waiting for task {task_id} to stop.")
        state = wait_until(change.store, lambda now: not has_own_agent_running(now.task(task_id)))
    if has_own_agent_running(state.task(task_id)):
        raise Refusal(
            f"Task {task_id} is working, and a session has room for one driver.",
            "Add -k to kill it now, or -p to let its turn end.",
        )
    return state


def _attend(
    store: Store,
    argv: list[str],
    workspace: Workspace,
    env: dict[str, str],
    lock: int,
    broken: TurnBroken,
) -> int:
    """Wait for the session. An interrupt there fires no hook, so the transcript has to tell."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # They are the session's to act on.
    process = subprocess.Popen(argv, cwd=workspace.path, env=env, pass_fds=[lock])
    told_at = _transcript_size(broken.session)
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(_TRANSCRIPT_GLANCE)
        size = _transcript_size(broken.session)
        path = sessions.transcript_path("claude", broken.session, os.environ)
        if path and size != told_at and interrupted(path):
            _report(store, broken)
        told_at = size


def _transcript_size(session: str) -> int:
    path = sessions.transcript_path("claude", session, os.environ)
    return path.stat().st_size if path else 0


def _report(store: Store, broken: TurnBroken) -> None:
    with suppress(Refusal):
        store.apply(broken)
        ensure_runner(store)


def _close(
    project: Project, store: Store, workspace: Workspace, broken: TurnBroken, agent: str
) -> None:
    task: Task | None = store.read().find(broken.task)
    if task and awaits_its_person(task) and (agent != "manual" or task.ask):
        _report(store, broken)
    if task and task.workspace == str(workspace.path):
        return
    # The task does not keep this workspace, so what the person changed there needs a ref.
    if workspace.is_inhabited() and (found := workspace.unsaved()):
        store.apply(SetAside(broken.task, found.commit, "changes made in 'task view'"))
        workspace.mark_saved(store.repo.objects.tree_of(found.commit))
        project.warnings.append("Your changes are not part of the task. They are on a snapshot.")
