"""A person's decisions about tasks."""

from collections.abc import Sequence
from typing import Literal

from gitdag.errors import Refusal
from gitdag.model.draft import Draft, Event
from gitdag.model.graph import can_be_held_back, descendants
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Code, Downstream, Phase, Review, ReviewResult, State, Step, Task
from gitdag.model.records import Situation as S
from gitdag.model.rules.attempt import SetAside
from gitdag.model.rules.commands import refusal, require
from gitdag.model.rules.decisions import accept, drop, put_work_away
from gitdag.model.situations import ACTIVE, LOST, ON_BRANCH, RUNNING, UNDECIDED, describe

# The values of `--code` and `--downstream`, with the default first.
CODES: dict[str, tuple[Code, ...]] = {
    "accept": ("commit",),
    "cancel": ("snapshot", "commit", "discard"),
    "defer": ("snapshot", "commit", "discard"),
    "request-changes": ("commit", "none"),
    "rework": ("snapshot", "discard"),
    "revise": ("none", "commit", "snapshot", "discard"),
    "clear": ("snapshot",),
}
DOWNSTREAMS: dict[str, tuple[Downstream, ...]] = {
    "accept": ("proceed", "hold"),
    "cancel": ("proceed", "hold", "cascade"),
    "defer": ("cascade", "proceed", "hold"),
}
RESULTS = {
    "accept": ReviewResult.ACCEPTED,
    "cancel": ReviewResult.CANCELLED,
    "defer": ReviewResult.DEFERRED,
}


def choose_code(state: State, decision: str, code: Code | None) -> Code:
    if state.workflow.shared and (code or decision == "rework"):
        raise Refusal(
            f"{state.name} runs in the shared workspace, where nothing is committed or removed, "
            f"so {'--code' if code else 'rework'} does not apply.",
            "Leave it out, and use git to keep or drop changes in your checkout."
            if code
            else "Use request-changes instead.",
        )
    if code and code not in CODES[decision]:
        raise Refusal(
            f"'{decision}' does not take --code {code}.", f"Use: {', '.join(CODES[decision])}"
        )
    return code or CODES[decision][0]


def choose_downstream(decision: str, given: Downstream | None, behind: Sequence[str]) -> Downstream:
    if given and given not in DOWNSTREAMS[decision]:
        raise Refusal(
            f"'{decision}' does not take --downstream {given}.",
            f"Use: {', '.join(DOWNSTREAMS[decision])}",
        )
    if not given and decision == "cancel" and behind:
        names = ", ".join(behind[:10]) + (", ..." if len(behind) > 10 else "")
        raise Refusal(
            f"Cancelling needs to know what to do with what waits on it: {names}.",
            "Add --downstream proceed (go on without it), hold, or cascade (cancel them too).",
        )
    return given or DOWNSTREAMS[decision][0]


def hand_edits(task: Task, decision: str, code: Code) -> Literal["seal", "save", "leave"]:
    """What a decision does with the changes that a person made in the task's workspace."""
    if task.situation in ACTIVE or (decision, code) == ("revise", "none"):
        return "leave"
    # Work that is not at `done` gets its Seal from the runner, with the checks that follow it.
    commits = code == "commit" and decision in ("accept", "request-changes", "revise")
    return "seal" if commits and task.situation is S.DONE else "save"


def found_in_workspace(task: Task, commit: str) -> Event:
    if task.situation in UNDECIDED:
        return WorkSaved(task.id, task.run, commit)
    # Its result is fixed, so this is a mending or an afterthought.
    return SetAside(task.id, commit, "changes in its workspace")


def result_to_accept(state: State, task: Task) -> str | None:
    """The commit that `accept --commit` has to name, hand edits aside."""
    if task.situation in RUNNING:
        raise refusal(state, task, f"is {describe(task)}, so it has no result for --commit to name")
    require(state, task.id, "accept")
    return task.commit if task.situation is S.DONE else task.work or task.base


class WorkSaved(Event, frozen=True):
    """What a stopped task's workspace holds, hand edits included, just before a decision."""

    task: str
    run: int
    work: str

    def apply(self, draft: Draft) -> None:
        task = draft.task(self.task)
        if task.run != self.run:
            raise Refusal(f"Task {task.id} moved on meanwhile.", "Run the command again.")
        if task.situation not in ACTIVE and self.work != task.work:
            # Not every decision gives the work a branch, so a side-ref holds it meanwhile.
            side = None if self.work in (task.base, task.commit) else task.side or "blocked"
            draft.edit(task.id, work=self.work, side=side)


class ResultReplaced(Event, frozen=True):
    """A person's commit becomes the result under review."""

    task: str
    commit: str
    zero_output: bool

    def apply(self, draft: Draft) -> None:
        task = draft.task(self.task)
        if task.situation in ACTIVE or task.review or not task.started:
            raise Refusal(f"Task {task.id} moved on meanwhile.", "Run the command again.")
        if task.commit != self.commit:
            changes = {"work": self.commit, "commit": self.commit, "side": None}
            draft.edit(task.id, zero_output=self.zero_output, **changes)
            draft.say(task.id, f"result is now {self.commit[:7]}")


