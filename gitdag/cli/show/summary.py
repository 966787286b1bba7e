"""The account of a run: what landed, what needs a person, what broke, and where the work is."""

from gitdag.cli.show import parts
from gitdag.cli.show.workflows import task_row, workflow_note_lines
from gitdag.cli.text import bold, dim, dollars, duration, green, labelled, one_line, pad
from gitdag.model.records import Reason
from gitdag.model.situations import Outcome
from gitdag.model.summary import Summary, is_broken
from gitdag.model.views import TaskView, WorkflowView

_PERSON = "Waiting on a person"
_BROKEN = "Broken"
_OTHERS = "Waiting on other tasks"
_ELSEWHERE = "In another clone"
_SKIPPED = "Skipped"
_COLOURS = {_PERSON: "yellow", _BROKEN: "red", _ELSEWHERE: None, _OTHERS: None, _SKIPPED: None}
_TIME = {"agents": "agents", "checks": "checks", "queue": "merge queue", "person": "waits for you"}
_WORTH_TELLING = 2.0


def summary_lines(summary: Summary) -> list[str]:
    groups: dict[str, list[TaskView]] = {title: [] for title in _COLOURS}
    for task in summary.tasks:
        if task.outcome is not Outcome.DONE:
            groups[_group_of(task)].append(task)
    lines = [bold(one_line(summary.headline)), *parts.clean_check_lines(summary.workflow, 0)]
    for title, members in groups.items():
        lines += parts.heading(title, _COLOURS[title]) if members else []
        ids = parts.column(one_line(task.id) for task in members)
        outcomes = parts.column(map(_outcome, members))
        for task in members:
            lines.append("  " + task_row(task, pad(_outcome(task), outcomes), ids))
            lines += parts.note_lines(_notes(task, summary.workflow.name), 6) + parts.next_lines(
                task.next, 6
            )
    return [*lines, *parts.notice_lines(summary.notices), "", *_ending(summary)]


def _group_of(task: TaskView) -> str:
    if task.outcome is Outcome.SKIPPED:
        return _SKIPPED
    if parts.is_elsewhere(task):
        return _ELSEWHERE
    if is_broken(task):
        return _BROKEN
    return _PERSON if task.needs_person else _OTHERS


def _outcome(task: TaskView) -> str:
    assert task.outcome
    word = parts.OUTCOME_COLOURS[task.outcome](task.outcome)
    why = f" ({task.reason})" if task.outcome is Outcome.SKIPPED else ""
    return f"{dim('outcome:')} {word}{why}"


def _notes(task: TaskView, workflow: str) -> list[tuple[str, str]]:
    notes = parts.listed_notes(task)
    branch = None if task.zero_output else task.branch
    if places := [ref for ref in (task.side_ref or branch, *task.snapshots) if ref]:
        look = f" (see it: git cdg task diff -w {workflow} {task.id})"
        to_review = task.reason == Reason.AWAITING_REVIEW
        notes.append(("Work", ", ".join(places) + look * to_review))
    if task.workspace:
        notes.append(("Workspace", task.workspace))
    return notes


def _ending(summary: Summary) -> list[str]:
    workflow = summary.workflow
    lines = [f"{dim('Workflow:')} {_workflow_status(workflow)}"]
    lines += workflow_note_lines(workflow, 0)
    if workflow.cost_usd:
        lines += labelled("Cost", dollars(workflow.cost_usd))
    if sum(summary.seconds_in.values()) >= _WORTH_TELLING:
        spent = (f"{words} {duration(summary.seconds_in[kind])}" for kind, words in _TIME.items())
        lines += labelled("Time", f"{', '.join(spent)} (summed over the tasks)")
    kept = workflow.result is None or workflow.result.accepts
    if workflow.landed and kept:
        place = workflow.branch or "uncommitted changes in the checkout"
        lines += labelled("Result", f"{place} (see it: git cdg dag diff {workflow.name})")
    return lines + _what_next(summary)


def _what_next(summary: Summary) -> list[str]:
    workflow = summary.workflow
    if workflow.next or workflow.result:
        return parts.next_lines(workflow.next, 0)
    if sum(task.reason in (Reason.PAUSED, Reason.KILLED) for task in summary.tasks) > 1:
        return parts.next_lines([f"git cdg dag unpause {workflow.name}"], 0)
    if workflow.waits_for:
        return parts.next_lines([f"git cdg dag status {workflow.waits_for}"], 0)
    return labelled("Afterwards", f"follow it again with `git cdg run {workflow.name}`")


def _workflow_status(workflow: WorkflowView) -> str:
    if workflow.result:
        words = workflow.result + (", and merged" if workflow.merged else "")
        return green(words) if workflow.result.accepts else words
    behind = f", behind {one_line(workflow.waits_for)} in the queue" if workflow.waits_for else ""
    return f"not accepted yet{behind}; {workflow.landed:,}/{workflow.total:,} landed"
