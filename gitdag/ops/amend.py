"""Changing a workflow that runs: its definition, and the base that it stands on."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from gitdag.config.load import Loaded, load
from gitdag.model.decide import decide
from gitdag.model.definition import Record
from gitdag.model.errors import CdgError, Refusal
from gitdag.model.rules.landing import UpdateArrived, UpdateDropped
from gitdag.model.rules.submission import Amended, amendment
from gitdag.model.situations import ACTIVE
from gitdag.ops.desk import Desk
from gitdag.ops.follow import wait_until
from gitdag.ops.project import Done, Project
from gitdag.ops.submit import source_of
from gitdag.runner.launch import resolve_base
from gitdag.runner.prompts import one_line


class Proposal(Struct):
    workflow: str
    loaded: Loaded
    lines: list[str]
    warnings: list[str]
    empty: bool


def propose(project: Project, wf: str | None) -> Proposal:
    """What rereading the file and the config would change."""
    state = project.store(wf).require_owned()
    loaded = load(source_of(project, state), project.repo.checkout)
    draft = decide(state, [Amended(loaded.definition, loaded.tasks)], time.time())
    plan = amendment(state, loaded.tasks)
    whole = list(_differences(state.definition, loaded.definition))
    lines = [f"~ {difference}" for difference in whole]
    lines += [f"+ task {spec.id}: {one_line(spec.title)}" for spec in plan.added]
    for spec in plan.changed:
        own = [d for d in _differences(state.spec(spec.id), spec) if d not in whole]
        lines += [f"~ task {spec.id}: {difference}" for difference in own]
    lines += [f"- task {task_id}" for task_id in plan.removed]
    lines += [f"! task {i} is {why}, so it keeps its definition" for i, why in plan.kept.items()]
    return Proposal(state.name, loaded, lines, list(map(str, loaded.warnings)), not draft.changed)


def _differences(old: Record, new: Record) -> Iterator[str]:
    for field in msgspec.structs.fields(old):
        before, after = getattr(old, field.name), getattr(new, field.name)
        if field.name == "settings":
            yield from _differences(before, after)
        elif before != after:
            yield f"{field.encode_name}: {_show(before)} -> {_show(after)}"


def _show(value: Any) -> str:
    return (
        "(none)" if value in (None, (), {}) else one_line(msgspec.json.encode(value).decode(), 120)
    )


def amend(project: Project, proposal: Proposal) -> Done:
    with project.changing(proposal.workflow) as change:
        change.apply(Amended(proposal.loaded.definition, proposal.loaded.tasks))
    return change.done()


def update(project: Project, wf: str | None, abort: bool = False) -> Done:
    """Land the base branch's new commits, and wait to say how that went."""
    with project.changing(wf) as change:
        store, state = change.store, change.store.read()
        workflow = state.workflow
        if abort:
            desk = Desk(store)
            if workflow.update and workflow.update.situation not in ACTIVE:
                desk.save(state, workflow.update)
            change.apply(*desk.events, UpdateDropped())
            desk.recorded()
            return change.done()
        base = resolve_base(project.repo, workflow)
        if not base:
            raise Refusal(
                f"The base of {state.name}, '{workflow.base_ref}', no longer names a commit.",
                "Create that branch again, then run the command again.",
            )
        if workflow.integration and project.repo.objects.is_ancestor(base, workflow.integration):
            return change.done(f"{state.name} already has all of {workflow.base_ref}.")
        change.apply(UpdateArrived(base, f"the new commits of {workflow.base_ref}"))
        left = wait_until(
            store, lambda now: not (u := now.workflow.update) or bool(u.cause)
        ).workflow.update
    if left:
        why = f"{left.cause.reason}: {left.cause.detail}" if left.cause else "its runner is gone"
        raise CdgError(
            f"The new commits of {workflow.base_ref} have not landed ({why}).",
            f"Then: git cdg dag recover {state.name}\n"
            f"Or give up: git cdg dag update --abort {state.name}",
        )
    return Done(
        state.name, [f"{state.name}: the integration branch now has all of {workflow.base_ref}"]
    )
