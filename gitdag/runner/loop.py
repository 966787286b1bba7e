"""The runner: starts a job for all that can move, sleeps until woken, and exits when at rest."""

import errno
import os
import select
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitdag.errors import CdgError
from gitdag.model import names
from gitdag.model.conflict_agent import mender
from gitdag.model.records import Phase, State, Task
from gitdag.model.rules.attempt import LimitsEnded
from gitdag.model.schedule import Agenda, JobKind, agenda, allowance
from gitdag.model.situations import ACTIVE
from gitdag.runner import leases
from gitdag.runner.executor import Executor
from gitdag.runner.express import ExpressLink
from gitdag.runner.host import Host
from gitdag.runner.job_log import JobLog
from gitdag.runner.jobs.attempt import RecoverJob
from gitdag.runner.jobs.hooks import HooksJob
from gitdag.runner.jobs.land import LandJob
from gitdag.runner.observers import Observer
from gitdag.runner.start import advance_queue
from gitdag.runner.state_client import JobInput, LocalState
from gitdag.store import catalog, local
from gitdag.store.store import Store

_NOTES_EVERY = 5.0
_LEAVING = 0.2
_POOL_RETRY = 1.0  # Another workflow's runner does not wake this one when it frees a workspace.
_CLOCK_CHECK = 60.0  # Timers stand still while a laptop sleeps.


