"""Task Master's tasks.json, tagged or not."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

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
from gitdag.text import listing

_FINISHED = ("done", "completed")


class _Task(Struct, rename="camel"):
    id: int | float | str
    title: str | None = None
    description: str | None = None
    details: str | None = None
    test_strategy: str | None = None
    status: str | None = None
    dependencies: list[int | float | str] | None = None
    subtasks: "list[_Task] | None" = None


def tags_of(data: object) -> dict[str, Any]:
    """Each tag's tasks. There are none in a file of another kind."""
    if not isinstance(data, dict):
        return {}
    tagged = {"master": data} if isinstance(data.get("tasks"), list) else data
    return {tag: v["tasks"] for tag, v in tagged.items() if isinstance(v, dict) and "tasks" in v}


def read_task_master(tags: dict[str, Any], name: str, tag: str | None) -> Source:
    if tag and tag not in tags:
        raise BadSource(
            name, f"there is no tag '{tag}'", f"Its tags are: {listing(list(tags), 30)}"
        )
    lists = {each: _items(tags[each], name, each) for each in ([tag] if tag else tags)}
    busy = [each for each, items in lists.items() if any(item.left_out is None for item in items)]
    if len(busy) > 1 and "master" not in busy:
        raise BadSource(
            name, f"several tags have work: {listing(busy, 30)}", "Choose one with --tag."
        )
    chosen = "master" if "master" in busy else (busy or list(lists))[0]
    notes = [f"the tag {other} has work too; --tag takes it" for other in busy if other != chosen]
    return Source(f"Task Master tasks (tag {chosen})", lists[chosen], notes=notes)


def _items(data: object, name: str, tag: str) -> list[Item]:
    try:
        tasks = msgspec.convert(data, list[_Task])
    except msgspec.ValidationError as error:
        raise BadSource(f"{name}, tag {tag}", str(error), "Correct that value.") from None
    items = list(_walk(tasks, None, f"{name}, tag {tag}"))
    uses = Counter[str]()
    for item in items:  # Real files repeat ids. A dependency on one means its first use.
        uses[item.id] += 1
        item.id += f"-{uses[item.id]}" * (uses[item.id] > 1)
    tell_parts(items)
    return items


def _walk(
    tasks: list[_Task], parent: str | None, place: str, *, is_cancelled: bool = False
) -> Iterator[Item]:
    def full(given: object) -> str:
        return (
            f"{parent}.{given}"
            if parent and not str(given).startswith(f"{parent}.")
            else str(given)
        )

    siblings = {full(task.id) for task in tasks}
    for task in tasks:
        own, status, title = full(task.id), (task.status or "").lower(), task.title or ""
        prompt = "\n\n".join(filter(None, [title, task.description, task.details]))
        item = Item(
            own, f"{place}, task {own}", title, prompt, task.test_strategy or "", parent=parent
        )
        # In a subtask a bare number is a sibling, if there is such a one besides itself.
        named = ((full(other), str(other)) for other in task.dependencies or ())
        item.needs = [
            near if near in siblings and (near != own or not parent) else far for near, far in named
        ]
        item.has_own_work = all(part.status == "cancelled" for part in task.subtasks or ())
        is_off = is_cancelled or status == "cancelled"
        if status in _FINISHED or is_off:
            item.left_out = FINISHED
        elif status == "deferred":
            item.left_out, item.is_postponed = status, True
        elif not task.subtasks and only_runs_tests(title, prompt):
            item.left_out = ONLY_TESTS
        yield item
        yield from _walk(task.subtasks or [], own, place, is_cancelled=is_off)
