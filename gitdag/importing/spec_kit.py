"""spec-kit's tasks.md: phases in order, `[P]` side by side, and dependencies in prose."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby

from gitdag.importing.items import FINISHED, ONLY_TESTS, Item, Source, in_stages, only_runs_tests
from gitdag.importing.markdown import Checklist, plain

_ID = r"T\d+(?:[a-z]|\.\d+)?"
_TASK = re.compile(rf"[*_`\[]*({_ID})\b[*_`\]:.]*\s*((?:[*`]*\[[\w -]+][*`]*\s*)*)(.*)", re.DOTALL)
_NOTE = r"\((?:(?!T\d)[^()]){1,80}\)"  # As in "T001 (the model), T002".
_IDS = rf"{_ID}\b(?:(?:\s|{_NOTE}|[,+&/*`\u2013-]|\.\.|and|through|to)+{_ID}\b)*"
_WAITS = "(?i:depends? (?:up)?on|dependencies|requires?|needs?|after|blocked by)"
_DEPENDS = rf"{_WAITS}[:*`\s]+(?:tasks? )?({_IDS})"
_ASIDE = r"[*`:)\s]*(?:\([^)]*\)\s*)?"
_BEFORE = re.compile(
    rf"({_IDS}){_ASIDE}(?:blocks?|(?:must \w+ )?before|[─=-]*[→>▶]+)[(*`\s]*(?=({_IDS}))"
)
_BESIDE = ("spec.md", "plan.md", "data-model.md", "research.md", "contracts")


def is_spec_kit(checklist: Checklist) -> bool:
    """One item that only starts like an id, such as "T1000 support", does not make it so."""
    ids = [found[1] for box in checklist.boxes if (found := _TASK.match(box.text))]
    return any(name.startswith("T0") for name in ids) or 2 * len(ids) > len(checklist.boxes)


def read_spec_kit(
    checklist: Checklist, name: str, beside: Callable[[Sequence[str]], str]
) -> Source:
    source, pointers = Source("spec-kit tasks", [], checklist.title, []), beside(_BESIDE)
    groups: dict[str, object] = {}  # Neighbours with the same one share a stage.
    uses = Counter[str]()
    for box in checklist.boxes:
        place = f"{name}, line {box.line}"
        if not (found := _TASK.match(box.text)):
            outer = next(
                (i for i in source.items if box.parent and i.place.endswith(f" {box.parent.line}")),
                None,
            )
            if outer:
                outer.prompt += f"\n- {box.text}" + " (done)" * box.is_done
            else:
                source.items.append(
                    Item(
                        f"line {box.line}",
                        place,
                        plain(box.text),
                        left_out="has no id, so it is no task",
                    )
                )
            continue
        written, tags, words = found.groups()
        uses[written] += 1
        item = Item(written + f"-{uses[written]}" * (uses[written] > 1), place, plain(words))
        if item.id != written:
            source.notes.append(f"{place}: {written} is used again, so this one is {item.id}")
        under = " > ".join(box.headings[1:] or box.headings)
        context = f"This is {f'{written} {tags}'.strip()} of {name}" + f", under: {under}" * bool(
            under
        )
        item.prompt = "\n\n".join(
            filter(None, [words, box.details, f"{context}\n{pointers}".strip()])
        )
        item.left_out = (
            FINISHED if box.is_done else ONLY_TESTS if only_runs_tests(words, box.details) else None
        )
        stated = re.findall(_DEPENDS, f"{words}\n{box.details}")
        item.needs = [other for ids in stated for other in _ids(ids) if other != written]
        groups[item.id] = box.headings if "[P]" in tags else item.id
        source.items.append(item)
    tasks = {item.id: item for item in source.items if item.id in groups}
    _spell_out_ranges(tasks)
    _add_from_prose(tasks, checklist)
    stages = (list(stage) for _, stage in groupby(_hoisted(tasks), lambda item: groups[item.id]))
    source.items += in_stages(stages)
    return source


def _ids(text: str) -> list[str]:
    """A range stays one word, as in T001-T005."""
    joined = re.sub(r"\s*(?:[\u2013-]|\.\.|through|to)\s*", "-", text)
    return re.findall(rf"{_ID}(?:-{_ID})?", joined)


def _within(tasks: dict[str, Item], word: str) -> list[str]:
    first, _, last = word.partition("-")
    order = list(tasks) if last else []
    if first in tasks and last in tasks:
        return order[order.index(first) : order.index(last) + 1]
    return [name for name in (first, last) if name]


def _spell_out_ranges(tasks: dict[str, Item]) -> None:
    for item in tasks.values():
        item.needs = [
            name for word in item.needs for name in _within(tasks, word) if name != item.id
        ]


def _add_from_prose(tasks: dict[str, Item], checklist: Checklist) -> None:
    """Ids recur in tables and diagrams, so only what agrees with the file's order is believed."""
    places = {name: place for place, name in enumerate(tasks)}
    for _, line in checklist.prose:
        pairs = _BEFORE.findall(line[:2000])
        pairs += [(b, a) for a, b in re.findall(rf"({_IDS}){_ASIDE}{_DEPENDS}", line[:2000])]
        for earlier, later in pairs:
            before, after = (
                [n for w in _ids(ids) for n in _within(tasks, w) if n in tasks]
                for ids in (earlier, later)
            )
            for name in after:
                tasks[name].needs += [other for other in before if places[other] < places[name]]


def _hoisted(tasks: dict[str, Item]) -> list[Item]:
    """In the file's order, but for a task that an earlier one says it depends on."""
    placed: dict[str, Item] = {}
    for first in tasks.values():
        path = [first]
        while path:
            needs = [] if path[-1].left_out == FINISHED else path[-1].needs
            on_path = {item.id for item in path}
            if name := next(
                (n for n in needs if n in tasks and n not in placed and n not in on_path), None
            ):
                path.append(tasks[name])
            else:
                placed.setdefault(path[-1].id, path[-1])
                path.pop()
    return list(placed.values())
