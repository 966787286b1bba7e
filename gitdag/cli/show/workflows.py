"""The list of workflows, and the board of one workflow's tasks."""

from collections.abc import Sequence

from gitdag.cli.show import parts
from gitdag.cli.text import bold, dim, dollars, labelled, one_line, pad, plural, red, yellow
from gitdag.model.records import Phase, ReviewResult
from gitdag.model.views import TaskView, WorkflowView

_WORKFLOW_HEADINGS = {
    Phase.SUBMITTED: "Submitted Workflows",
    Phase.PLANNING: "Workflows in Planning",
    Phase.REVIEWED: "Reviewed Workflows",
}
_TASK_HEADINGS = ("Submitted Tasks", "Reviewed Tasks", "Unreviewed Tasks", "Tasks in Planning")


def overview_lines(workflows: Sequence[WorkflowView]) -> list[str]:
    if not workflows:
        return ["No workflows yet.", *parts.next_lines(["git cdg init", "git cdg plan GOAL"], 0)]
    names = parts.column([one_line(workflow.name) for workflow in workflows])
    lines = []
    for phase, title in _WORKFLOW_HEADINGS.items():
        members = [workflow for workflow in workflows if workflow.phase is phase]
        badges = parts.column([parts.workflow_badge(workflow) for workflow in members])
        lines += parts.heading(title) if members else []
        for workflow in members:
            name = pad(bold(one_line(workflow.name)), names)
            badge = pad(parts.workflow_badge(workflow), badges)
            if phase is Phase.PLANNING:
                lines.append(f"  {name}  {badge}  {one_line(' '.join(workflow.next[:1]))}".rstrip())
                continue
            lines.append(f"  {name}  {badge}  {progress(workflow)}")
            if workflow.diagnostic:
                lines += parts.note_lines([("Diagnostic", workflow.diagnostic)], names + 4)
            lines += _backup_lines(workflow, names + 4)
            lines += parts.next_lines(workflow.next or _look_closer(workflow), names + 4)
    return lines[1:]


def _look_closer(workflow: WorkflowView) -> list[str]:
    stuck = workflow.reason or workflow.waiting_for_person or workflow.status == "stopped"
    undecided = workflow.phase is Phase.SUBMITTED
    return [f"git cdg dag status {workflow.name}"] if stuck and undecided else []


def progress(workflow: WorkflowView) -> str:
    people = workflow.waiting_for_person
    facts = [
        f"{workflow.landed:,}/{workflow.total:,} landed",
        workflow.running and not workflow.stale_owner and f"{workflow.running:,} running",
        people and yellow(f"{people:,} need{'s' * (people == 1)} you"),
        workflow.clean_check == "failed" and red("red in a new worktree"),
        workflow.merged and "merged",
        workflow.waits_for and f"behind {one_line(workflow.waits_for)}",
        workflow.queue not in (None, "default") and f"queue {one_line(workflow.queue or '')}",
        workflow.cost_usd and dollars(workflow.cost_usd),
    ]
    return ", ".join(fact for fact in facts if isinstance(fact, str))


def report_lines(
    workflow: WorkflowView, tasks: Sequence[TaskView], notices: Sequence[str]
) -> list[str]:
    lines = _header(workflow)
    groups: dict[str, list[TaskView]] = {title: [] for title in _TASK_HEADINGS}
    for task in tasks:
        groups[_heading_of(task)].append(task)
    ids = parts.column([one_line(task.id) for task in tasks])
    for title, members in groups.items():
        badges = [parts.task_badge(task, workflow.owner) for task in members]
        room = parts.column(list(set(badges)))
        lines += parts.heading(title) if members else []
        for task, badge in zip(members, badges, strict=True):
            lines.append(f"  {task_row(task, pad(badge, room), ids)}")
            lines += parts.note_lines(parts.listed_notes(task), ids + 6)
            if task.phase is not Phase.PLANNING:
                lines += parts.next_lines(task.next, ids + 6)
    return lines + parts.notice_lines(notices)


def task_row(task: TaskView, state: str, id_width: int) -> str:
    remark = parts.task_remark(task)
    row = f"{pad(bold(one_line(task.id)), id_width)}  {state}  {one_line(task.title)}"
    return f"{row}  {dim(f'({remark})')}" if remark else row


def _heading_of(task: TaskView) -> str:
    submitted, reviewed, unreviewed, planning = _TASK_HEADINGS
    if task.result is ReviewResult.UNREVIEWED:
        return unreviewed
    return {Phase.SUBMITTED: submitted, Phase.REVIEWED: reviewed}.get(task.phase, planning)


def _header(workflow: WorkflowView) -> list[str]:
    planning = workflow.phase is Phase.PLANNING
    size = plural(workflow.total, "task") if planning else progress(workflow)
    name = bold(one_line(workflow.name))
    lines = [f"{name}  {parts.workflow_badge(workflow)}  {size}"]
    if workflow.branch and workflow.base:
        ref = (workflow.base_ref or "").removeprefix("refs/heads/")
        start = workflow.base[:7] if ref in ("", workflow.base) else f"{ref} at {workflow.base[:7]}"
        lines += labelled("Branch", f"{workflow.branch}, from {start}", 2)
    if workflow.owner and not workflow.diagnostic:
        lines += labelled("Owner", workflow.owner, 2)
    lines += _backup_lines(workflow, 2) + parts.clean_check_lines(workflow, 2)
    return lines + workflow_note_lines(workflow, 2) + parts.next_lines(workflow.next, 2)


def _backup_lines(workflow: WorkflowView, indent: int) -> list[str]:
    colour = yellow if workflow.push_error else dim
    return labelled("Backup", workflow.backup, indent, colour) if workflow.backup else []


def workflow_note_lines(workflow: WorkflowView, indent: int) -> list[str]:
    """A reason without details is one of its tasks', and is shown with that task."""
    notes = {
        "Reason": workflow.detail and parts.reason_text(workflow),
        "Diagnostic": workflow.diagnostic,
    }
    return parts.note_lines([(label, text) for label, text in notes.items() if text], indent)
