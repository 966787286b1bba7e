"""What a runner reports while it takes a task through Start, Work, Seal and Check."""

from msgspec.structs import replace

from gitdag.errors import Refusal
from gitdag.model.draft import Draft, Event
from gitdag.model.lifecycle import TaskState
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Ask, Cause, Reason, Review, ReviewResult, State, Step, Task
from gitdag.model.records import Situation as S
from gitdag.model.rules.decisions import accept
from gitdag.model.schedule import free_slots, max_rounds, may_start, usage_limits
from gitdag.model.situations import ACTIVE, FAILURES, RUNNING, describe

_AFTER_ORDER = {"kill": S.KILLED, "pause": S.PAUSED, "restart": S.WAITING}


class StaleEvent(Refusal):
    """The event is about a run, round or session that is over."""


class JobEvent(Event, frozen=True):
    """From the job that has the task. `run` is the task's count when the job took it."""

    task: str
    run: int

    def held(self, draft: Draft, *situations: S) -> Task:
        task = draft.find(self.task)
        if not task or task.run != self.run or task.situation not in (situations or ACTIVE):
            raise StaleEvent(f"Task {self.task} has moved on, so a late report was not recorded.")
        return task


def is_still_with(task: Task | None, run: int) -> bool:
    """Whether the job that took a task at `run` still has it."""
    return task is not None and task.run == run and task.situation in ACTIVE


def is_under_way(task: Task) -> bool:
    """Whether the attempt is on record as running, as against waiting for its start."""
    return task.situation is not S.WAITING


def is_being_checked(task: Task) -> bool:
    return task.step is Step.CHECK


def is_persons_turn(task: Task) -> bool:
    return task.in_person and task.step is Step.WORK


def must_stop(task: Task) -> bool:
    """Whether an attempt ends here, between two steps."""
    return task.order is not None or task.situation is S.DRAINING


def resumes_at(task: Task) -> Step:
    return Step.WORK if task.step in (Step.WORK, Step.ENDING) else Step.SEAL


def needs_judging(state: State, task: Task) -> bool:
    """Whether an agent judges `acceptance`. It does not where a person has accepted."""
    return bool(state.spec(task.id).acceptance) and not task.verdict


class Started(JobEvent, frozen=True):
    base: str
    workspace: str | None

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, S.WAITING)
        if free_slots(draft) <= 0 or not may_start(draft, task, usage_limits(draft)):
            raise StaleEvent(f"Task {task.id} may not start now; it is {describe(task)}.")
        fresh = len(task.attempts[-1].history) == 1
        draft.move(
            task.id,
            S.WORKING,
            f"started attempt {task.attempt}" if fresh else "resumed",
            base=task.base or self.base,
            workspace=self.workspace,
            claim="live",
            in_person=draft.spec(task.id).is_manual,
            started_at=task.started_at or draft.now,
            stopped_at=None,
        )


class CannotStart(JobEvent, frozen=True):
    cause: Cause
    workspace: str | None = None

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, S.WAITING)
        failed = self.cause.reason in FAILURES
        if failed and task.lifecycle is TaskState.AWAITING_REVIEW:
            # Changes were requested. The lifecycle can only fail by way of `running`.
            draft.edit(task.id, situation=S.WORKING)
        side = _side(task, task.work, failed)
        _halt(draft, task.id, self.cause, workspace=self.workspace or task.workspace, side=side)


class Claimed(JobEvent, frozen=True):
    """A runner takes up work that a command or a hook made active."""

    workspace: str | None

    def apply(self, draft: Draft) -> None:
        task = self.held(draft)
        if (task.claim, task.workspace) != ("live", self.workspace):
            draft.edit(task.id, claim="live", workspace=self.workspace)
            draft.say(task.id, "taken up by the runner")


class SessionOpened(JobEvent, frozen=True):
    session: str | None  # None: the old one is gone.

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        if task.session != self.session:
            draft.edit(task.id, session=self.session, session_cost_usd=0.0)
            draft.say(task.id, "session opened" if self.session else "session lost")


class Spent(JobEvent, frozen=True):
    """Time and money. A session reports its running total, of which only the rise counts."""

    seconds: float = 0.0
    session_cost_usd: float | None = None
    other_cost_usd: float | None = None  # A reviewing or mending agent's.

    def apply(self, draft: Draft) -> None:
        task = self.held(draft)
        cost, total = self.other_cost_usd, self.session_cost_usd
        if total:
            # A lower total means that a crash lost the session's own count, which began again.
            rise = total - task.session_cost_usd if total >= task.session_cost_usd else total
            cost = (cost or 0.0) + rise
        attempt = task.attempts[-1]
        attempt = replace(attempt, seconds=round(attempt.seconds + self.seconds, 3))
        if cost is not None:
            attempt = replace(attempt, cost_usd=round((attempt.cost_usd or 0.0) + cost, 9))
            draft.edit_workflow(cost_usd=round(draft.workflow.cost_usd + cost, 9))
        attempts = (*task.attempts[:-1], attempt)
        total = total or task.session_cost_usd
        draft.edit(task.id, attempts=attempts, session_cost_usd=total, granted_usd=None)


class TurnEnded(JobEvent, frozen=True):
    """The agent finished a turn, so it has had its brief."""

    message: str
    all_denied: bool = False

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        said = self.message or task.last_message
        draft.edit(
            task.id, last_message=said, all_denied=self.all_denied, brief=None, reply=None, ask=None
        )


class Asked(JobEvent, frozen=True):
    """The approval that the agent now waits for, or None when it goes on."""

    ask: Ask | None

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        draft.edit(task.id, ask=self.ask, reply=None)
        draft.say(task.id, "waits for an approval" if self.ask else "goes on")