class WakeupPipe:
    """A pipe that anyone who changes the state writes to."""

    def __init__(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkfifo(path)
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def wait(self, seconds: float | None) -> None:
        select.select([self._pipe], [], [], seconds)
        with suppress(BlockingIOError):
            os.read(self._pipe, 1 << 16)


class Runner:
    def __init__(
        self, store: Store, lock: int, host: Host, executor: Executor, observers: list[Observer]
    ) -> None:
        self._store, self._lock, self._host = store, lock, host
        self._executor, self._observers = executor, observers
        self._bell = WakeupPipe(store.files.bell)
        self._jobs: dict[str, LocalState] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._turn_to_land = threading.Lock()
        self._given_up: dict[str, Task | None] = {}  # Tasks whose trouble could not be recorded.
        self._told_of_fence: set[str] = set()
        self._seen: State = store.read()
        self._notes_at = time.monotonic() + _NOTES_EVERY

    def run(self) -> None:
        while True:
            busy = dict(self._jobs)  # Before the state is read, so that it has their last word.
            before, state = self._seen, self._observe()
            self._tell(busy, before, state)
            self._let_leave(busy, before, state)
            plan = self._plan(state, busy)
            if plan.wake_at is not None and plan.wake_at <= time.time():
                self._store.apply(LimitsEnded())
                continue
            fenced = self._fenced(state, plan)
            jobs = [(job, task) for job, task in plan.jobs if task.id not in fenced]
            cramped = not all(self._start(state, job, task) for job, task in jobs)
            waits = [_POOL_RETRY] if cramped and self._others_run() else []
            waits += fenced.values()
            if plan.wake_at is not None:
                waits.append(min(_CLOCK_CHECK, max(0.0, plan.wake_at - time.time())))
            if busy or self._jobs or waits or (jobs and not cramped):
                self._bell.wait(min([*waits, *self._write_notes()], default=None))
            elif self._come_to_rest(state, plan):
                self._executor.close()
                return

    def _observe(self) -> State:
        before, self._seen = self._seen, self._store.read()
        if before is not self._seen:
            for observer in self._observers:
                with _logged():
                    observer.changed(before, self._seen)
        return self._seen

    def _tell(self, busy: dict[str, LocalState], before: State, state: State) -> None:
        """Wake the jobs whose standing may have changed. An unchanged record is the same object."""
        everyone = not self._store.owned or _common(before) != _common(state)
        for task_id, link in busy.items():
            if everyone or before.find(task_id) is not state.find(task_id):
                link.inbox.put(None)

    def _let_leave(self, busy: dict[str, LocalState], before: State, state: State) -> None:
        """A job that has given up its workspace ends in a moment. A new one can take seconds."""
        for task_id in busy:
            was, now = before.find(task_id), state.find(task_id)
            thread = self._threads.get(task_id)
            if thread and was and was.workspace and not (now and now.workspace):
                thread.join(_LEAVING)

    def _plan(self, state: State, busy: dict[str, LocalState]) -> Agenda:
        if not self._store.owned:
            return Agenda([], None)
        stuck = {key for key, task in self._given_up.items() if state.find(key) == task}
        return agenda(state, busy.keys() | stuck, self._store.files.viewed())

    def _fenced(self, state: State, plan: Agenda) -> dict[str, float]:
        """The attempts that wait for a lost worker's agent to be gone, and for how many seconds."""
        fenced = {}
        for job, task in plan.jobs:
            if job is JobKind.ATTEMPT and (left := leases.remaining(self._store.files, task.id)):
                fenced[task.id] = left
                if task.id not in self._told_of_fence:
                    report = JobLog(
                        self._host, JobInput.of(state, task), LocalState(self._store, task.id)
                    )
                    report.say(f"waiting {left:.0f}s for the lease of its last worker to run out")
        self._told_of_fence = set(fenced)
        return fenced

    def _write_notes(self) -> list[float]:
        """Write the notes if they are due. Returns how long any others can wait."""
        if self._store.unnoted and time.monotonic() >= self._notes_at:
            self._store.write_notes()
            self._notes_at = time.monotonic() + _NOTES_EVERY
        return [max(0.0, self._notes_at - time.monotonic())] if self._store.unnoted else []

    def _others_run(self) -> bool:
        """Whether another workflow's tasks may yet free a workspace."""
        repo, name = self._store.repo, self._store.name
        return any(
            other.name != name
            and (other.count(*ACTIVE) or other.name < name)  # Two that wait: one has to leave.
            and local.WorkflowFiles(repo, other.name).runner_alive()
            for other in catalog.owned_workflows(repo)
        )

    def _start(self, state: State, job: JobKind, task: Task) -> bool:
        link = ExpressLink(self._store, task.id, self._turn_to_land)
        work = self._prepare(state, job, JobInput.of(state, task), link)
        if work:
            self._jobs[task.id] = link
            thread = threading.Thread(target=self._carry_out, args=(task.id, work), daemon=True)
            self._threads[task.id] = thread
            thread.start()
        return work is not None

    def _prepare(
        self, state: State, job: JobKind, brief: JobInput, link: LocalState
    ) -> Callable[[], None] | None:
        host, task = self._host, brief.task
        if job is JobKind.LANDING:
            return LandJob(host, brief, link, mender(state, task.id))
        if job is JobKind.HOOKS:
            return HooksJob(host, brief, link)
        if job is JobKind.SALVAGE:
            live = host.repo.objects.ref(names.HEADS + names.live_branch(state.name, task.id))
            lease = host.lease(brief)
            return RecoverJob(host, brief, link, lease, live) if lease else None
        return self._executor.reserve(brief, link)

    def _carry_out(self, task_id: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            log_error(error)
            with _logged():  # It shows as stale once this runner has gone.
                self._given_up[task_id] = self._store.read().find(task_id)
        finally:
            del self._threads[task_id], self._jobs[task_id]
            self._store.files.wake_runner()

    def _come_to_rest(self, idle: State, plan: Agenda) -> bool:
        """Let go of the lock, unless something new has come up."""
        store = self._store
        if store.owned:
            store.write_notes()
            if idle.workflow.phase is not Phase.SUBMITTED:
                with _logged():
                    advance_queue(store.repo)
            for observer in self._observers:
                with _logged():
                    observer.at_rest()
        # Writers commit under this lock and only then look for a runner, so no wake-up is lost.
        with store.locked():
            if self._plan(store.read(), {}) != plan:
                return False
            os.close(self._lock)
        return True


def _common(state: State) -> object:
    """What of a workflow bears on all its jobs."""
    flow = state.workflow
    return flow.allowed, allowance(state), flow.phase, flow.hold, flow.cluster, flow.epoch


@contextmanager
def _logged() -> Iterator[None]:
    """What goes wrong beside the run goes to the runner's log, and the run goes on."""
    try:
        yield
    except Exception as error:
        log_error(error)


def log_error(error: Exception) -> None:
    """Only a fault of our own gets a traceback."""
    with suppress(OSError):  # The log's disk may be full.
        if isinstance(error, CdgError):
            print(*filter(None, [error.message, error.hint]), file=sys.stderr)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            print(f"{error}. Free some space, then run: git cdg dag recover", file=sys.stderr)
        else:
            traceback.print_exception(error)
