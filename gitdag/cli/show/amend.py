"""What an amendment would change, as a diff."""

from collections.abc import Iterator
from difflib import unified_diff

import msgspec

from gitdag.cli.show.messages import message_text
from gitdag.cli.text import cyan, green, red, safe, yellow
from gitdag.ops.amend import FieldChange, Proposal
from gitdag.text import one_line, span

_DURATIONS = ("timeout", "idleTimeout", "parkAfter")


def proposal_lines(proposal: Proposal) -> Iterator[str]:
    for change in proposal.workflow_changes:
        yield cyan(safe(f"~ {change.key}:{_values(change)}"))
    for task_id, title in proposal.added.items():
        yield green(safe(f"+ task {task_id}: {one_line(title)}"))
    for task_id, changes in proposal.changed.items():
        for change in changes:
            yield cyan(safe(f"~ task {task_id}: {change.key}:{_values(change)}"))
    for task_id, title in proposal.removed.items():
        yield red(safe(f"- task {task_id}: {one_line(title)}"))
    for kept in proposal.kept:
        yield yellow(safe(f"! {message_text(kept)}"))


def _values(change: FieldChange) -> str:
    before, after = change.before, change.after
    if change.key in _DURATIONS:
        return f" {span(before)} -> {span(after)}"
    if isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        diff = list(unified_diff(before.split("\n"), after.split("\n"), n=0))[2:]
        return "".join(f"\n    {line[0]} {line[1:]}" for line in diff if line[0] != "@")
    return f" {_value(before)} -> {_value(after)}"


def _value(value: object) -> str:
    return "(none)" if value in (None, (), {}) else msgspec.json.encode(value).decode()
