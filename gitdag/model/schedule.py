"""What may start now, and what a runner has to do."""

from collections.abc import Collection
from enum import Enum, auto

from msgspec import Struct

from gitdag.model.definition import TaskSpec
from gitdag.model.graph import unmet
from gitdag.model.records import Phase, Reason, State, Task
from gitdag.model.records import Situation as S
from gitdag.model.situations import RUNNING, reason_mark


class JobKind(Enum):
    ATTEMPT = auto()
    SALVAGE = auto()  # End and save what a dead runner left running.
    LANDING = auto()
    HOOKS = auto()


class Agenda(Struct):
    jobs: list[tuple[JobKind, Task]]  # In the order to start them.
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
    hooks = workflow.count(S.HOOKS) if workflow.shared else 0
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


def limited_agent(state: State, task: Task) -> str:
    """The agent whose usage limit holds a task: for a landing, the conflict agent."""
    mender = state.definition.merge_conflict_agent if task.situation is S.UNLANDABLE else None
    return (mender and mender.agent) or agent_name(state.spec(task.id))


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


def may_start(state: State, task: Task, limited: Collection[str]) -> bool:
    """Whether a task could start, given a slot and a workspace."""
    workflow = state.workflow
    if task.situation is not S.WAITING or unmet(state, task):
        return False
    if workflow.phase is not Phase.SUBMITTED or not workflow.begun:
        return False
    if task.verdict:  # Only Seal and Check are left, and a person asked for them.
        return True
    if limited and agent_name(state.spec(task.id)) in limited:
        return False
    return not (workflow.hold or workflow.verdict)


def agenda(state: State, in_hand: Collection[str] = (), viewed: Collection[str] = ()) -> Agenda:
    """The jobs to add to those `in_hand`. A task that a person has open gets no second agent."""
    workflow = state.workflow
    if workflow.phase is Phase.PLANNING or not workflow.begun:
        return Agenda([], None)
    limits = usage_limits(state)
    jobs: list[tuple[JobKind, Task]] = []
    landings: list[Task] = []
    waiting: list[Task] = []
    updating = workflow.update is not None and workflow.update.situation is S.LANDING
    for task in (*state.tasks.values(), *filter(None, [workflow.update])):
        if task.situation is S.WAITING:
            waiting.append(task)
        elif task.situation is S.LANDED:
            continue
        elif task.claim == "lost":
            if task.order:
                jobs.append((JobKind.SALVAGE, task))
        elif task.situation in RUNNING:
            jobs.append((JobKind.ATTEMPT, task))
        elif task.situation is S.LANDING:
            landings.append(task)
        elif task.situation is S.HOOKS and not (task.retry and updating):
            jobs.append((JobKind.HOOKS, task))
    if landings and not any(task.id in in_hand for task in landings):
        jobs.append((JobKind.LANDING, min(landings, key=_acceptance_order)))
    slots = free_slots(state) - sum(task.id in in_hand for task in waiting)
    if slots > 0:
        ready = [t for t in waiting if t.id not in in_hand and may_start(state, t, limits)]
        # Tasks with a workspace go first, or they could starve behind those that lack one.
        ready.sort(key=lambda task: (task.workspace is None, not task.started, task.position))
        jobs += [(JobKind.ATTEMPT, task) for task in ready if task.id not in viewed][:slots]
    fresh = [(job, task) for job, task in jobs if task.id not in in_hand]
    return Agenda(fresh, min(limits.values(), default=None))


def _acceptance_order(task: Task) -> tuple[float, int]:
    return (task.review.at if task.review else 0.0, task.position)
