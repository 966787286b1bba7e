"""One execution on a worker: fetch what an attempt needs, run it as at home, and say goodbye."""

import os
import shutil
import tempfile
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec

from gitdag.agents.registry import adapter_for
from gitdag.cluster import git_config, wire
from gitdag.cluster.cache import Cache, cache_for
from gitdag.cluster.guard import Guard
from gitdag.cluster.heartbeat import Heartbeat
from gitdag.cluster.remote_state import RemoteState
from gitdag.errors import CdgError, Refusal
from gitdag.git import bundles
from gitdag.model.records import Cause, Reason
from gitdag.model.rules.attempt import SetAside
from gitdag.model.schedule import agent_name
from gitdag.runner.host import Host
from gitdag.runner.job_log import cause_of
from gitdag.runner.jobs.attempt import AttemptJob
from gitdag.structs import replace
from gitdag.workspace.processes import reap

_IDLE_BEFORE_PACKING = 60.0

_guard = Guard()
_packing: dict[Path, threading.Timer] = {}


def serve(data: bytes) -> None:
    if (theirs := msgspec.msgpack.decode(data).get("release")) != wire.release():
        raise RuntimeError(f"it has git cdg {wire.release()}, and this clone has {theirs}")
    ticket = msgspec.msgpack.decode(data, type=wire.Ticket)
    line = Heartbeat(ticket)
    execution, trouble = Execution(ticket, line), None
    try:
        execution.run()
    except Refusal:
        pass  # The task has moved on, or the line is cut.
    except Exception as error:
        trouble = cause_of(error, Reason.WORKER_LOST)
    if line.why_cut:
        trouble = Cause(Reason.WORKER_LOST, line.why_cut)
    line.hang_up(wire.Bye(execution.last_of_log, trouble))


class Execution:
    def __init__(self, ticket: wire.Ticket, line: Heartbeat) -> None:
        self._ticket, self._line = ticket, line
        self.last_of_log = b""

    def run(self) -> None:
        cache = cache_for(self._ticket)
        welcome = self._fetch(cache)
        cache.adopt(welcome.habits)
        # Its own marker, so that ending this execution cannot hit the next on this machine.
        brief = replace(welcome.brief, job=f"{welcome.brief.job}/{self._line.execution}")
        with ExitStack() as held:
            held.callback(_pack_when_idle, cache)
            host = self._furnish(cache, welcome, self._guarded_folder(held, cache, brief.token))
            lease = host.lease(brief)
            if not lease:
                raise CdgError("No workspace is free.", f"Look in {cache.pool.root}.")
            held.enter_context(lease)
            if welcome.transcript and (session := brief.task.session):
                _take_transcript(agent_name(brief.spec), session, welcome.transcript, lease.path)
            link = RemoteState(self._line, cache, self._ticket, host, brief)
            try:
                cache.hand_in_unsent(self._ticket, partial(self._set_aside, link))
                AttemptJob(host, brief, link, lease)()
            except BaseException:
                reap(brief.token)
                raise
            finally:
                self.last_of_log = link.close()
            self._keep_work(cache)

    def _fetch(self, cache: Cache) -> wire.WorkerInput:
        with cache.stock(self._ticket) as commits:
            welcome = self._line.ask(wire.Hello(self._line.address, commits))
            assert isinstance(welcome, wire.WorkerInput)
            if piece := welcome.bundle:
                with tempfile.TemporaryFile(dir=cache.folder) as file:
                    while file.write(piece) == wire.PIECE:
                        answer = self._line.ask(wire.Fetch())
                        assert isinstance(answer, wire.Answer)
                        piece = answer.bundle
                    bundles.unpack(cache.repo, file)
            cache.keep_tip(self._ticket, welcome.brief.tip)
        return welcome

    def _guarded_folder(self, held: ExitStack, cache: Cache, token: str) -> Path:
        """A folder for the log and private files. It and the processes go, whatever happens."""
        folder = cache.folder / "stints" / self._line.execution
        lock, over = threading.Lock(), threading.Event()

        def renew(until: float) -> None:
            with lock:
                if not over.is_set():
                    _guard.watch(token, until, str(folder))

        def release() -> None:
            shutil.rmtree(folder, ignore_errors=True)
            with lock:
                over.set()
                _guard.release(token)

        held.callback(release)
        self._line.on_renewal = renew
        renew(self._line.until)
        folder.mkdir(parents=True, mode=0o700)
        return folder

    def _furnish(self, cache: Cache, welcome: wire.WorkerInput, folder: Path) -> Host:
        if welcome.feedback:
            (folder / f"{welcome.brief.task.id}.feedback").write_bytes(welcome.feedback)
        copy_from = None
        if welcome.copies is not None:
            git_config.lay_out(copy_from := folder / "copy", welcome.copies)
        return Host(cache.repo, cache.pool, folder, copy_from, False, welcome.snapshot_every)

    def _set_aside(self, link: RemoteState, whose: str, commit: str) -> None:
        why = f"left by task {whose} on a worker that had been cut off"
        link.emit(SetAside(self._ticket.task, commit, why))

    def _keep_work(self, cache: Cache) -> None:
        """A task that may come back need not be sent its own work again."""
        if task := self._line.state().task:
            work = None if task.review else task.work
            if not work or cache.repo.objects.is_commit(work):
                cache.keep_work(self._ticket, work)


def _take_transcript(agent: str, session: str, data: bytes, cwd: Path) -> None:
    """The owner's goes with the files. One from a lost attempt tells of work that they lack."""
    path = adapter_for(agent).find_transcript(session, os.environ)
    if path and path.read_bytes() != data:
        path.unlink()
    adapter_for(agent).import_transcript(session, data, cwd, os.environ)


def _pack_when_idle(cache: Cache) -> None:
    timer = threading.Timer(_IDLE_BEFORE_PACKING, cache.maintain)
    timer.daemon = True
    if earlier := _packing.get(cache.folder):
        earlier.cancel()
    _packing[cache.folder] = timer
    timer.start()
