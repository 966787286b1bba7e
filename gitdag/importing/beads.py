"""Beads' issues.jsonl. Its names and addresses are not read."""

import re
from collections.abc import Collection

import msgspec
from msgspec import Struct

from gitdag.importing.items import (
    FINISHED,
    ONLY_TESTS,
    BadSource,
    Item,
    Source,
    only_runs_tests,
    tell_parts,
)

_FINISHED = ("closed", "tombstone")
_NOT_WORK = ("agent", "merge-request", "message", "role", "rig", "convoy", "event", "gate", "slot")
_BLOCKING = ("blocks", "waits-for")
_CRITERIA = re.compile(
    r"(?ims)^(?:#+ *|\*\*)?(?:acceptance|success) criteria\b[:*]*\s*"
    r"(.*?)(?=^#+ |^\*\*[^\n]*\*\*:?$|\Z)"
)


class _Dependency(Struct):
    depends_on_id: str
    type: str = "blocks"


class _Bead(Struct):
    id: str
    title: str = ""
    description: str | None = None
    design: str | None = None
    notes: str | None = None
    acceptance_criteria: str | None = None
    status: str = "open"
    priority: int | None = None
    issue_type: str = "task"
    dependencies: list[_Dependency] | None = None


def read_beads(text: str, name: str) -> Source:
    beads: dict[str, tuple[_Bead, str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        place = f"{name}, line {number}"
        try:
            if line.strip():
                bead = msgspec.json.decode(line, type=_Bead)
                beads[bead.id] = bead, place  # The later line is the newer.
        except msgspec.DecodeError as error:
            raise BadSource(
                place, f"it is not a Beads issue ({error})", "Correct or remove the line."
            ) from None
    in_order = sorted(
        beads.values(),
        key=lambda pair: (2 if pair[0].priority is None else pair[0].priority, pair[0].id),
    )
    items = [_item(bead, place, beads) for bead, place in in_order]
    tell_parts(items)
    return Source("Beads issues", items)


def _item(bead: _Bead, place: str, known: Collection[str]) -> Item:
    links = bead.dependencies or []
    section = _CRITERIA.search(bead.description or "")
    criteria = bead.acceptance_criteria or (section[1].strip() if section else "")
    prompt = "\n\n".join(filter(None, [bead.title, bead.description, bead.design, bead.notes]))
    item = Item(bead.id, place, bead.title, prompt, criteria)
    item.has_own_work = bead.issue_type not in ("epic", "milestone", "molecule")
    item.needs = [link.depends_on_id for link in links if link.type in _BLOCKING]
    parents = [link.depends_on_id for link in links if link.type == "parent-child"]
    item.parent = next((other for other in parents if other in known), None)
    if bead.status in _FINISHED:
        item.left_out = FINISHED
    elif bead.issue_type in _NOT_WORK or bead.status == "pinned":
        item.left_out, item.parent = f"is no work ({bead.issue_type})", None
    elif bead.status == "deferred":
        item.left_out, item.is_postponed = bead.status, True
    elif only_runs_tests(bead.title, prompt):
        item.left_out = ONLY_TESTS
    return item
