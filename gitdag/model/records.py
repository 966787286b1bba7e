"""What is stored about a workflow and its tasks. Every view derives from these records."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Annotated, Literal

from msgspec import Meta

from gitdag.errors import Refusal
from gitdag.model.definition import (
    AgentChoice,
    Definition,
    Record,
    Settings,
    Subtask,
    TaskSpec,
    on_rung,
)
from gitdag.model.lifecycle import TaskState
from gitdag.structs import replace

FORMAT = 2  # Of these records. `store/formats/` has the earlier ones.

Oid = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}([0-9a-f]{24})?\Z")]
SessionId = Annotated[str, Meta(pattern=r"\A[0-9A-Za-z][0-9A-Za-z_-]{0,127}\Z")]
Time = Annotated[float, Meta(ge=0, le=1e11)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Downstream = Literal["proceed", "hold", "cascade"]
Code = Literal["commit", "snapshot", "discard", "none"]
Order = Literal["kill", "pause", "restart"]
SideRef = Literal["failed", "blocked"]


class Situation(StrEnum):
    """The one stored state of a task. `situations.py` says how each is shown."""

    PLANNING = auto()
    WAITING = auto()
    HELD = auto()
    WORKING = auto()
    DRAINING = auto()
    PAUSED = auto()
    KILLED = auto()
    FAILED = auto()
    DONE = auto()
    LANDING = auto()
    UNLANDABLE = auto()
    HOOKS = auto()
    LANDED = auto()
    HOOK_FAILED = auto()
    DROPPED = auto()
    SHELVED = auto()


class Step(StrEnum):
    """Where an attempt is, or goes on."""

    WORK = auto()
    ENDING = auto()  # The agent's hook says that the turn is over; its output has yet to agree.
    COMMIT = auto()
    CHECK = auto()


class Phase(StrEnum):
    PLANNING = auto()
    SUBMITTED = auto()
    REVIEWED = auto()


class ReviewResult(StrEnum):
    ACCEPTED = auto()
    AUTO_ACCEPTED = "auto-accepted"
    CANCELLED = auto()
    DEFERRED = auto()
    UNREVIEWED = auto()

    @property
    def accepts(self) -> bool:
        return self in (ReviewResult.ACCEPTED, ReviewResult.AUTO_ACCEPTED)


class Reason(StrEnum):
    """Why a task is not `done`."""

    DEPENDENCY_BLOCKED = auto()
    QUEUED = auto()
    STALE_OWNER = auto()
    PAUSED = auto()
    KILLED = auto()
    AWAITING_REVIEW = auto()
    NO_OUTPUT = auto()
    HOOK_FAILED = auto()
    # Holds
    WORKSPACE_DIRTY = auto()
    MERGE_CONFLICT = auto()
    MERGE_CHECK_FAILED = auto()
    UPSTREAM_HOLD = auto()
    UPSTREAM_HOOK_FAILED = auto()
    QUESTION = auto()
    NEEDS_APPROVAL = auto()
    BACKGROUND_WORK = auto()
    AGENT_API_ERROR = auto()
    USAGE_LIMIT = auto()
    BUDGET = auto()
    AGENT_UNAVAILABLE = auto()
    COMMIT_REJECTED = auto()
    BRANCH_CONFLICT = auto()
    DISK_FULL = auto()
    WORKER_LOST = auto()
    DIRTY_EXIT = auto()
    BASE_MISSING = auto()
    BASE_RED = auto()
    SANDBOX_UNAVAILABLE = auto()
    MAX_FAILURES = auto()
    # Failures
    TIMEOUT = auto()
    REVIEW_EXHAUSTED = auto()
    RUNNER_FAILED = auto()
    SETUP_FAILED = auto()
    GAVE_UP = auto()


class Cause(Record, frozen=True):
    reason: Reason
    detail: str = ""
    until: Time | None = None  # When it lifts by itself.
    upstream: str | None = None  # The dependency whose state it follows.


class Ask(Record, frozen=True):
    """An approval that an agent waits for."""

    summary: str
    id: str | None = None  # None when only the agent's hook has told of it.
    digest: str | None = None
    rules: tuple[str, ...] = ()


class Reply(Record, frozen=True):
    """A person's answer to an `Ask`, until the agent has had it."""

    to: Ask
    allow: bool
    message: str = ""


class Review(Record, frozen=True):
    result: ReviewResult
    at: Time
    by: str | None = None
    message: str | None = None
    downstream: Downstream = "proceed"


