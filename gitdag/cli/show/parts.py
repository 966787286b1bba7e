"""The pieces that every listing is made of."""

import time
from collections.abc import Iterable, Sequence
from functools import cache

import click
from rich.cells import cell_len

from gitdag.cli.text import (
    Style,
    bold,
    cyan,
    dim,
    duration,
    green,
    labelled,
    magenta,
    one_line,
    red,
    safe,
    yellow,
)
from gitdag.model.hints import HINTS
from gitdag.model.records import Reason
from gitdag.model.situations import Outcome
from gitdag.model.views import TaskView, WorkflowView
from gitdag.text import listing

ZERO_OUTPUT = HINTS[Reason.NO_OUTPUT].meaning

# Red is kept for what is broken: to wait is not to fail.
OUTCOME_COLOURS = {
    Outcome.DONE: green,
    Outcome.FAILED: red,
    Outcome.HOOK_FAILED: red,
    Outcome.BLOCKED: yellow,
    Outcome.SKIPPED: dim,
}
_STATE_COLOURS = {
    "in-progress": cyan,
    "stopped": magenta,
    "on-hold": yellow,
    "done": green,
    "accepted": green,
    "auto-accepted": green,
}


@cache
def _badge(words: tuple[str, ...], remark: str | None = None, colour: Style | None = None) -> str:
    colour = colour or next((_STATE_COLOURS[w] for w in words if w in _STATE_COLOURS), dim)
    text = "[" + "] [".join(words) + (f" ({one_line(remark)})]" if remark else "]")
    return colour(text)


def _words(view: TaskView | WorkflowView) -> tuple[str, ...]:
    if view.status and view.substatus:
        return view.status, view.substatus
    return (view.result or view.phase,)


def is_elsewhere(task: TaskView) -> bool:
    """Another clone has it, so nobody here can tell whether it is stale."""
    return task.reason == Reason.STALE_OWNER and not task.stale_owner


def task_badge(task: TaskView, owner: str | None = None) -> str:
    """The board's `[status] [substatus]` or, once there is none, the result."""
    if task.stale_owner:
        return _badge(_words(task), "stale owner", yellow)
    if is_elsewhere(task):
        return _badge(_words(task), owner)
    broken = task.outcome in (Outcome.FAILED, Outcome.HOOK_FAILED)
    unlanded = task.outcome is Outcome.BLOCKED and not task.status
    return _badge(_words(task), None, red if broken else yellow if unlanded else None)


def workflow_badge(workflow: WorkflowView) -> str:
    if workflow.stale_owner:
        return _badge(_words(workflow), "stale owner", yellow)
    elsewhere = workflow.owner if workflow.status == "in-progress" else None
    badge = _badge(_words(workflow), elsewhere)
    return badge + (f" ({workflow.reason})" if workflow.reason else "")


def task_remark(task: TaskView) -> str:
    """What the badge leaves unsaid."""
    if task.zero_output and task.status == "done":
        return ZERO_OUTPUT
    if task.outcome is Outcome.DONE:
        return "landed, zero output" if task.zero_output else "landed"
    if task.outcome is Outcome.HOOK_FAILED:
        return "landed, a hook is red"
    if task.outcome and task.result and task.result.accepts:
        return "not landed"
    if task.queue_position and task.activity:
        return queue_remark(task)
    return "" if task.activity in (None, "working") else task.activity or ""


def queue_remark(task: TaskView) -> str:
    words = f"landing, place {task.queue_position} in the queue"
    if task.checking_since:
        others = listing([other for other in task.batch if other != task.id], 5)
        words += f", being checked{f' with {others}' * bool(others)}"
        words += f" for {duration(time.time() - task.checking_since)}"
    return one_line(words + ", being resolved" * task.resolving)


def clean_check_lines(workflow: WorkflowView, indent: int) -> list[str]:
    words, style = workflow.clean_check_detail, red if workflow.clean_check == "failed" else dim
    return labelled("Clean check", words, indent, style) if words else []


def reason_text(view: TaskView | WorkflowView) -> str:
    return f"{view.reason}: {view.detail}" if view.detail else str(view.reason)


def next_lines(commands: Sequence[str], indent: int) -> list[str]:
    margin = " " * indent
    return [
        f"{margin}{dim('  or:' if index else 'Next:')} {bold(one_line(c))}"
        for index, c in enumerate(commands)
    ]


def clipped(text: str, most: int = 8) -> str:
    """A listing shows the start and the end of a long text; `task status` shows all of it."""
    lines = text.strip("\n").split("\n")
    if len(lines) > most:
        left_out = len(lines) - most + 1
        lines[2 : 2 + left_out] = [f"... {left_out:,} more lines"]
    return "\n".join(line if len(line) <= 400 else line[:400] + "..." for line in lines)


def task_notes(task: TaskView) -> list[tuple[str, str]]:
    """Why a task stands where it does, as labels and texts."""
    reason = None if task.outcome is Outcome.SKIPPED or is_elsewhere(task) else task.reason
    # Details that the `Waiting:` line or the remark gives are not given twice.
    said = task.detail and (task.waiting or task_remark(task)).endswith(task.detail)
    notes = {
        "Reason": reason and (reason if said else reason_text(task)),
        "Waiting": task.waiting,
        "Diagnostic": task.diagnostic,
        "Disposition": task.disposition,
    }
    return [(label, text) for label, text in notes.items() if text]


def listed_notes(task: TaskView) -> list[tuple[str, str]]:
    """Without a disposition that only repeats the result beside it."""
    return [note for note in task_notes(task) if note != ("Disposition", task.result)]


def note_lines(notes: Sequence[tuple[str, str]], indent: int) -> list[str]:
    lines = []
    for label, text in notes:
        colour = yellow if label in ("Waiting", "Diagnostic") else dim
        # Nobody should approve a command of which they saw only a part.
        lines += labelled(label, text if label == "Waiting" else clipped(text), indent, colour)
    return lines


def column(cells: Iterable[str]) -> int:
    """How wide a column is. One long entry does not push every other row aside."""
    sizes = (cell_len(click.unstyle(cell)) for cell in cells)
    return max((size for size in sizes if size <= 40), default=0)


def heading(text: str, colour: str | None = None) -> list[str]:
    return ["", click.style(text, colour, bold=True)]


def notice_lines(notices: Sequence[str]) -> list[str]:
    items = ["  - " + safe(clipped(notice)).replace("\n", "\n    ") for notice in notices]
    return heading("Notices") + items if items else []
