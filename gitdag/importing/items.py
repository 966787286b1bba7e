"""What every reader makes of its source, and how that becomes a graph of tasks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from msgspec import Struct

from gitdag.config.graph import cycles
from gitdag.config.problems import shorten
from gitdag.errors import CdgError

_CHECKS = r"(tests?|suite|pytest|lint\w*|build|quickstart\S*|typecheck\w*)"
_CHECKPOINT = re.compile(r"(?i)\W*((final|last) )?checkpoint[\s\d*]*($|[-\u2013\u2014:(.])")
_RUNS_TESTS = re.compile(
    rf"(?i)\W*((final|last) )?((re-?)?(run|execute)\b.*\b{_CHECKS}\b"
    rf"|(ensure|verify|confirm|make sure|check)\b.*\b{_CHECKS} (still |all )?"
    r"(pass(es)?|succeeds?|(are|is) (green|passing))\s*($|[.,;(]|and\b))"
)
_CHANGES_FILES = re.compile(
    r"(?i)\b(fix|add|write|update|create|implement|remove|delete|refactor|generate|document|migrat\w+"
    r"|resolve|address|record|cover|configure|set up|commit|parallel"
    r"|in CI|on (every|each)|automatically|nightly)\b"
)
_MANY = 30
_MAX_CONTEXT = 8000
_END = "\0end"


class Item(Struct):
    id: str  # As its source has it.
    place: str
    title: str = ""
    prompt: str = ""
    acceptance: str = ""
    closes: str | None = None
    needs: list[str] = []  # Stated dependencies. One that is finished is met.
    after: list[str] = []  # Its place in an order, which holds across what is left out.
    parent: str | None = None  # What that needs, this needs too; what needs that, waits for this.
    left_out: str | None = None  # Why it becomes no task.
    is_postponed: bool = False  # It is not done either, so what needs it is left out too.
    has_own_work: bool = False  # Even if its parts are finished.
    is_a_step: bool = False  # It is in no source, and only orders others.


class Source(Struct):
    kind: str
    items: list[Item]
    goal: str = ""
    notes: list[str] = []


class BadSource(CdgError):
    def __init__(self, place: str, problem: str, fix: str) -> None:
        super().__init__(f"{place}: {problem}. Nothing was written.", fix)


FINISHED = "finished"
ONLY_TESTS = "only runs the tests, so it is kept as order"
HAS_PARTS = "its parts are the tasks"
PARTS_FINISHED = "all its parts are finished"
EMPTY = "is empty"


def only_runs_tests(title: str, details: str = "") -> bool:
    if _CHECKPOINT.match(title):  # The rest of its title often names what was built before.
        if any(map(_RUNS_TESTS.match, details.split("\n"))):
            return not _CHANGES_FILES.search(details)
        return not _CHANGES_FILES.search(f"{title}\n{details}")
    return bool(_RUNS_TESTS.match(title)) and not _CHANGES_FILES.search(f"{title}\n{details}")


def in_stages(stages: Iterable[Sequence[Item]]) -> list[Item]:
    """Have each stage follow the last. Returns the steps between them."""
    steps: list[Item] = []
    for stage in filter(None, stages):
        for item in stage:
            item.after = [*item.after, *(step.id for step in steps[-1:])]
        ids = [item.id for item in stage]
        steps.append(
            Item(f"\0{len(steps)}", stage[0].place, after=ids, left_out="", is_a_step=True)
        )
    return steps


def dependencies(items: Sequence[Item]) -> dict[str, list[str]]:
    """For each item that becomes a task, the others that it waits for. It may leave more out."""
    by_id = {item.id: item for item in items}
    edges = _edges(by_id)
    for cycle in cycles(edges):
        names = [name.removesuffix(_END) for name in cycle if not name.startswith("\0")]
        path = " -> ".join(dict.fromkeys(names[:20]))
        raise BadSource(
            by_id[names[0]].place,
            f"these wait for each other: {path}",
            "Remove one of the dependencies.",
        )
    uses = Counter(other for others in edges.values() for other in others)
    stands_for: dict[str, list[str]] = {}  # The tasks that it means to wait for each.
    postponed: dict[str, str] = {}
    found = {}
    for name in TopologicalSorter(edges).static_order():
        item, is_end = by_id[name.removesuffix(_END)], name.endswith(_END)
        waits = list(dict.fromkeys(task for other in edges[name] for task in stands_for[other]))
        stated = (other for other in edges[name] if other.removesuffix(_END) not in item.after)
        cause = (
            item.id if item.is_postponed else next(filter(None, map(postponed.get, stated)), None)
        )
        if cause and item.left_out != FINISHED:
            postponed[name] = cause
            if item.left_out is None:
                item.left_out = f"waits for {cause}, which is left out"
        if item.left_out is None and not is_end:
            found[name] = waits
            # Many that each wait for many would not fit in a file, so the rest follow this one.
            for other in edges[name]:
                if len(stands_for[other]) > _MANY and uses[other] > _MANY:
                    stands_for[other] = [name]
        stands_for[name] = [name] if name in found else waits
    return {item.id: found[item.id] for item in items if item.id in found}


def _edges(by_id: dict[str, Item]) -> dict[str, list[str]]:
    """An item with parts has a second node, for when they are all done."""
    parts = defaultdict(list)
    for item in by_id.values():
        parts[item.parent].append(item.id)

    def end(name: str) -> str:
        return name + _END * (name in parts)

    def lineage(item: Item) -> set[str]:
        found = {item.id}
        while (parent := by_id.get(item.parent or "")) and parent.id not in found:
            found.add((item := parent).id)
        return found

    edges = {}
    for item in by_id.values():
        needs = [] if item.left_out == FINISHED else item.needs
        for name in (name for name in needs if name not in by_id):
            if item.left_out in (None, HAS_PARTS, ONLY_TESTS):
                raise BadSource(
                    item.place,
                    f"{item.id} depends on {name}, which is not there",
                    "Correct the id, or remove it.",
                )
        known = (by_id[name] for name in needs if name in by_id)
        # A part waits for its whole no further than to start, and the whole for its parts anyway.
        others = [
            o for o in known if o is item or not (o.id in lineage(item) or item.id in lineage(o))
        ]
        open_ = (o.id for o in others if o.left_out != FINISHED or o.id in parts)
        parent = [item.parent] if item.parent in by_id and item.parent else []
        edges[item.id] = [*parent, *item.after, *map(end, open_)]
        if item.id in parts:
            edges[end(item.id)] = [item.id, *map(end, parts[item.id])]
    return edges


def tell_parts(items: Sequence[Item]) -> None:
    """An item with parts is their context, and gives its criteria to a part that comes last."""
    parts = defaultdict(list)
    for item in items:
        parts[item.parent].append(item)
    for whole in items:
        if not (own := parts.get(whole.id)):
            continue
        if any(part.left_out != FINISHED for part in own):
            whole.left_out = whole.left_out or HAS_PARTS
        elif not whole.has_own_work:
            whole.left_out = whole.left_out or PARTS_FINISHED
        rest = f"\n(The rest is in {whole.place}.)" * (len(whole.prompt) > _MAX_CONTEXT)
        criteria = f"\nThe whole is judged by: {whole.acceptance}" * bool(whole.acceptance)
        needed = {name for part in own for name in part.needs}
        last = [part for part in own if part.left_out is None and part.id not in needed]
        about = shorten(whole.prompt, _MAX_CONTEXT) + rest + criteria
        for part in own:
            part.prompt += (
                f"\n\nThis is one part of the following, and other tasks do the rest:\n{about}"
            )
        if len(last) == 1 and not last[0].acceptance:
            last[0].acceptance = whole.acceptance