class SnapshotRecord(Record, frozen=True):
    """Work that was set aside. Its place in its list, from 1, names its branch."""

    commit: Oid
    why: str


class Session(Record, frozen=True):
    id: SessionId
    cost_usd: Amount = 0.0  # The running total that it last reported.


class Attempt(Record, frozen=True):
    history: Annotated[tuple[TaskState, ...], Meta(min_length=1)] = (TaskState.QUEUED,)
    step: Step = Step.WORK
    round: int = 1
    first_round: int = 1  # Where `maxRounds` counts from.
    agent: str | None = None
    model: str | None = None
    ending: Reason | None = None  # Why the next attempt took its place.
    session: Session | None = None
    all_denied: bool = False  # Every tool call of its last turn was.
    cost_usd: Amount | None = None
    seconds: Amount = 0.0


class Chosen(Record, frozen=True):
    """By a person, with `recover`. It has no mode, as trust goes by the definition alone."""

    agent: str | None = None
    model: str | None = None

    @property
    def choice(self) -> AgentChoice:
        return AgentChoice(self.agent, self.model)


class JobStatus(Record, frozen=True):
    """What lasts only while a runner should be at work on an entry."""

    claim: Literal["live", "lost"] | None = None  # Whether a runner took it up, and still lives.
    order: Order | None = None  # Stop now, and then be this.
    retry: bool = False  # A person asked for the landing or the hooks again.
    granted_usd: Amount | None = None  # What its running turn may spend.
    # In the merge queue.
    to_check: bool = False  # Its `verify` is to run on the batch.
    to_resolve: bool = False  # It is set apart,
    conflicts: tuple[str, ...] = ()  # for these files,
    red_on: Oid | None = None  # or for being red on this tip.
    resolved: Oid | None = None  # What came of that, and lands in the result's place.
    hint: str | None = None  # From a person, for the conflict agent,
    chosen: Chosen | None = None  # and who that is to be.


class Result(Record, frozen=True):
    """The commit that is reviewed and landed."""

    commit: Oid
    zero_output: bool = False
    verified: Oid | None = None  # The tree that passed `verify`.
    risks: tuple[str, ...] = ()  # What in it a person should look at. See `risks.py`.
    remarks: str | None = None  # Of the agent that found `acceptance` met.
    subtasks: tuple[Subtask, ...] = ()  # They become tasks when it lands.


class CommitRange(Record, frozen=True):
    before: Oid
    after: Oid


class Verdict(Record, frozen=True):
    """What one check said of one tree."""

    key: str
    failure: str | None = None
    command: str = ""
    lines: str = ""  # The failing ones.
    red_runs: int = 0  # 0 if the check did not get to its end.


class Batch(Record, frozen=True):
    """Results that are merged in order, and being checked together."""

    onto: Oid
    commit: Oid
    entries: tuple[str, ...]
    since: Time


class RedBase(Record, frozen=True):
    """A check that a task finally failed on, and that is red on a tip without its work too."""

    check: str
    task: str
    tip: Oid
    failure: str


class CleanCheck(Record, frozen=True):
    commit: Oid
    status: Literal["pending", "passed", "failed", "killed"] = "pending"
    failure: str | None = None


class Entry(Record, frozen=True, kw_only=True):
    """What can enter the merge queue: a task, or an update."""

    title: str
    situation: Situation = Situation.WAITING
    cause: Cause | None = None
    generation: int = 0  # Goes up whenever a job loses it, so that late events are refused.
    job: JobStatus = JobStatus()
    workspace: str | None = None
    base: Oid | None = None
    result: Result | None = None
    # For each message that a hook refused, the agent's that it took; empty if there was none.
    reworded: dict[str, str] = {}

    @property
    def task_id(self) -> str | None:
        return None

    @property
    def commit(self) -> str | None:
        return self.result.commit if self.result else None


class BaseTip(Record, frozen=True):
    ref: str
    commit: Oid


class Update(Entry, frozen=True, kw_only=True):
    """Commits from outside the tasks: the base branch's, or a person's own.

    A replay goes the other way: its result is the integration branch, which lands on `onto`.
    """

    to: BaseTip | None = None  # The workflow's base, once this has landed.
    onto: Oid | None = None
    fork: Oid | None = None  # Where the changes that are replayed begin.
    pushed: Oid | None = None  # Where the pull request's branch is, if it comes from there.


