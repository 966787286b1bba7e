"""Everything about one task."""

from typing import TYPE_CHECKING

from msgspec import to_builtins

from gitdag.cli.show import parts
from gitdag.cli.text import bold, dim, dollars, duration, one_line, pad, safe
from gitdag.model.records import Attempt, Phase
from gitdag.model.views import TaskView, clock

if TYPE_CHECKING:
    from gitdag.ops.status import TaskReport

_LABELS = len("Last Message: ")


def task_json(report: "TaskReport") -> dict[str, object]:
    attempts = [
        {"history": attempt.history, "costUsd": attempt.cost_usd, "seconds": attempt.seconds}
        for attempt in report.attempts
    ]
    return {
        **to_builtins(report.task),
        "workflow": report.workflow,
        "agent": report.agent,
        "session": report.session,
        "attempts": attempts,
    }


def task_lines(report: "TaskReport") -> list[str]:
    task = report.task
    remark = parts.task_remark(task)
    lines = [
        bold(one_line(f"Task {task.id} of {report.workflow}: {task.title}")),
        _field("Board", parts.task_badge(task) + (f"  {remark}" if remark else "")),
        _field("Lifecycle", task.lifecycle),
        _field("Outcome", _outcome(task)),
    ]
    lines += [_field(label, safe(text)) for label, text in parts.task_notes(task)]
    lines += [
        _field("  or" if index else "Next", bold(one_line(command)))
        for index, command in enumerate(task.next)
    ]
    facts = {
        "Depends On": ", ".join(task.dependencies),
        "Agent": report.agent + (f", session {report.session}" if report.session else ""),
        "Workspace": task.workspace,
        "Branch": task.branch,
        "Commit": task.commit,
        "Base Commit": task.base_commit,
        "Side-ref": task.side_ref,
        "Snapshots": "\n".join(task.snapshots),
        "Started": task.started_at and clock(task.started_at),
        "Attempts": "\n".join(_attempt(n, a) for n, a in enumerate(report.attempts, 1)),
        "Cost": task.cost_usd and dollars(task.cost_usd),
        "Notices": "\n".join(task.notices),
        "Last Message": task.last_message,
    }
    known = [_field(label, safe(text)) for label, text in facts.items() if text]
    return [*lines, "", *known]


def _field(label: str, text: str) -> str:
    value = text.strip("\n").replace("\n", "\n" + " " * (_LABELS + 2))
    return f"  {pad(dim(label + ':'), _LABELS)}{value}"


def _outcome(task: TaskView) -> str:
    if task.outcome is None:
        return "none" if task.phase is Phase.PLANNING else "none yet"
    if parts.is_elsewhere(task):
        return f"{task.outcome} (another clone has it)"
    reason = f" ({task.reason})" if task.reason and task.reason != task.outcome else ""
    return parts.OUTCOME_COLOURS[task.outcome](task.outcome) + reason


def _attempt(number: int, attempt: Attempt) -> str:
    history: list[str] = list(attempt.history)
    if len(history) > 7:  # Each approval adds two steps.
        history[2:-3] = ["..."]
    time = attempt.seconds >= 1 and duration(attempt.seconds)
    spent = ", ".join(
        filter(None, (time or "", dollars(attempt.cost_usd) if attempt.cost_usd else ""))
    )
    return f"{number}. {' > '.join(history)}" + (f" ({spent})" if spent else "")
