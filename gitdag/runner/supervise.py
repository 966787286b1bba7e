"""Watching over one turn of an agent or command: orders, approvals, clocks and snapshots."""

import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty

from gitdag.agents.adapter import Adapter
from gitdag.agents.protocol import (
    AgentEvent,
    Ended,
    Lingering,
    Opened,
    Requested,
    Running,
    Turn,
    Withdrawn,
)
from gitdag.errors import CdgError
from gitdag.model.records import Ask, Cause, Entry, Reason
from gitdag.model.rules.attempt import Asked, SessionOpened, StaleEvent, is_still_with
from gitdag.runner.state_client import JobState, StateClient
from gitdag.text import span


class Stop(Exception):
    """The job stops here: for a cause, or else because it was told to."""

    def __init__(self, cause: Cause | None = None) -> None:
        self.cause = cause


class Supervisor:
    """`own` marks the task's own session; a reviewer or conflict agent has nobody to ask.

    `what` names the agent or command, should it time out.
    """

    def __init__(
        self,
        client: StateClient,
        entry: Entry,
        *,
        own: bool,
        what: str,
        seconds_left: float,
        redact: Callable[[str], str],
        snapshot: Callable[[], float],
    ) -> None:
        self._client, self._entry, self._own, self._what = client, entry, own, what
        self._seconds_left, self._redact, self._snapshot = seconds_left, redact, snapshot
        self._pending: dict[str, tuple[Requested, float]] = {}
        self._lingering: tuple[str, float] | None = None
        self.seconds = 0.0  # Waits for a person are left out.
        self.halt: Exception | None = None  # Why we ended the turn, if we did.

    def run(self, agent: Adapter, turn: Turn) -> Ended:
        running = agent.start(turn, self._hear)
        while True:
            pause = None
            if not self.halt:
                try:
                    pause = self._supervise(running, turn)
                except Exception as reason:  # Whatever went wrong, the agent must not run on.
                    self.halt = reason
                    running.interrupt()
            began, waiting, event = time.monotonic(), bool(self._pending), None
            with suppress(Empty):
                event = self._client.inbox.get(timeout=pause)
            self.seconds += 0 if waiting else time.monotonic() - began
            if isinstance(event, Ended):
                return event
            self._take_in(event)

    def _hear(self, event: AgentEvent) -> None:
        if not isinstance(event, Opened):
            self._client.inbox.put(event)
        elif self._own:
            with suppress(CdgError):  # The loop finds out why, and stops the agent.
                self._client.emit(
                    SessionOpened(self._entry.task_id, self._entry.generation, event.session)
                )

    def _take_in(self, event: AgentEvent | None) -> None:
        if isinstance(event, Requested):
            self._pending[event.id] = (event, time.monotonic())
        elif isinstance(event, Withdrawn):
            self._pending.pop(event.id, None)
        elif isinstance(event, Lingering):
            since = self._lingering[1] if self._lingering else time.monotonic()
            self._lingering = (event.work, since) if event.work else None

    def _supervise(self, running: Running, turn: Turn) -> float:
        """Act on the job's state and the clocks. Returns the seconds until one is due."""
        state = self._client.state()
        entry = require_entry(state, self._entry.generation)
        if entry.job.order:
            raise Stop
        running.allow(state.allowed)
        self._settle_approvals(running, state)
        settings, now = turn.settings, time.monotonic()
        due: list[tuple[float, Reason, str]] = []
        if self._pending:
            request, since = next(iter(self._pending.values()))
            due.append((since + settings.park_after - now, Reason.NEEDS_APPROVAL, request.summary))
        else:
            detail = f"{self._what} was still running at the `timeout` of {span(settings.timeout)}"
            due.append((self._seconds_left - self.seconds, Reason.TIMEOUT, detail))
        if self._lingering:
            work, since = self._lingering
            due.append((since + settings.park_after - now, Reason.BACKGROUND_WORK, work))
        left, reason, detail = min(due)
        if left <= 0:
            raise Stop(Cause(reason, self._redact(detail)))
        return min(left, self._snapshot())

    def _settle_approvals(self, running: Running, state: JobState) -> None:
        task = state.task if self._own else None
        reply = task.reply if task else None
        for request, _ in list(self._pending.values()):
            if not self._own:
                answer = (False, "Nobody can approve that here. Do without it.")
            elif reply and (request.id == reply.to.id or request.digest == reply.to.digest):
                answer, reply = (reply.allow, reply.message or "A person denied that."), None
            elif request.rules and set(request.rules) <= set(state.allowed):
                answer = (True, "")
            else:
                continue
            del self._pending[request.id]
            running.reply(request.id, *answer)
        if not task:
            return
        ask = next((self._ask(request) for request, _ in self._pending.values()), None)
        if ask != task.ask or reply != task.reply:
            self._client.emit(Asked(task.id, task.generation, ask))

    def _ask(self, request: Requested) -> Ask:
        # A rule with a secret in it would not match once blanked, so it is left out.
        rules = tuple(rule for rule in request.rules if self._redact(rule) == rule)
        return Ask(self._redact(request.summary), request.id, request.digest, rules)


def require_entry(state: JobState, generation: int) -> Entry:
    if state.entry and is_still_with(state.entry, generation):
        return state.entry
    raise StaleEvent("The task has moved on.")
