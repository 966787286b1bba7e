"""`dag update`: landing the base branch's new commits on the integration branch."""

from gitdag.errors import CdgError, Refusal
from gitdag.model.rules.landing import UpdateArrived, UpdateDropped
from gitdag.model.situations import ACTIVE
from gitdag.ops.change import changing
from gitdag.ops.follow import wait_until
from gitdag.ops.hand_edits import HandEdits
from gitdag.ops.messages import LandingUpdate
from gitdag.ops.project import Project
from gitdag.ops.results import Applied, UpdateResult
from gitdag.runner.start import resolve_base


def update(project: Project, wf: str | None, abort: bool = False) -> UpdateResult | Applied:
    """Land the base branch's new commits, and wait until they have."""
    with changing(project, wf) as change:
        store, state = change.store, change.store.read()
        workflow = state.workflow
        if abort:
            edits = HandEdits(store)
            if workflow.update and workflow.update.situation not in ACTIVE:
                edits.save(state, workflow.update)
            with edits.saving():
                change.apply(*edits.events, UpdateDropped())
            return change.applied()
        base = resolve_base(project.repo, workflow)
        if not base:
            raise Refusal(
                f"The base of {state.name}, '{workflow.base_ref}', no longer names a commit.",
                "Create that branch again, then run the command again.",
            )
        if workflow.integration and project.repo.objects.is_ancestor(base, workflow.integration):
            return UpdateResult(state.name, workflow.base_ref, landed=False)
        change.apply(UpdateArrived(base, f"the new commits of {workflow.base_ref}"))
        project.progress(LandingUpdate(workflow.base_ref))
        left = wait_until(
            store, lambda now: not (u := now.workflow.update) or bool(u.cause)
        ).workflow.update
    if left:
        why = f"{left.cause.reason}: {left.cause.detail}" if left.cause else "its runner is gone"
        raise CdgError(
            f"The new commits of {workflow.base_ref} have not landed.\n{why}",
            f"To recover: git cdg dag recover {state.name}\n"
            f"To give up: git cdg dag update --abort {state.name}",
        )
    return UpdateResult(state.name, workflow.base_ref, landed=True)
