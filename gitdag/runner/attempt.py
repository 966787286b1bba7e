"""One stretch of an attempt: Start, Work, Seal and Check, until the task is done or stops."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from gitdag.agents.command import CommandAgent
from gitdag.agents.processes import reap
from gitdag.agents.protocol import Agent, Ended, How
from gitdag.agents.registry import agent_for, unavailable
from gitdag.git import queries
from gitdag.git.errors import GitError, HookRefused
from gitdag.model.definition import Settings
from gitdag.model.errors import CdgError
from gitdag.model.records import Cause, Reason, Situation, Step, Task
from gitdag.model.rules.attempt import (
    CannotStart,
    Claimed,
    Passed,
    Red,
    Sealed,
    SessionOpened,
    SetAside,
    Spoke,
    Started,
    Stopped,
    is_still_with,
    must_stop,
    resumes_at,
)
from gitdag.model.schedule import agent_name
from gitdag.runner import prompts
from gitdag.runner.job import Failure, Job, cause_of
from gitdag.runner.link import Brief, Link
from gitdag.runner.pool import Lease
from gitdag.runner.redact import listing
from gitdag.runner.site import Site
from gitdag.runner.turns import Halt

_REASONS = {
    How.QUESTION: Reason.QUESTION,
    How.API_ERROR: Reason.AGENT_API_ERROR,
    How.USAGE_LIMIT: Reason.USAGE_LIMIT,
    How.BUDGET: Reason.BUDGET,
    How.UNAVAILABLE: Reason.AGENT_UNAVAILABLE,
}
_UNKNOWN_RESET = 15 * 60  # How long to wait out a usage limit that names no time.
_SOONEST_RESET = 2  # So that a reset time in the past cannot make a tight loop.


class Attempt(Job):
    def __init__(self, site: Site, brief: Brief, link: Link, lease: Lease) -> None:
        super().__init__(site, brief, link)
        self.occupy(lease)
        self.base = brief.task.base or brief.tip
        self._seconds_used = brief.task.attempts[-1].seconds
        self._started = brief.task.situation is not Situation.WAITING
        self._moved = False
        self._step = resumes_at(brief.task)  # Where it would go on if it stopped now.
        self._checking = False

    def work(self) -> None:
        self._start()
        task = self.task
        while True:
            self._take_step(task)
            found = self.link.standing().task
            if not found or not is_still_with(found, self.run):
                return
            task = found
            self._step = resumes_at(task)
            if must_stop(task):
                raise Halt

    def _take_step(self, task: Task) -> None:
        if task.step is Step.CHECK and self._checking:
            self._check(task)
            return
        self.make_ready()
        if resumes_at(task) is Step.WORK:
            self._await_person() if task.in_person else self._work(task)
            self._step = Step.SEAL
            if must_stop(self.task):
                raise Halt
        self._seal()

    # Start

    def _start(self) -> None:
        task, workspace = self.brief.task, self.workspace
        if not self._started and self._step is Step.WORK and not self.spec.command:
            if problem := unavailable(self.settings.agent, self.brief.definition.agents):
                raise Halt(Cause(Reason.AGENT_UNAVAILABLE, problem))
        if not self._started:
            self._require_own_branch(task)
        at_home = (
            task.started and task.workspace == str(workspace.path) and workspace.is_inhabited()
        )
        if self.brief.checkout:
            self.base = task.base or workspace.peek("The checkout as a task found it").commit
        elif not at_home:
            self._move_in(task)
        if self._started:
            self.emit(Claimed(self.id, self.run, self.recorded_path))
        else:
            self.emit(Started(self.id, self.run, self.base, self.recorded_path))
        self._started = True

    def _move_in(self, task: Task) -> None:
        self._moved = True
        commit = task.work or self.base
        # Being sent back to a workspace that held it is how `recover` says to clear it.
        recovered = task.workspace == str(self.workspace.path)
        if recovered or self.workspace.stay.resetting or self._started or not self.site.is_owner:
            self.switch_to(commit, "stray changes in its workspace")
        elif found := self.workspace.enter(commit):
            self.workspace.disown()
            detail = (
                f"{self.workspace.path} holds stray changes: {listing(found.paths) or 'commits'}"
            )
            raise Halt(Cause(Reason.WORKSPACE_DIRTY, detail))

    def _require_own_branch(self, task: Task) -> None:
        branch = self.spec.branch_name
        if branch and not task.commit and not self.brief.checkout and self.site.is_owner:
            if other := queries.branch_in_the_way(self.repo, branch):
                detail = f"the branch {other} exists already; rename it, or amend `branchName`"
                raise Halt(Cause(Reason.BRANCH_CONFLICT, detail))

    # Work

    def _await_person(self) -> None:
        while (task := self.task).step is Step.WORK:
            if task.order:
                raise Halt
            self.wait(self.site.snapshot_every)

    def _work(self, task: Task) -> None:
        name = agent_name(self.spec)
        agent = CommandAgent(self.spec.command) if self.spec.command else self._agent(name)
        self.say(f"attempt {task.attempt}, round {task.round}: {name}")
        ended = self._persist(agent, "task", self.settings)
        self._moved = False
        if ended.denied:
            self.notice(f"denied tool calls: {listing(ended.denied)}")
        if ended.how in (How.FINISHED, How.QUESTION):
            self.note(Spoke(self.id, self.run, self.redact(ended.message), ended.all_denied))
        if ended.how is not How.FINISHED or self.kept_output():
            self.keep_output(ended.output if ended.how is How.CRASHED else "")
        self._require_finished(ended)

    def _agent(self, name: str) -> Agent:
        return agent_for(name, self.brief.definition.agents)

    def _prompt(self) -> tuple[str, str | None]:
        task = self.task
        if not task.session:
            return prompts.opening(self.brief, task, self.kept_output()), None
        moved_to = str(self.workspace.path) if self._moved else None
        return prompts.continuation(task, self.kept_output(), moved_to), task.session

    def _persist(self, agent: Agent, role: str, settings: Settings, prompt: str = "") -> Ended:
        """Take a turn, and again after what another try can get past."""
        delays = list(settings.retry_after)
        while True:
            if self.link.standing().allowance == 0 and not isinstance(agent, CommandAgent):
                raise Halt(Cause(Reason.BUDGET))
            text, session = (prompt, None) if prompt else self._prompt()
            ended = self.take_turn(agent, text, role, settings=settings, session=session)
            if ended.how is How.SESSION_LOST and session:
                self.notice("its session could not be resumed, so a new one took up the saved work")
                self.emit(SessionOpened(self.id, self.run, None))
            elif ended.how is How.API_ERROR and ended.passing and delays:
                self._back_off(delays.pop(0))
            elif ended.how is How.BUDGET and not prompt and self._has_spent_more():
                continue  # It has used its share, and the workflow may have more.
            else:
                return ended

    def _has_spent_more(self) -> bool:
        before = self.task.cost_usd
        self.emit()
        return self.task.cost_usd != before

    def _back_off(self, seconds: float) -> None:
        self.say(f"the API failed; trying again in {seconds:g}s")
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if must_stop(self.task):
                raise Halt
            self.wait(left)

    def _require_finished(self, ended: Ended) -> None:
        if ended.how is How.FINISHED:
            return
        until = None
        if ended.how is How.USAGE_LIMIT:
            now = time.time()
            until = max(ended.resets_at or now + _UNKNOWN_RESET, now + _SOONEST_RESET)
        detail = self.redact(ended.message) or "it was interrupted from outside"
        raise Halt(Cause(_REASONS.get(ended.how, Reason.RUNNER_FAILED), detail, until))

    # Seal

    def _seal(self) -> None:
        self._require_own_branch(self.task)
        try:
            with self._cutting_hooks_short():
                message = prompts.commit_message(self.brief)
                sealed = self.workspace.seal(self.base, message, self.spec.paths)
        except HookRefused as refusal:
            said = self.redact(refusal.message.strip().splitlines()[-1])
            self._report_red(Failure(f"a commit hook refused: {said}", refusal.message))
            return
        if sealed.outside:
            fate = "" if self.brief.checkout else ", which were set aside"
            self.notice(f"changes outside `paths`{fate}: {listing(sealed.outside)}")
        if sealed.set_aside:
            why = "changes outside `paths`" if sealed.outside else "commits that it left behind"
            self.note(SetAside(self.id, sealed.set_aside, why))
        empty = sealed.tree == self.repo.objects.tree_of(self.base)
        self.workspace.mark_saved(sealed.tree)
        self.emit(Sealed(self.id, self.run, sealed.commit, empty))
        self._checking = True

    @contextmanager
    def _cutting_hooks_short(self) -> Iterator[None]:
        """A commit hook that hangs answers to `kill` and `timeout`, as the agent does."""
        done, halts = threading.Event(), []
        deadline = time.monotonic() + self.settings.timeout

        def watch() -> None:
            while not done.wait(0.5):
                task = self.link.standing().task
                if task and task.order:
                    halts.append(Halt())
                elif time.monotonic() > deadline:
                    halts.append(Halt(Cause(Reason.TIMEOUT, "a commit hook outlasted `timeout`")))
                if halts:
                    reap(self.brief.token)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        except GitError as error:
            raise halts[0] if halts else error from None
        finally:
            done.set()
            reap(self.brief.token)

    # Check

    def _check(self, task: Task) -> None:
        assert task.commit
        failure = self.run_commands("verify", self.settings.verify)
        self.clear_leftovers(task.commit, "`verify`")
        if not failure and self.link.standing().judged:
            failure = self._judge(task.commit)
        self._checking = False
        if failure:
            self._report_red(failure, task.commit)
        else:
            self.emit(Passed(self.id, self.run, self.repo.objects.tree_of(task.commit)))

    def _judge(self, commit: str) -> Failure | None:
        settings = self.settings
        if settings.agent == "manual":
            settings = replace(settings, agent="claude")
        self.say(f"acceptance: {settings.agent}")
        prompt = prompts.judging(
            self.brief, queries.patch(self.repo, self.base, commit, prompts.MAX_DIFF + 1)
        )
        ended = self._persist(self._agent(settings.agent), "reviewer", settings, prompt)
        self.clear_leftovers(commit, "the reviewer")
        self._require_finished(
            replace(ended, how=How.FINISHED) if ended.how is How.QUESTION else ended
        )
        said = ended.message if settings.agent in ("claude", "codex") else ended.output
        verdict = prompts.verdict(said)
        if verdict:
            return None
        finding = "found `acceptance` unmet" if verdict is False else "gave no verdict"
        words = self.redact(prompts.without_verdict(said))
        return Failure(f"the reviewer {finding}: {words}", "")

    def _report_red(self, failure: Failure, work: str | None = None) -> None:
        self.keep_output(failure.output)
        self.emit(Red(self.id, self.run, failure.detail, work or self._save()))

    # Stop

    def take_snapshot(self) -> None:
        if self._checking or self.workspace.is_fresh:
            return
        saved = self.workspace.work_since(self.base, f"Task {self.id}, while it runs")
        if saved.tree != self._snapshot_tree:
            self.link.keep_live(saved.commit)
            self._snapshot_tree = saved.tree

    def _save(self) -> str:
        saved = self.workspace.work_since(self.base, f"Unfinished work of task {self.id}")
        self.workspace.mark_saved(saved.tree)
        return saved.commit

    def stop(self, error: Exception) -> None:
        cause = error.cause if isinstance(error, Halt) else cause_of(error, Reason.RUNNER_FAILED)
        if cause:
            cause = replace(cause, detail=self.redact(cause.detail))
            self.say(f"stopped ({cause.reason}): {cause.detail}")
        if not self._started:
            assert cause
            dirty = cause.reason is Reason.WORKSPACE_DIRTY
            self.emit(CannotStart(self.id, self.run, cause, self.recorded_path if dirty else None))
            return
        reap(self.brief.token)
        work = None
        with suppress(CdgError, OSError):  # Then the task keeps its workspace, with the work in it.
            work = self._saved_at_stop()
        self.emit(Stopped(self.id, self.run, work, self._step, cause))

    def _saved_at_stop(self) -> str | None:
        task = self.task
        if not self.workspace.is_inhabited():
            raise GitError("The workspace is gone.")
        if self.workspace.is_fresh and not task.in_person:  # Only `setup` has run.
            self._save()
            return task.work or self.base
        if not (self._checking and task.commit) or self.brief.checkout or task.in_person:
            return self._save()
        if found := self.workspace.leftovers(task.commit):
            self.emit(SetAside(self.id, found.commit, "left by an interrupted check"))
            self.workspace.reset(task.commit)
        return task.commit


class Salvage(Attempt):
    """Ends what a dead runner left running, and saves its work. Nothing is started."""

    def __init__(
        self, site: Site, brief: Brief, link: Link, lease: Lease, live: str | None
    ) -> None:
        super().__init__(site, brief, link, lease)
        self._live = live
        self._checking = brief.task.step is Step.CHECK

    def work(self) -> None:
        raise Halt

    def _saved_at_stop(self) -> str | None:
        task = self.brief.task
        if task.workspace == str(self.workspace.path) and self.workspace.is_inhabited():
            return super()._saved_at_stop()
        return None if self._checking else self._live
