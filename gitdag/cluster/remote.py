"""The owner's side of one remote attempt: sending it off, answering it, and giving it up."""
# mypy: allow-untyped-calls

import tempfile
import threading
import time
import uuid
from collections import deque
from contextlib import ExitStack, suppress
from queue import Empty
from typing import Any

from distributed import Future

from gitdag.cluster import address, wire
from gitdag.cluster.channel import Channel
from gitdag.cluster.connection import Connection
from gitdag.cluster.worker_input import InputBuilder
from gitdag.cluster.worker_reports import Misreport, WorkerReports
from gitdag.errors import CdgError, Refusal
from gitdag.git import bundles
from gitdag.model import names
from gitdag.model.placement import CutOff, waits_for_worker
from gitdag.model.records import Cause, Reason
from gitdag.model.rules.attempt import is_still_with
from gitdag.runner import leases
from gitdag.runner.host import Host, seconds_set
from gitdag.runner.job_log import JobLog, cause_of
from gitdag.runner.state_client import JobState, StateClient, TaskInput
from gitdag.runner.supervise import Stop
from gitdag.store.store import Store
from gitdag.structs import replace
from gitdag.text import one_line
from gitdag.workspace.processes import reap

_LEASE, _SHORTEST_LEASE = 30, 2
_WAIT_FOR_WORKER = 10
_GLANCE = 1.0
# The Dask task. A pickled function would crash each worker that lacks git cdg; this only fails.
_SERVE = "from gitdag.cluster.worker import serve; serve(ticket)"


