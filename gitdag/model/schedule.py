"""What may start now, and what a runner has to do."""

from collections.abc import Collection
from enum import Enum, auto

from msgspec import Struct

from gitdag.model.definition import TaskSpec
from gitdag.model.graph import unmet
from gitdag.model.records import Entry, Phase, Reason, State, Task
from gitdag.model.records import Situation as S
from gitdag.model.situations import FINISHING, RUNNING, reason_mark


class JobKind(Enum):
    ATTEMPT = auto()
    RECOVER = auto()  # End and save what a dead runner left running.
    LANDING = auto()
    HOOKS = auto()


LANDING_JOB = "+land"  # No task can have this id.


class Job(Struct, frozen=True):
    """Work for one thread of the runner. A job that is about one task alone has that task's id."""

    kind: JobKind
    id: str
    entries: tuple[Entry, ...]  # Those that it serves.

    @property
    def task_ids(self) -> list[str | None]:
        return [entry.task_id for entry in self.entries]


class Agenda(Struct):
    jobs: list[Job]  # In the order to start them.
    wake_at: float | None  # When a usage limit ends.

    def __bool__(self) -> bool:
        return bool(self.jobs) or self.wake_at is not None


def agent_name(spec: TaskSpec) -> str:
    return "command" if spec.command else spec.settings.agent


def max_rounds(spec: TaskSpec) -> int:
    return 1 if spec.command else spec.settings.max_rounds


def free_slots(state: State) -> int:
    workflow = state.workflow
    # In a shared checkout a hook's changes could not be told from the next task's.
    hooks = workflow.count(*FINISHING) if workflow.shared else 0
    return state.definition.max_concurrency - workflow.count(*RUNNING) - hooks


def budget_left(state: State) -> float | None:
    budget = state.definition.budget_usd
    return None if budget is None else max(0.0, round(budget - state.workflow.cost_usd, 9))


def allowance(state: State) -> float | None:
    """One session's share of the budget, so that sessions side by side do not each spend it all."""
    left = budget_left(state)
    if left is None:
        return None
    sharers = min(state.definition.max_concurrency, state.workflow.count(S.WAITING, *RUNNING))
    return left / max(1, sharers)


def own_agent(state: State, entry: Entry) -> str:
    return (
        agent_name(state.spec(entry.id))
        if isinstance(entry, Task)
        else state.definition.settings.agent
    )


def limited_agent(state: State, entry: Entry) -> str:
    """The agent whose usage limit holds an entry: for a landing, the conflict agent."""
    chosen = state.definition.merge_conflict_agent if entry.situation is S.UNLANDABLE else None
    return (chosen and chosen.agent) or own_agent(state, entry)


def usage_limits(state: State) -> dict[str, float]:
    """The agents that are at a usage limit, and until when."""
    if not state.workflow.count(reason_mark(Reason.USAGE_LIMIT)):
        return {}
    limits: dict[str, float] = {}
    for task in (*state.tasks.values(), *filter(None, [state.workflow.update])):
        if task.cause and task.cause.until is not None:
            agent = limited_agent(state, task)
            limits[agent] = min(task.cause.until, limits.get(agent, task.cause.until))
    return limits


def limit_met(state: State, agent: str, now: float) -> float | None:
    """Until when an agent is at a usage limit that one of these tasks met itself."""
    for task in state.tasks.values():
        until = task.cause.until if task.cause else None
        # One that never started was only told of it, so two workflows cannot hold each other.
        if task.started and until and until > now and limited_agent(state, task) == agent:
            return until
    return None


def may_start(state: State, task: Task, limited: Collection[str]) -> bool:
    """Whether a task could start, given a slot and a workspace."""
    workflow = state.workflow
    if task.situation is not S.WAITING or unmet(state, task):
        return False
    if workflow.phase is not Phase.SUBMITTED or not workflow.begun:
        return False
    if task.pending_review:  # Only the commit and the checks are left, and a person asked for them.
        return True
    if limited and agent_name(state.spec(task.id)) in limited:
        return False
    return not (workflow.hold or workflow.pending_review)


def agenda(state: State, in_hand: Collection[Job] = (), viewed: Collection[str] = ()) -> Agenda:
    """The jobs to add to those `in_hand`. A task that a person has open gets no second agent."""
    workflow = state.workflow
    if workflow.phase is Phase.PLANNING or not workflow.begun:
        return Agenda([], None)
    served = {task_id for job in in_hand for task_id in job.task_ids}
    limits = usage_limits(state)
    jobs: list[Job] = []
    waiting: list[Task] = []
    updating = workflow.update is not None and workflow.update.situation is S.LANDING
    for task in state.tasks.values():
        if task.situation is S.WAITING:
            waiting.append(task)
        elif task.situation is S.LANDED or task.id in served:
            continue
        elif task.job.claim == "lost":
            if task.job.order:
                jobs.append(_job(JobKind.RECOVER, task))
        elif task.situation in RUNNING:
            jobs.append(_job(JobKind.ATTEMPT, task))
        elif task.situation is S.HOOKS and not (task.job.retry and updating):
            jobs.append(_job(JobKind.HOOKS, task))
    queue = merge_queue(state)
    if queue and queue[0].task_id not in served and all(j.id != LANDING_JOB for j in in_hand):
        jobs.append(Job(JobKind.LANDING, LANDING_JOB, (queue[0],)))
    slots = free_slots(state) - sum(task.id in served for task in waiting)
    if slots > 0 and not (queue and _is_about_to_land(state, queue[0])):
        ready = [t for t in waiting if t.id not in served and may_start(state, t, limits)]
        # Tasks with a workspace go first, or they could starve behind those that lack one.
        ready.sort(key=lambda task: (task.workspace is None, not task.started, task.position))
        jobs += [_job(JobKind.ATTEMPT, task) for task in ready if task.id not in viewed][:slots]
    return Agenda(jobs, min(limits.values(), default=None))


def _is_about_to_land(state: State, entry: Entry) -> bool:
    """A fast-forward takes a moment, and a task that waits for it cannot conflict with it."""
    return entry.base == state.workflow.integration and not entry.workspace


def merge_queue(state: State) -> list[Entry]:
    """What waits to land, in order: the update, then results as they were accepted."""
    if not state.workflow.count(S.LANDING):
        return []
    tasks = [task for task in state.tasks.values() if task.situation is S.LANDING]
    tasks.sort(key=lambda task: (task.review.at if task.review else 0.0, task.position))
    entries = (*filter(None, [state.workflow.update]), *tasks)
    return [e for e in entries if e.situation is S.LANDING and e.job.claim != "lost"]


def _job(kind: JobKind, task: Task) -> Job:
    return Job(kind, task.id, (task,))