class Task(Entry, frozen=True, kw_only=True):
    # From the definition, like the title, so that showing a task reads one small file.
    id: str
    position: int
    dependencies: tuple[str, ...] = ()  # With the tasks that those have made.
    branch_name: str | None = None

    is_added: bool = False  # By `task add` or `feedback`, so no file has it.
    may_be_empty: bool = False
    parent: str | None = None  # The task that made it,
    index: int = 0  # and its place among those that it made, from 1.
    children: tuple[str, ...] = ()
    is_group: bool = False  # Its `forEach` has found the items, and it only waits for their tasks.
    proposed: str | None = None  # What it has written to CDG_SUBTASKS.
    delivered: Literal["merged", "pushed"] | None = None  # Before its workflow was reopened.

    review: Review | None = None
    pending_review: Review | None = None  # An acceptance that waits for the commit and checks.
    left_from: Situation | None = None  # Where an unreviewed task stood.
    waived: tuple[str, ...] = ()  # Dependencies that a person said to go on without.
    disposition: str | None = None
    starts_anyway: bool = False  # A person said so, despite a red base or `maxFailures`.
    locks: tuple[str, ...] = ()  # Those that it has taken, and not let go.

    attempts: Annotated[tuple[Attempt, ...], Meta(min_length=1)] = (Attempt(),)
    rung: int = 0  # Its place in `fallback`, from 1.
    chosen: Chosen | None = None
    in_person: bool = False
    started_at: Time | None = None
    stopped_at: Time | None = None
    seconds_in: dict[str, Amount] = {}  # By `situations.time_goes_to`,
    counted_to: Time | None = None  # up to this moment.

    next_prompt: str | None = None
    guidance: tuple[str, ...] = ()  # What people have told it, for an agent that has no session.
    ask: Ask | None = None
    reply: Reply | None = None
    last_message: str | None = None
    output: str | None = None  # Of an agent that is a command, whose message is only its last line.
    reviewed: Oid | None = None  # The work that changes were last requested to.
    hand_edits: tuple[CommitRange, ...] = ()  # A person's, if it has `protect`.
    is_base_red: bool = False  # The check that it last failed is red on its base too.

    work: Oid | None = None  # The latest saved work, be it the result or not.
    side_ref: SideRef | None = None  # The branch that holds `work`.
    ignored: str | None = None  # New files that look like work, and that git kept out of it.
    made_ignored: tuple[str, ...] = ()  # The first few ignored paths of any kind that it made.
    resolutions: tuple[CommitRange, ...] = ()  # What the conflict agent changed, turn by turn.
    landed: CommitRange | None = None  # How it moved the integration branch.
    snapshots: tuple[SnapshotRecord, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def task_id(self) -> str:
        return self.id

    @property
    def attempt(self) -> int:
        return len(self.attempts)

    @property
    def current(self) -> Attempt:
        return self.attempts[-1]

    @property
    def lifecycle(self) -> TaskState:
        return self.current.history[-1]

    @property
    def step(self) -> Step:
        return self.current.step

    @property
    def round(self) -> int:
        return self.current.round

    @property
    def session(self) -> str | None:
        return self.current.session.id if self.current.session else None

    @property
    def report(self) -> str | None:
        return self.output or self.last_message

    @property
    def zero_output(self) -> bool:
        """Whether it has changed nothing, though it was meant to."""
        result = self.result
        return bool(result and result.zero_output and not (result.subtasks or self.may_be_empty))

    @property
    def place(self) -> tuple[int, int]:
        return self.position, self.index

    @property
    def started(self) -> bool:
        return self.base is not None

    @property
    def cost_usd(self) -> float | None:
        costs = [attempt.cost_usd for attempt in self.attempts if attempt.cost_usd is not None]
        return round(sum(costs), 6) if costs else None

    def with_attempt(self, current: Attempt) -> "Task":
        return replace(self, attempts=(*self.attempts[:-1], current))

    def at_step(self, step: Step) -> "Task":
        return self.with_attempt(replace(self.current, step=step))

    def prompt_with(self, more: str) -> str:
        """What the agent has not heard yet is kept."""
        unheard = self.next_prompt
        return more if not unheard or unheard in more else f"{unheard}\n\n{more}"


class Owner(Record, frozen=True):
    """The clone that may write a workflow's state."""

    id: str
    host: str
    path: str

    def __str__(self) -> str:
        return f"{self.host}:{self.path}"


class Compaction(Record, frozen=True):
    """A history that `dag compact` ended. It keeps no commit alive."""

    root: Oid  # The workflow's very first commit, by which clones know it.
    tip: Oid
    owner: str
    epoch: int
    serial: int


class FollowUp(Record, frozen=True):
    """The task for one round of feedback, and the review threads that wait for its answer."""

    task: str
    threads: tuple[str, ...] = ()


class RequestRecord(Record, frozen=True):
    """The pull request that `finish --pr` opened."""

    program: str
    url: str
    remote: str  # That has its branch.
    branch: str
    upstream: str  # The remote that has its base.
    base: str
    pushed: Oid  # Where its branch was last known to be, with nothing that we lack.
    body_digest: str = ""  # Of the description as we wrote it. A person's edit is left alone.
    state: Literal["open", "merged", "closed"] = "open"
    handled: tuple[str, ...] = ()  # The keys of the feedback that a task has been given.
    rounds: int = 0
    follow_up: FollowUp | None = None
    is_outdated: bool = False  # The workflow was cleared, so its branch has work that is given up.


class Workflow(Record, frozen=True):
    name: str
    owner: Owner
    submitted_at: Time
    phase: Phase = Phase.SUBMITTED
    format: int = FORMAT  # The one that its files are in.
    serial: int = 0  # Counts transitions.
    epoch: int = 0  # Counts take-overs.
    compactions: tuple[Compaction, ...] = ()
    source: str | None = None  # The workflow file, relative to the checkout if it is inside.
    queue: str = "default"
    checkout: str | None = None  # Where a shared-workspace workflow runs.
    cluster: str | None = None
    begun: bool = False
    upstream_seen_at: Time = 0.0  # Decisions ahead of it in the queue are applied up to this time.
    hold: Cause | None = None
    review: Review | None = None
    pending_review: Review | None = None  # An acceptance that waits for its tasks to land.
    base_ref: str | None = None
    base: Oid | None = None
    updated_to: Oid | None = None  # The last commit of the base that an update brought in.
    replays: tuple[CommitRange, ...] = ()  # What each replay copied. These keep no commit alive.
    integration: Oid | None = None
    result: Oid | None = None
    merged: Oid | None = None
    delivered: CommitRange | None = (
        None  # The last tip that was merged, and the commit that has it.
    )
    request: RequestRecord | None = None
    reopened: bool = False  # After it was accepted, so it has left its queue.
    update: Update | None = None
    batch: Batch | None = None
    verdicts: tuple[Verdict, ...] = ()  # The latest.
    flaky: tuple[str, ...] = ()  # Commands.
    red_bases: tuple[RedBase, ...] = ()
    clean_check: CleanCheck | None = None
    allowed: tuple[str, ...] = ()
    cost_usd: Amount = 0.0
    tally: dict[str, int] = {}  # How many tasks carry each mark of `situations.marks`.
    snapshots: tuple[SnapshotRecord, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def shared(self) -> bool:
        return self.checkout is not None

    @property
    def open_request(self) -> RequestRecord | None:
        return self.request if self.request and self.request.state == "open" else None

    def count(self, *marks: str) -> int:
        return sum(self.tally.get(mark, 0) for mark in marks)


class State:
    """A workflow at one moment. The mappings may load their records on demand."""

    def __init__(
        self,
        workflow: Workflow,
        definition: Definition,
        tasks: Mapping[str, Task],
        specs: Mapping[str, TaskSpec],
    ) -> None:
        self.workflow = workflow
        self.definition = definition
        self.tasks = tasks
        self.specs = specs

    @property
    def name(self) -> str:
        return self.workflow.name

    def find(self, task_id: str | None) -> Entry | None:
        """A task, or with None the update."""
        return self.workflow.update if task_id is None else self.tasks.get(task_id)

    def task(self, task_id: str) -> Task:
        if task := self.tasks.get(task_id):
            return task
        raise Refusal(
            f"{self.name} has no task '{task_id}'.",
            f"List its tasks with: git cdg dag status {self.name}",
        )

    def spec(self, task_id: str) -> TaskSpec:
        """With the agent that has the task now. `specs` has it as it was submitted."""
        spec, task = self.specs[task_id], self.tasks.get(task_id)
        if not task or not (task.rung or task.chosen):
            return spec
        settings = on_rung(spec.settings, task.rung)
        return replace(spec, settings=settings.using(task.chosen.choice if task.chosen else None))

    def settings(self, entry: Entry) -> Settings:
        return self.spec(entry.id).settings if isinstance(entry, Task) else self.definition.settings

    def in_order(self) -> list[Task]:
        return sorted(self.tasks.values(), key=lambda task: task.place)

    def entries(self) -> list[Entry]:
        return [*self.in_order(), *filter(None, [self.workflow.update])]