class ReviewTasks(Event, frozen=True):
    """Any decision but `clear`. The tasks succeed or are refused together."""

    decision: str
    tasks: tuple[str, ...]
    by: str | None = None
    message: str | None = None
    code: Code | None = None
    downstream: Downstream | None = None

    def apply(self, draft: Draft) -> None:
        tasks = [require(draft, task_id, self.decision) for task_id in self.tasks]
        code = choose_code(draft, self.decision, self.code)
        if self.decision in RESULTS:
            self._decide(draft, tasks, code)
            return
        send_back = {"request-changes": _request_changes, "rework": _rework, "revise": _revise}
        for task in tasks:
            send_back[self.decision](draft, task, code, self.message)

    def _decide(self, draft: Draft, tasks: list[Task], code: Code) -> None:
        below = descendants(draft, self.tasks) if self.decision != "accept" else []
        below = [task for task in below if can_be_held_back(task) and task.id not in self.tasks]
        names = [f"task {task.id}" for task in below]
        downstream = choose_downstream(self.decision, self.downstream, names)
        review = Review(RESULTS[self.decision], draft.now, self.by, self.message, downstream)
        for task in tasks:
            if review.result.accepts:
                accept_or_seal(draft, task, review)
            else:
                drop(draft, task.id, review, code)
        if downstream == "cascade":
            for task in below:
                drop(draft, task.id, review, "snapshot")


def accept_or_seal(draft: Draft, task: Task, review: Review) -> None:
    words = "to be accepted once sealed and checked"
    if task.situation is S.DONE:
        accept(draft, task.id, review)
    elif task.situation is S.FAILED:
        draft.new_attempt(task.id, words, step=Step.SEAL, verdict=review)
    else:
        draft.move(task.id, S.WAITING, words, step=Step.SEAL, verdict=review)


def _request_changes(draft: Draft, task: Task, code: Code, message: str | None) -> None:
    brief = f"The reviewer asks for changes:\n\n{message or 'Look over your work again.'}"
    draft.move(
        task.id,
        S.WAITING,
        "changes requested",
        step=Step.WORK,
        brief=task.brief_with(brief),
        guidance=(*task.guidance, brief) if message else task.guidance,
        round=task.round + 1,
        first_round=task.round + 1,
        verdict=None,
        reply=None,
        disposition="changes requested" + (f": {message}" if message else ""),
    )


def _rework(draft: Draft, task: Task, code: Code, message: str | None) -> None:
    put_work_away(draft, task.id, code, "reworked")
    brief = f"An earlier attempt was set aside. The reviewer says:\n\n{message}"
    draft.new_attempt(
        task.id,
        "sent back for rework",
        brief=brief if message else None,
        guidance=(*task.guidance, brief) if message else task.guidance,
        base=None,
        workspace=None,
        session=None,
        session_cost_usd=0.0,
        verdict=None,
        reply=None,
        run=task.run + 1,
        disposition="rework" + (f": {message}" if message else ""),
    )


def _revise(draft: Draft, task: Task, code: Code, message: str | None) -> None:
    if code in ("snapshot", "discard"):
        put_work_away(draft, task.id, code, "set aside for a revision")
        draft.edit(task.id, work=task.base, commit=task.base, zero_output=True)
    draft.edit(task.id, disposition="being revised by hand" + (f": {message}" if message else ""))
    draft.say(task.id, "open for revision")


def to_clear(state: State, task_ids: Sequence[str]) -> list[Task]:
    """The tasks that clearing these sends back to planning."""
    for task_id in task_ids:
        require(state, task_id, "clear")
    require_quiet(state, "clear", ACTIVE)
    unreviewed = [
        task.id
        for task in state.tasks.values()
        if task.review and task.review.result is ReviewResult.UNREVIEWED
    ]
    chosen = {*task_ids, *unreviewed, *(task.id for task in descendants(state, task_ids))}
    return [t for t in state.in_order() if t.id in chosen and t.situation is not S.PLANNING]


def to_revert(state: State, tasks: Sequence[Task]) -> list[tuple[str, str, str]]:
    """Each landing of these tasks: its id, and the integration tip before and after."""
    if state.workflow.shared:
        return []
    return [
        (task.id, task.landed_on, task.landed)
        for task in tasks
        if task.situation in ON_BRANCH and task.landed_on and task.landed
        if task.landed != task.landed_on
    ]


def require_quiet(state: State, decision: str, busy: frozenset[S], hint: str = "") -> None:
    workflow, name = state.workflow, state.name
    if not workflow.count(*busy):
        return
    if workflow.count(*RUNNING):
        kind, way_out = "running", f"Let them end, or stop them: git cdg dag kill {name}"
    elif workflow.count(LOST):
        kind, way_out = "landing (stale owner)", f"Let them finish: git cdg dag recover {name}"
    else:
        kind, way_out = "landing", f"Wait for them: git cdg wait {name}"
    raise Refusal(
        f"Tasks of {name} are still {kind}, so '{decision}' does not apply.", hint or way_out
    )


def return_to_planning(draft: Draft, task: Task) -> None:
    put_work_away(draft, task.id, "snapshot", "cleared")
    task = draft.end_attempt(task.id)
    kept = Task(
        task.id,
        task.title,
        task.position,
        task.dependencies,
        task.branch_name,
        situation=S.PLANNING,
        attempts=task.attempts,
        run=task.run + 1,
        snapshots=task.snapshots,
    )
    draft.put(task.id, kept)
    draft.say(task.id, "cleared")


def reopen(draft: Draft) -> None:
    draft.edit_workflow(
        phase=Phase.PLANNING, review=None, verdict=None, hold=None, begun=False, merged=None
    )
    draft.say(WORKFLOW_ITSELF, "back in planning")


class ClearTasks(Event, frozen=True):
    tasks: tuple[str, ...]
    onto: str | None  # The integration tip that the revert was made on.
    reverted: str | None

    def apply(self, draft: Draft) -> None:
        tasks = to_clear(draft, self.tasks)
        if draft.workflow.integration != self.onto:
            raise Refusal("The integration branch moved meanwhile.", "Run the command again.")
        for task in tasks:
            return_to_planning(draft, task)
        draft.edit_workflow(integration=self.reverted)
        reopen(draft)
