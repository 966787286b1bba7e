"""What giving a result does to a task or a workflow, whoever gives it."""

from gitdag.model.draft import Draft
from gitdag.model.graph import can_be_held_back
from gitdag.model.hints import shows_on_hold
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Cause, Code, Phase, Reason, Review, ReviewResult
from gitdag.model.records import Situation as S
from gitdag.model.situations import UNDECIDED


def accept(draft: Draft, task_id: str, review: Review) -> None:
    """Accept a task that is at `done`."""
    task = draft.move(task_id, S.LANDING, review.result.value, review=review, verdict=None)
    if review.downstream == "hold":
        cause = Cause(Reason.UPSTREAM_HOLD, f"task {task_id} was accepted with --downstream hold")
        for other in draft.in_order():
            # A failed one waits for `recover` anyway, and its attempt cannot be reopened.
            open_ = can_be_held_back(other) and other.situation is not S.FAILED
            if open_ and task_id in other.dependencies:
                draft.move(other.id, S.HELD, "held (upstream_hold)", cause=cause)
    if draft.workflow.shared:  # The work is in the checkout already.
        arrive(draft, task_id, task.commit)


def arrive(draft: Draft, task_id: str, tip: str | None) -> None:
    """Record that a task's result is on the integration branch, whose tip is now `tip`."""
    landed_on = draft.workflow.integration
    draft.edit_workflow(integration=tip)
    if tip != landed_on:
        draft.edit_workflow(merged=None)
    if task_id == WORKFLOW_ITSELF:
        draft.say(task_id, "outside commits landed")
        draft.put(task_id, None)
        return
    situation = S.HOOKS if draft.spec(task_id).settings.completion_hooks else S.LANDED
    draft.move(task_id, situation, "landed", landed=tip, landed_on=landed_on, retry=False)


def put_work_away(draft: Draft, task_id: str, code: Code, why: str) -> None:
    """Do with a task's work what `--code` says."""
    task = draft.task(task_id)
    work = task.work if task.work != task.base else None
    if work and code == "snapshot":
        draft.snapshot(task_id, work, why)
    kept = work if code == "commit" else None
    draft.edit(task_id, work=kept, commit=kept, side=None, verified=None, zero_output=False)


def drop(draft: Draft, task_id: str, review: Review, code: Code) -> None:
    """Decide a task so that it does not land."""
    put_work_away(draft, task_id, code, review.result.value)
    left_from = draft.task(task_id).situation
    if left_from is S.WAITING and shows_on_hold(draft, draft.task(task_id)):
        left_from = S.HELD
    draft.move(task_id, S.DROPPED, review.result.value, review=review, left_from=left_from)


def conclude(draft: Draft, review: Review) -> None:
    """Give the workflow its result. Tasks that are still undecided never started."""
    draft.say(WORKFLOW_ITSELF, review.result.value)
    if draft.workflow.count(*UNDECIDED):
        unreviewed = Review(ReviewResult.UNREVIEWED, draft.now, review.by, downstream="hold")
        for task in draft.in_order():
            if task.situation in UNDECIDED:
                drop(draft, task.id, unreviewed, "snapshot")
    decided = Review(review.result, draft.now, review.by, review.message, review.downstream)
    draft.edit_workflow(phase=Phase.REVIEWED, review=decided, verdict=None, hold=None)
    # It has left its queue, so an update of its integration branch waits for no turn.
    draft.edit_workflow(begun=draft.workflow.integration is not None)