class ResultCommitted(JobEvent, frozen=True):
    commit: str
    zero_output: bool

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        task = draft.edit(
            task.id,
            step=Step.CHECK,
            work=self.commit,
            commit=self.commit,
            side=None,
            ask=None,
            verified=None,
            zero_output=self.zero_output,
        )
        draft.say(task.id, f"sealed {self.commit[:7]}")
        if not draft.spec(task.id).settings.verify and not needs_judging(draft, task):
            _finish(draft, task)


class CheckPassed(JobEvent, frozen=True):
    tree: str

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        draft.say(task.id, "checks passed")
        _finish(draft, draft.edit(task.id, verified=self.tree))


class CheckFailed(JobEvent, frozen=True):
    """A check or a commit hook said no. `work` is what the workspace holds."""

    detail: str
    work: str

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        spec = draft.spec(task.id)
        draft.edit(task.id, step=Step.WORK, brief=self.detail)
        draft.say(task.id, f"round {task.round} is red")
        if task.verdict or task.round - task.first_round + 1 >= max_rounds(spec):
            cause = Cause(Reason.REVIEW_EXHAUSTED, self.detail)
            Stopped(task.id, task.run, self.work, Step.WORK, cause).apply(draft)
            return
        draft.edit(task.id, round=task.round + 1)
        if task.in_person and not spec.is_manual:
            # Nobody can hand feedback to a session that a person has open.
            draft.edit(task.id, order=task.order or "pause")


class Stopped(JobEvent, frozen=True):
    """The attempt's processes are gone and its work is saved."""

    work: str | None  # None: it could not be saved, so the workspace is kept.
    step: Step
    cause: Cause | None = None

    def apply(self, draft: Draft) -> None:
        task = self.held(draft, *RUNNING)
        work = self.work or task.work
        failed = self.cause is not None and self.cause.reason in FAILURES
        draft.edit(task.id, work=work, side=_side(task, work, failed), step=self.step)
        cause = self.cause
        parks = cause is not None and cause.reason is Reason.NEEDS_APPROVAL
        answered = parks and not task.ask
        # A hold that lifts by itself must not undo a person's pause or kill.
        overruled = cause is not None and cause.until is not None and must_stop(task)
        if cause and not answered and not overruled:
            kept = task.workspace if self.work is None or not failed else None
            _halt(draft, task.id, cause, ask=task.ask if parks else None, workspace=kept)
        elif task.order:
            situation = _AFTER_ORDER[task.order]
            draft.move(task.id, situation, "saved" if situation is S.WAITING else situation.value)
        elif task.situation is S.DRAINING:
            draft.move(task.id, S.PAUSED, "paused")
        else:
            words = "answered just as it parked" if answered else "unpaused just as it stopped"
            draft.move(task.id, S.WAITING, words)


class LimitsEnded(Event, frozen=True):
    """Resume the tasks whose usage limit has been reset."""

    def apply(self, draft: Draft) -> None:
        for task in (*draft.in_order(), *filter(None, [draft.workflow.update])):
            if task.cause and task.cause.until is not None and task.cause.until <= draft.now:
                if task.situation is S.UNLANDABLE:
                    draft.move(task.id, S.LANDING, "usage limit reset", retry=True)
                else:
                    draft.move(task.id, S.WAITING, "usage limit reset")


class RunnerLost(Event, frozen=True):
    """No runner has what the state says one has. Only `recover` resumes these."""

    def apply(self, draft: Draft) -> None:
        if draft.workflow.count(*ACTIVE):
            for task in (*draft.in_order(), *filter(None, [draft.workflow.update])):
                if task.claim == "live":
                    draft.edit(task.id, claim="lost", run=task.run + 1, ask=None)
                    draft.say(task.id, "its runner is gone")


class SetAside(Event, frozen=True):
    """Work that belongs to no result gets a snapshot. This is never refused."""

    task: str
    commit: str
    why: str

    def apply(self, draft: Draft) -> None:
        draft.snapshot(
            self.task if self.task in draft.tasks else WORKFLOW_ITSELF, self.commit, self.why
        )


class Noticed(Event, frozen=True):
    task: str
    text: str

    def apply(self, draft: Draft) -> None:
        draft.notice(self.task if self.task in draft.tasks else WORKFLOW_ITSELF, self.text)


def _side(task: Task, work: str | None, failed: bool) -> str | None:
    if work in (None, task.base):
        return None
    return "failed" if failed else "blocked"


def _halt(draft: Draft, task_id: str, cause: Cause, **changes: object) -> None:
    situation = S.FAILED if cause.reason in FAILURES else S.HELD
    draft.move(task_id, situation, f"{situation} ({cause.reason})", cause=cause, **changes)


def _finish(draft: Draft, task: Task) -> None:
    """All is green: the task is `done`, and accepted if its policy says so."""
    if must_stop(task):
        return
    draft.move(task.id, S.DONE, "done", step=Step.WORK, brief=None)
    review = task.verdict or _auto_acceptance(draft, task)
    if review:
        accept(draft, task.id, review)
        if draft.task(task.id).situation in ACTIVE:
            draft.edit(task.id, claim="live")


def _auto_acceptance(draft: Draft, task: Task) -> Review | None:
    own = draft.spec(task.id).auto_accepted
    policy = own or ("none" if task.in_person else draft.definition.task_auto_accepted)
    empty = task.zero_output and not draft.workflow.shared
    if policy == "none" or empty or task.all_denied:
        return None
    return Review(ReviewResult.AUTO_ACCEPTED, draft.now)
