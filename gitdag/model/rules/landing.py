"""Landing, completion hooks, and commits that come from outside the tasks."""

from gitdag.errors import Refusal
from gitdag.model.decide import lacks_only_its_decision
from gitdag.model.draft import Draft, Event
from gitdag.model.lifecycle import TaskState
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import (
    Attempt,
    Cause,
    Phase,
    Reason,
    Review,
    ReviewResult,
    State,
    Task,
    Workflow,
)
from gitdag.model.records import Situation as S
from gitdag.model.rules.attempt import JobEvent, StaleEvent
from gitdag.model.rules.decisions import arrive, conclude
from gitdag.model.situations import describe


class Landed(JobEvent, frozen=True):
    onto: str
    tip: str

    def apply(self, draft: Draft) -> None:
        self.held(draft, S.LANDING)
        if draft.workflow.integration != self.onto:
            raise StaleEvent("The integration branch moved during the landing.")
        arrive(draft, self.task, self.tip)


def is_next_to_land(state: State, task: Task) -> bool:
    """Whether a task is accepted, with no other result ahead of it or being landed."""
    return task.situation is S.LANDING and state.workflow.count(S.LANDING) == 1


class LandedAtOnce(Landed, frozen=True):
    """In the transition that accepts it, so no runner has seen it wait for its turn."""

    def apply(self, draft: Draft) -> None:
        if not is_next_to_land(draft, self.held(draft, S.LANDING)):
            raise StaleEvent("Another result is to land first.")
        super().apply(draft)


class CannotLand(JobEvent, frozen=True):
    cause: Cause

    def apply(self, draft: Draft) -> None:
        self.held(draft, S.LANDING)
        draft.move(self.task, S.UNLANDABLE, f"cannot land ({self.cause.reason})", cause=self.cause)


class HooksRan(JobEvent, frozen=True):
    failure: str | None

    def apply(self, draft: Draft) -> None:
        self.held(draft, S.HOOKS)
        if self.failure is None:
            draft.move(self.task, S.LANDED, "hooks passed")
        else:
            cause = Cause(Reason.HOOK_FAILED, self.failure)
            draft.move(self.task, S.HOOK_FAILED, "a hook failed", cause=cause)


class LeftOver(Event, frozen=True):
    """Checks or hooks left files behind, which `commit` holds."""

    task: str
    commit: str
    detail: str

    def apply(self, draft: Draft) -> None:
        draft.snapshot(WORKFLOW_ITSELF, self.commit, f"left by the checks of task {self.task}")
        draft.notice(WORKFLOW_ITSELF, f"dirty exit: {self.detail}")
        hold = draft.workflow.hold
        if draft.workflow.phase is Phase.SUBMITTED and not (
            hold and hold.reason is Reason.DIRTY_EXIT
        ):
            draft.edit_workflow(hold=Cause(Reason.DIRTY_EXIT, self.detail))
            draft.say(WORKFLOW_ITSELF, "held (dirty_exit)")


def takes_updates(workflow: Workflow) -> bool:
    """Whether there is an integration branch that outside commits may land on."""
    accepted = workflow.review is not None and workflow.review.result.accepts
    open_ = workflow.phase is Phase.SUBMITTED or accepted
    return open_ and workflow.integration is not None and not workflow.shared


class UpdateArrived(Event, frozen=True):
    """Commits of the base branch, or a person's own, are to land."""

    commit: str
    title: str

    def apply(self, draft: Draft) -> None:
        workflow = draft.workflow
        if not takes_updates(workflow):
            raise Refusal(
                f"{draft.name} has no integration branch to update.",
                "Only a workflow of isolated branches that has begun, and is open or accepted, "
                f"has one. See: git cdg dag status {draft.name}",
            )
        if workflow.update:
            raise Refusal(
                f"An earlier update of {draft.name} is {describe(workflow.update)}.",
                f"Let it land (git cdg dag recover {draft.name}), "
                f"or give it up: git cdg dag update --abort {draft.name}",
            )
        update = Task(
            WORKFLOW_ITSELF,
            self.title,
            position=-1,
            situation=S.LANDING,
            attempts=(Attempt((TaskState.COMMITTED,)),),
            run=workflow.serial,
            base=workflow.base,
            work=self.commit,
            commit=self.commit,
        )
        draft.put(WORKFLOW_ITSELF, update)
        draft.say(WORKFLOW_ITSELF, f"outside commits up to {self.commit[:7]} are to land")


class UpdateDropped(Event, frozen=True):
    def apply(self, draft: Draft) -> None:
        if not draft.workflow.update:
            raise Refusal(
                f"No update of {draft.name} waits to land.",
                f"See: git cdg dag status {draft.name}",
            )
        drop_update(draft)


def drop_update(draft: Draft) -> None:
    update = draft.workflow.update
    if update and update.work:
        draft.snapshot(WORKFLOW_ITSELF, update.work, "an update that did not land")
        draft.put(WORKFLOW_ITSELF, None)
        draft.say(WORKFLOW_ITSELF, "update given up")


def may_be_merged(workflow: Workflow) -> bool:
    """Whether it has landed something that is not yet known to be on the base branch."""
    landed = workflow.integration != workflow.base
    return takes_updates(workflow) and landed and workflow.merged is None


class Merged(Event, frozen=True):
    """The base branch, at `commit`, has all that the integration branch had at `integration`."""

    integration: str
    commit: str
    by: str | None = None

    def apply(self, draft: Draft) -> None:
        if may_be_merged(draft.workflow) and draft.workflow.integration == self.integration:
            draft.edit_workflow(merged=self.commit)
            draft.say(WORKFLOW_ITSELF, f"merged at {self.commit[:7]}")
            if lacks_only_its_decision(draft):
                conclude(draft, Review(ReviewResult.ACCEPTED, draft.now, self.by))
