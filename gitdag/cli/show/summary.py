"""The account of a run: what landed, what needs a person, what broke, and where the work is."""

from gitdag.cli.show import parts
from gitdag.cli.show.workflows import workflow_note_lines
from gitdag.cli.text import dollars, labelled, one_line, paint
from gitdag.model.situations import Outcome
from gitdag.model.summary import Summary, is_broken
from gitdag.model.views import TaskView, WorkflowView

_PERSON = "Waiting on a person"
_BROKEN = "Broken"
_OTHERS = "Waiting on other tasks"
_SKIPPED = "Skipped"
_COLOURS = {_PERSON: "yellow", _BROKEN: "red", _OTHERS: None, _SKIPPED: None}


def summary_lines(summary: Summary) -> list[str]:
    groups: dict[str, list[TaskView]] = {title: [] for title in _COLOURS}
    for task in summary.tasks:
        if task.outcome is not Outcome.DONE:
            groups[_group_of(task)].append(task)
    lines = [paint(one_line(summary.headline), bold=True)]
    for title, members in groups.items():
        lines += parts.heading(title, _COLOURS[title]) if members else []
        for task in members:
            lines += _task_lines(task)
    return [*lines, *parts.notice_lines(summary.notices), "", *_ending(summary.workflow)]


def _group_of(task: TaskView) -> str:
    if task.outcome is Outcome.SKIPPED:
        return _SKIPPED
    if is_broken(task):
        return _BROKEN
    return _PERSON if task.needs_person else _OTHERS


def _task_lines(task: TaskView) -> list[str]:
    assert task.outcome
    outcome = paint(task.outcome, parts.OUTCOME_COLOURS[task.outcome])
    reason = f" ({task.reason})" if task.outcome is Outcome.SKIPPED else ""
    name = paint(one_line(task.id), bold=True)
    notes = [note for note in parts.task_notes(task) if note != ("Disposition", task.reason)]
    if places := [ref for ref in (task.side_ref or task.branch, *task.snapshots) if ref]:
        notes.append(("Work", ", ".join(places)))
    if task.workspace:
        notes.append(("Workspace", task.workspace))
    return [
        f"  {name}  {one_line(task.title)}  {paint('outcome:', 'dim')} {outcome}{reason}",
        *parts.note_lines(notes, 6),
        *parts.next_lines(task.next, 6),
    ]


def _ending(workflow: WorkflowView) -> list[str]:
    lines = [f"{paint('Workflow:', 'dim')} {_standing(workflow)}"]
    lines += workflow_note_lines(workflow, 0)
    if workflow.cost_usd:
        lines += labelled("Cost", dollars(workflow.cost_usd))
    kept = workflow.result is None or workflow.result.accepts
    if workflow.landed and kept:
        place = workflow.branch or "uncommitted changes in the checkout"
        lines += labelled("Result", f"{place} (see it: git cdg dag diff {workflow.name})")
    return lines + parts.next_lines(workflow.next, 0)


def _standing(workflow: WorkflowView) -> str:
    if workflow.result:
        words = workflow.result + (", and merged" if workflow.merged else "")
        return paint(words, "green" if workflow.result.accepts else None)
    behind = f", behind {one_line(workflow.waits_for)} in the queue" if workflow.waits_for else ""
    return f"not accepted yet{behind}"