class RemoteAttempt:
    def __init__(
        self,
        store: Store,
        host: Host,
        connection: Connection,
        outfitter: InputBuilder,
        brief: TaskInput,
        link: StateClient,
    ) -> None:
        self._store, self._host, self._brief, self._link = store, host, brief, link
        self._connection, self._outfitter = connection, outfitter
        self._id, self._run = brief.task.id, brief.task.generation
        self._report = JobLog(host, brief, link)
        self._lease = max(
            _SHORTEST_LEASE, seconds_set(host.repo, "cdg.clusterLeaseSeconds", _LEASE)
        )
        self._key = f"cdg-{uuid.uuid4().hex}"
        # Filled on Dask's event loop.
        self._received: deque[wire.WireMessage] = deque()
        self._execution = ""
        self._hello: wire.Hello | None = None
        self._heard_at = time.monotonic()
        self._trouble: str | None = None
        self._left_dask = threading.Event()
        self._has_stopped = False  # The worker has said that the attempt's processes are gone.

    @property
    def _worker(self) -> str:
        return f"the worker {self._hello.worker}" if self._hello else "its worker"

    def __call__(self) -> None:
        self._host.logs.mkdir(parents=True, exist_ok=True)
        if self._run:  # Its last attempt may have run here, under a runner that died.
            reap(self._brief.token)
        try:
            with ExitStack() as held:
                self._send_off(held)
                if self._await_worker():
                    self._attend(held)
        except Exception as error:
            self._give_up(cause_of(error, Reason.WORKER_LOST))

    def _send_off(self, held: ExitStack) -> None:
        repo, connection, key = self._host.repo, self._connection, self._key
        client = connection.client()
        queues = (f"{key}-up", f"{key}-down")
        try:
            self._channel = Channel(client, queues, self._lease, self._hear, self._break)
        except OSError as error:
            self._break(error)
            self._require_contact()
        held.callback(self._channel.close)
        connection.on_departure[key] = self._note_departure
        held.callback(connection.on_departure.pop, key)
        ticket = wire.Ticket(
            key,
            wire.release(),
            self._store.read().workflow.owner.id,
            repo.object_format,
            bundles.shallow_commits(repo),
            self._brief.workflow,
            self._id,
            self._lease,
        )
        wanted = self._brief.spec.resources or None
        self._future: Future[Any] = client.submit(
            exec, _SERVE, {"ticket": wire.encode(ticket)}, key=key, resources=wanted, retries=0
        )
        held.callback(self._future.release)  # Which also calls it off.
        self._future.add_done_callback(self._note_end)

    # On Dask's threads

    def _hear(self, message: wire.WireMessage) -> None:
        self._execution = self._execution or message.execution
        if (
            message.execution != self._execution
        ):  # Only when a worker has left does Dask run a task again.
            self._note(f"{self._worker} is gone")
        if self._trouble:
            return
        if isinstance(message, wire.Hello):
            self._hello = message
        self._heard_at = time.monotonic()
        if isinstance(message, wire.Ping):
            with suppress(OSError):  # A lease that cannot be recorded is not renewed.
                if self._hello and not self._has_stopped:
                    leases.extend(self._store.files, self._id, self._lease)
                self._channel.send(message)
        else:
            self._received.append(message)
            self._link.inbox.put(None)

    def _break(self, error: BaseException) -> None:
        self._note(f"the scheduler at {self._connection.place} is gone")

    def _note_departure(self, worker: str) -> None:
        if self._hello and self._hello.worker == worker:
            self._note(f"{self._worker} is gone")

    def _note_end(self, future: "Future[Any]") -> None:
        self._left_dask.set()
        if future.status == "error":
            why = one_line(str(future.exception()), 300)
            self._note(f"a worker could not run it ({why}); each needs this release of git cdg")
        elif future.status == "cancelled":
            self._note(f"the scheduler at {self._connection.place} is gone, or dropped it")

    def _note(self, trouble: str) -> None:
        self._trouble = self._trouble or trouble
        self._link.inbox.put(None)

    # On the job's thread

    def _require_contact(self) -> None:
        if self._trouble and not self._received:
            raise Stop(Cause(Reason.WORKER_LOST, self._trouble))

    def _wait(self) -> None:
        with suppress(Empty):
            self._link.inbox.get(timeout=_GLANCE)

    def _is_wanted(self) -> bool:
        state, place = self._store.read(), self._connection.place
        if not self._store.owned or not waits_for_worker(state, self._id, self._run, place):
            return False
        # An amendment may ask for another worker, and a person may have opened the session.
        same = state.spec(self._id).resources == self._brief.spec.resources
        return same and self._id not in self._store.files.viewed()

    def _await_worker(self) -> bool:
        look_at = time.monotonic() + _GLANCE
        while self._is_wanted():
            if self._received:
                return True
            self._require_contact()
            if time.monotonic() >= look_at:
                self._require_fitting_worker()
                look_at = time.monotonic() + _GLANCE
            self._wait()
        return False

    def _require_fitting_worker(self) -> None:
        wanted, place = self._brief.spec.resources, self._connection.place
        try:
            unfit = self._connection.unfit_for(wanted, self._lease)
        except TimeoutError:
            raise Stop(Cause(Reason.WORKER_LOST, f"the scheduler at {place} is silent")) from None
        if unfit > seconds_set(self._host.repo, "cdg.clusterWaitSeconds", _WAIT_FOR_WORKER):
            needs = " ".join(f"{name}={amount:g}" for name, amount in wanted.items())
            lacks, flag = (f" with {needs}", f" --resources '{needs}'") if needs else ("", "")
            detail = f"{place} has no worker{lacks}; start one: dask worker {place}{flag}"
            if place == address.LOCAL:
                move = f"git cdg run {self._brief.workflow} --cluster {address.NONE}"
                detail = f"the local cluster has no worker{lacks}; run it without one: {move}"
            raise Stop(Cause(Reason.WORKER_LOST, detail))

    def _attend(self, held: ExitStack) -> None:
        hello = self._received.popleft()
        if not isinstance(hello, wire.Hello):
            raise self._failure(hello)
        self._connection.watch(hello.worker)
        self._bundle = held.enter_context(tempfile.TemporaryFile(dir=self._host.logs))  # noqa: SIM115
        welcome = self._outfitter.welcome(self._id, hello.has, self._bundle)
        intake = WorkerReports(self._host, self._link, welcome)
        held.callback(intake.close)
        leases.extend(self._store.files, self._id, self._lease)
        self._report.say(f"on the worker {hello.worker}")
        self._channel.send(replace(welcome, execution=hello.execution, number=hello.number))
        told: JobState | None = welcome.standing
        while True:
            request = self._received.popleft() if self._received else None
            if isinstance(request, wire.Bye):
                break
            if request:
                answer = replace(self._answer(intake, request), number=request.number)
            else:
                self._require_life()
                answer = wire.Answer()
            standing = intake.state()
            if request or standing != told:
                self._channel.send(replace(answer, execution=hello.execution, standing=standing))
                told = standing
            if not self._received:
                self._wait()
        intake.write_log(request.log)
        leases.end(self._store.files, self._id)
        self._left_dask.wait(_GLANCE)  # So that Dask knows of the free slot before the next comes.
        if request.trouble or is_still_with(intake.state().task, self._run):
            raise self._failure(request)

    def _answer(self, intake: WorkerReports, request: wire.WireMessage) -> wire.Answer:
        if not isinstance(request, wire.Upload):
            return wire.Answer(bundle=self._bundle.read(wire.PIECE))
        if wire.says_stopped(request):  # Before it shows, or `task view` waits out the lease.
            self._has_stopped = True
            leases.end(self._store.files, self._id)
        try:
            intake.take(request)
        except Misreport as problem:
            detail = f"its worker reported {problem}, and was cut off"
            raise Stop(Cause(Reason.WORKER_LOST, detail)) from None
        except Refusal as refusal:
            return wire.Answer(refusal=refusal.message)
        except (Stop, CdgError, OSError) as error:
            return wire.Answer(halt=cause_of(error, Reason.RUNNER_FAILED))
        return wire.Answer()

    def _require_life(self) -> None:
        if time.monotonic() > self._heard_at + self._lease:
            self._note(f"{self._worker} was silent for {self._lease:g}s")
        self._require_contact()

    def _failure(self, bye: wire.WireMessage) -> Stop:
        who = self._worker
        trouble = bye.trouble if isinstance(bye, wire.Bye) else None
        full = trouble is not None and trouble.reason is Reason.DISK_FULL
        detail = f"{who} gave up: {trouble.detail}" if trouble else f"{who} left it unfinished"
        return Stop(Cause(Reason.DISK_FULL if full else Reason.WORKER_LOST, detail))

    def _give_up(self, cause: Cause) -> None:
        cause = replace(cause, detail=self._report.redact(cause.detail))
        branch = names.live_branch(self._brief.workflow, self._id)
        with suppress(Refusal):  # It had come to its end already.
            live = self._host.repo.objects.ref(names.HEADS + branch)
            self._link.emit(CutOff(self._id, self._run, cause, live))
            self._report.say(f"stopped ({cause.reason}): {cause.detail}")
