"""Kiro's tasks.md, and any other Markdown checklist. The order is the only dependency."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from gitdag.importing.items import (
    EMPTY,
    FINISHED,
    HAS_PARTS,
    ONLY_TESTS,
    BadSource,
    Item,
    Source,
    in_stages,
    only_runs_tests,
)
from gitdag.importing.markdown import Checkbox, Checklist, plain

_NUMBER = re.compile(r"[*_]*(\d+(?:\.\d+)+|\d+(?=[.)]))[.)]?[*_]*\s+(.*)", re.DOTALL)
_ONLY_A_REFERENCE = re.compile(r"(?m)^\W*Requirements?:.*$")
_BESIDE = ("requirements.md", "design.md")


def read_tasks(
    checklist: Checklist, name: str, beside: Callable[[Sequence[str]], str], *, optional: bool
) -> Source:
    items, boxes = _items(checklist, name)
    wholes = {item.parent for item in items.values()}
    pointers = beside(_BESIDE)
    for item in items.values():
        box, whole = boxes[item.id], items.get(item.parent or "")
        is_optional = box.is_optional or (whole is not None and boxes[whole.id].is_optional)
        if box.is_done:
            item.left_out = FINISHED
        elif is_optional and not optional:
            item.left_out = "optional; --optional takes it"
        elif item.id in wholes and not _ONLY_A_REFERENCE.sub("", box.details).strip():
            item.left_out = HAS_PARTS
        elif not (box.text or box.details):
            item.left_out = EMPTY
        elif only_runs_tests(item.title, box.details):
            item.left_out = ONLY_TESTS
        under = [*(box.headings[1:] or box.headings), *([whole.title] if whole else [])]
        context = [
            f"This is an item of {name}" + f", under: {' > '.join(under)}" * bool(under),
            "Its sub-items are other tasks, so leave them alone." * (item.id in wholes),
            pointers,
        ]
        item.prompt = "\n\n".join(
            filter(None, [item.prompt, box.details, "\n".join(filter(None, context))])
        )
    steps = in_stages(_stages(items, checklist, name))
    for item in items.values():  # The order says it all.
        item.parent = None
    return Source("a Markdown checklist", [*items.values(), *steps], checklist.title)


def _items(checklist: Checklist, name: str) -> tuple[dict[str, Item], dict[str, Checkbox]]:
    items: dict[str, Item] = {}
    boxes: dict[str, Checkbox] = {}
    by_line: dict[int, str] = {}
    counts = Counter[str | None]()
    for box in checklist.boxes:
        parent = by_line[box.parent.line] if box.parent else None
        counts[parent] += 1
        number, words = found.groups() if (found := _NUMBER.match(box.text)) else (None, box.text)
        # Children are often not indented, so that only the number shows whose they are.
        parent = parent or next(
            (n for n in [(number or "").rpartition(".")[0]] if n in items), None
        )
        wanted = number or ".".join(filter(None, [parent, str(counts[parent])]))
        item_id = by_line[box.line] = f"{wanted}-line-{box.line}" if wanted in items else wanted
        items[item_id] = Item(
            item_id, f"{name}, line {box.line}", plain(words), words, parent=parent
        )
        boxes[item_id] = box
    return items, boxes


def _stages(items: dict[str, Item], checklist: Checklist, name: str) -> list[list[Item]]:
    waves = _waves(items, checklist, name)
    wave_of = {item.id: number for number, wave in enumerate(waves) for item in wave}
    # What no wave names has a stage of its own: a parent before its children, the rest in place.
    before = defaultdict[int, list[list[Item]]](list)
    reached = 0
    for item in items.values():
        if item.id in wave_of:
            reached = max(reached, wave_of[item.id] + 1)
        else:
            own = [wave for child, wave in wave_of.items() if items[child].parent == item.id]
            before[min(own, default=reached)].append([item])
    return [stage for number, wave in enumerate([*waves, []]) for stage in (*before[number], wave)]


def _waves(items: dict[str, Item], checklist: Checklist, name: str) -> list[list[Item]]:
    for line, text in checklist.fences:
        if '"waves"' not in text:
            continue
        place, fix = f"{name}, line {line}", "Correct the dependency graph, or remove it."
        try:
            waves = sorted(
                json.loads(text)["waves"], key=lambda w: int(w.get("id", w.get("wave", 0)))
            )
            named = [[str(task) for task in wave["tasks"]] for wave in waves]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BadSource(place, f"its waves cannot be read ({error})", fix) from None
        if unknown := [task for wave in named for task in wave if task not in items]:
            raise BadSource(place, f"a wave names {unknown[0]}, which is not there", fix)
        first = {task: number for number, wave in reversed(list(enumerate(named))) for task in wave}
        return [
            [items[t] for t in dict.fromkeys(wave) if first[t] == n] for n, wave in enumerate(named)
        ]
    return []
