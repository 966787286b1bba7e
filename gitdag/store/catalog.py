"""Which workflows this clone knows of, in its own branches and in what it has fetched."""

from collections import defaultdict
from contextlib import suppress

from msgspec import Struct

from gitdag.git.repo import Repo
from gitdag.model import names
from gitdag.model.errors import CdgError
from gitdag.model.records import Workflow
from gitdag.store import local
from gitdag.store.branch import read_workflow


class Entry(Struct):
    """The version of a workflow that counts here."""

    workflow: Workflow
    ref: str
    tip: str
    owned: bool


def state_ref(name: str) -> str:
    return names.HEADS + names.state_branch(name)


def detour_ref(name: str) -> str:
    """Where the state goes on while the user has its branch checked out."""
    return f"refs/cdg/{name}/state"


def state_refs(repo: Repo, name: str = "*") -> dict[str, dict[str, str]]:
    """For each workflow, the refs that hold a state of it, the local one first."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for pattern in (detour_ref(name), state_ref(name), f"refs/remotes/*/cdg/{name}/state"):
        for ref, tip in repo.objects.refs(pattern).items():
            workflow = ref.split("/")[-2]
            if ref != state_ref(workflow) or detour_ref(workflow) not in found[workflow]:
                found[workflow][ref] = tip
    return dict(found)


def has_state(repo: Repo, name: str) -> bool:
    return not names.name_problem(name) and bool(state_refs(repo, name))


def look_up(repo: Repo, name: str) -> Entry | None:
    refs = {} if names.name_problem(name) else state_refs(repo, name).get(name, {})
    return _choose(repo, name, refs, _clone_id(repo)) if refs else None


def survey(repo: Repo) -> tuple[list[Entry], dict[str, CdgError]]:
    """Every workflow. One that cannot be read does not hide the others."""
    entries, unreadable = [], {}
    clone = _clone_id(repo)
    for name, refs in state_refs(repo).items():
        try:
            entries.append(_choose(repo, name, refs, clone))
        except CdgError as error:
            unreadable[name] = error
    return entries, unreadable


def owned_workflows(repo: Repo) -> list[Workflow]:
    return [entry.workflow for entry in survey(repo)[0] if entry.owned]


def _clone_id(repo: Repo) -> str | None:
    clone = local.this_clone(repo)
    return clone.id if clone else None


def _choose(repo: Repo, name: str, refs: dict[str, str], clone: str | None) -> Entry:
    """Our own state, or else the furthest on. Only a local ref can make a workflow ours."""
    (ref, tip), *others = refs.items()
    workflow = read_workflow(repo.objects, name, tip)
    best = Entry(workflow, ref, tip, workflow.owner.id == clone and "refs/remotes/" not in ref)
    for ref, tip in [] if best.owned else others:
        with suppress(CdgError):
            other = read_workflow(repo.objects, name, tip)
            if (other.epoch, other.serial) > (best.workflow.epoch, best.workflow.serial):
                best = Entry(other, ref, tip, False)
    return best
