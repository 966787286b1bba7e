"""Getting one finished turn out of an agent, past the troubles that another try can mend."""

import time

from gitdag.agents.command import CommandAdapter
from gitdag.agents.protocol import Ended
from gitdag.agents.registry import adapter_for
from gitdag.model.definition import Settings
from gitdag.model.records import Cause, Reason
from gitdag.model.rules.attempt import SessionOpened, TurnEnded, must_stop
from gitdag.model.rules.budget import Granted
from gitdag.model.schedule import agent_name
from gitdag.model.turns import Failure, How
from gitdag.runner import prompts
from gitdag.runner.jobs.base import BaseJob
from gitdag.runner.state_client import TaskInput
from gitdag.runner.supervise import Stop
from gitdag.text import listing

_REASONS = {
    How.QUESTION: Reason.QUESTION,
    How.API_ERROR: Reason.AGENT_API_ERROR,
    How.USAGE_LIMIT: Reason.USAGE_LIMIT,
    How.BUDGET: Reason.BUDGET,
    How.UNAVAILABLE: Reason.AGENT_UNAVAILABLE,
}
_UNKNOWN_RESET = 15 * 60  # How long to wait out a usage limit that names no time.
_SOONEST_RESET = 2  # So that a reset time in the past cannot make a tight loop.


class Conversation:
    """With `command`, or else with the agent that `settings` name."""

    def __init__(self, job: BaseJob, settings: Settings, command: str | None = None) -> None:
        self._job, self._log, self._settings = job, job.log, settings
        agents = job.inputs.definition.agents
        self._agent = CommandAdapter(command) if command else adapter_for(settings.agent, agents)
        self._delays = list(settings.retry_after)

    @property
    def is_command(self) -> bool:
        return not self._agent.has_sessions

    def work(self, inputs: TaskInput, moved_to: str | None) -> None:
        """A turn of the task's own session. Raises `Stop` unless the turn finished."""
        job, log, task = self._job, self._log, self._log.task
        log.say(f"attempt {task.attempt}, round {task.round}: {agent_name(inputs.spec)}")
        ended = self._own_turn(inputs, moved_to)
        if ended.denied:
            log.notice(f"denied tool calls: {listing(ended.denied)}")
        # Having asked, a session still knows its prompt. A command starts afresh, and needs it.
        if ended.how is How.FINISHED or (ended.how is How.QUESTION and not self.is_command):
            log.note(TurnEnded(job.id, job.generation, log.redact(ended.message), ended.all_denied))
        if ended.how is not How.FINISHED:
            cause = self.cause_of(ended)
            if ended.how is How.CRASHED and self.is_command:
                log.keep(Failure(cause.detail, ended.output))
            raise Stop(cause)

    def consult(self, prompt: str, role: str) -> Ended:
        """A turn in a session of its own, which is not kept."""
        while self._goes_again(ended := self._take(prompt, role, None)):
            pass
        return ended

    def cause_of(self, ended: Ended, lead: str = "") -> Cause:
        """The hold or failure that an unfinished turn amounts to."""
        until = None
        if ended.how is How.USAGE_LIMIT:
            now = time.time()
            until = max(ended.resets_at or now + _UNKNOWN_RESET, now + _SOONEST_RESET)
        silence = "it gave no words" if ended.how is How.QUESTION else "it was interrupted"
        detail = self._log.redact(lead + (ended.message or silence))
        return Cause(_REASONS.get(ended.how, Reason.RUNNER_FAILED), detail, until)

    def _own_turn(self, inputs: TaskInput, moved_to: str | None) -> Ended:
        job, log = self._job, self._log
        while True:
            task = log.task
            told = log.in_full(task.next_prompt or "")
            session = None if self.is_command else task.session
            if session:
                prompt = prompts.continuation(task, told, moved_to)
            else:
                prompt = prompts.opening(inputs, task, told)
            ended = self._take(prompt, "task", session)
            if ended.how is How.SESSION_LOST and session:
                log.notice("its session could not be resumed, so a new one took up the saved work")
                log.emit(SessionOpened(job.id, job.generation, None))
            elif not self._goes_again(ended):
                return ended

    def _take(self, prompt: str, role: str, session: str | None) -> Ended:
        job = self._job
        if not self.is_command:
            self._await_share()
        return job.turns.take(self._agent, prompt, role, settings=self._settings, session=session)

    def _await_share(self) -> None:
        """While other sessions have all that is left of the budget, wait for their turns to end."""
        job, log = self._job, self._log
        while job.client.state().allowance is not None:
            log.emit(Granted(job.id, job.generation))
            if log.entry.job.granted_usd:
                return
            if job.client.state().allowance == 0:
                raise Stop(Cause(Reason.BUDGET))
            if must_stop(log.entry):
                raise Stop
            job.wait(job.host.snapshot_every)

    def _goes_again(self, ended: Ended) -> bool:
        if ended.how is How.BUDGET:  # It has used its share, and the workflow may have more.
            return self._has_spent_more()
        return self._waits_out(ended)

    def _has_spent_more(self) -> bool:
        before = self._job.client.state().spent_usd
        self._log.emit()
        return self._job.client.state().spent_usd != before

    def _waits_out(self, ended: Ended) -> bool:
        """Whether it was an API error that may have passed by the time this returns."""
        if ended.how is not How.API_ERROR or not ended.passing or not self._delays:
            return False
        seconds = self._delays.pop(0)
        self._log.say(f"the API failed; trying again in {seconds:g}s")
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if must_stop(self._log.entry):
                raise Stop
            self._job.wait(left)
        return True
