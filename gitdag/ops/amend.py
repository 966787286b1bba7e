"""`dag amend`: changing the definition of a workflow that runs."""

import time
from collections.abc import Iterator
from difflib import unified_diff
from typing import Any

import msgspec
from msgspec import Struct

from gitdag.config.load import Loaded, load
from gitdag.errors import Refusal
from gitdag.model.decide import decide
from gitdag.model.definition import Record
from gitdag.model.hints import next_commands
from gitdag.model.records import State
from gitdag.model.rules.commands import require_submitted
from gitdag.model.rules.submission import Amended, amendment
from gitdag.ops.change import changing
from gitdag.ops.project import Done, Project
from gitdag.ops.submit import source_of
from gitdag.structs import replace
from gitdag.text import listing, one_line, span

_DURATIONS = ("timeout", "idle_timeout", "park_after")
_COMMANDS_SHOWN = 5


class Proposal(Struct):
    workflow: str
    loaded: Loaded
    lines: list[str]
    warnings: list[str]
    empty: bool
    kept: set[str]


def propose(project: Project, wf: str | None) -> Proposal:
    """What rereading the file and the config would change."""
    state = project.store(wf).require_owned()
    require_submitted(state)
    path = source_of(project, state)
    if not path.is_file():
        raise Refusal(
            f"{state.name} was submitted from {path}, which is gone.",
            "Put it back, or switch to the branch that has it.",
        )
    loaded = load(path, project.repo.checkout)
    draft = decide(state, [Amended(loaded.definition, loaded.tasks)], time.time())
    plan = amendment(state, loaded.tasks)
    whole = list(_differences(state.definition, draft.definition))
    lines = [f"~ {difference}" for difference in whole]
    lines += [f"+ task {spec.id}: {one_line(spec.title)}" for spec in plan.added]
    for spec in plan.changed:
        own = [d for d in _differences(state.spec(spec.id), spec) if d not in whole]
        lines += [f"~ task {spec.id}: {difference}" for difference in own]
    lines += [f"- task {i}: {one_line(state.task(i).title)}" for i in plan.removed]
    lines += _kept_lines(draft, loaded, plan.kept)
    warnings = list(map(str, loaded.warnings))
    return Proposal(state.name, loaded, lines, warnings, not draft.changed, set(plan.kept))


def _kept_lines(state: State, loaded: Loaded, kept: dict[str, str]) -> Iterator[str]:
    wanted = {spec.id: spec for spec in loaded.tasks}
    only_settings: dict[str, list[str]] = {}
    for task_id, why in kept.items():
        if task_id not in wanted:
            cancel = f"; to drop it: git cdg task review cancel -w {state.name} {task_id}"
            way_out = "" if state.task(task_id).review else cancel
            yield f"! task {task_id} is {why}, so it stays in the workflow{way_out}"
        elif replace(state.spec(task_id), settings=wanted[task_id].settings) == wanted[task_id]:
            only_settings.setdefault(why, []).append(task_id)
        else:
            yield f"! task {task_id} is {why}, so it keeps its definition"
    for why, ids in only_settings.items():
        tasks = f"task{'s' * (len(ids) > 1)} {listing(ids, 20)}"
        yield f"! the new settings do not apply to {tasks} ({why})"


def _differences(old: Record, new: Record) -> Iterator[str]:
    for field in msgspec.structs.fields(old):
        before, after = getattr(old, field.name), getattr(new, field.name)
        if field.name == "settings":
            yield from _differences(before, after)
        elif before != after:
            yield f"{field.encode_name}:{_change(field.name, before, after)}"


def _change(name: str, before: Any, after: Any) -> str:
    if name in _DURATIONS:
        return f" {span(before)} -> {span(after)}"
    if isinstance(before, str) and isinstance(after, str) and "\n" in before + after:
        diff = list(unified_diff(before.split("\n"), after.split("\n"), n=0))[2:]
        return "".join(f"\n    {line[0]} {line[1:]}" for line in diff if line[0] != "@")
    return f" {_show(before)} -> {_show(after)}"


def _show(value: Any) -> str:
    return "(none)" if value in (None, (), {}) else msgspec.json.encode(value).decode()


def amend(project: Project, proposal: Proposal) -> Done:
    loaded = proposal.loaded
    with changing(project, proposal.workflow) as change, change.store.locked():
        plan = amendment(change.store.read(), loaded.tasks)
        state = change.apply(Amended(loaded.definition, loaded.tasks))
    # The run goes on while a person reads the difference.
    late = {i: why for i, why in plan.kept.items() if i not in proposal.kept}
    project.warnings += (line.removeprefix("! ") for line in _kept_lines(state, loaded, late))
    counts = {"added": len(plan.added), "changed": len(plan.changed), "removed": len(plan.removed)}
    told = [f"{count} {word}" for word, count in counts.items() if count]
    lines = [f"Amended {state.name}" + (f" (tasks: {', '.join(told)})." if told else ".")]
    # An amendment restarts nothing that has stopped.
    touched = [*(state.task(spec.id) for spec in plan.changed), state.workflow.update]
    stopped = [task for task in touched if task and task.cause and not task.cause.upstream]
    commands = [command for task in stopped for command in next_commands(state, task)[:1]]
    if len(commands) > _COMMANDS_SHOWN:
        commands = [f"git cdg dag status {state.name}"]
    return Done(state.name, [*lines, *(f"Next: {command}" for command in commands)])
