"""The steps between formats. An older record is upgraded as it is read."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gitdag.model.records import FORMAT, Task, Workflow
from gitdag.store.formats import v1

Fields = dict[str, Any]


class Migration(NamedTuple):
    up: Callable[[Fields], Fields]
    down: Callable[[Fields], Fields]  # For as long as a runner of that format is at work.


# From each format to the next. Definitions and specs have none: trust goes by their object ids.
_MIGRATIONS: dict[int, dict[type, Migration]] = {
    1: {
        Workflow: Migration(v1.upgrade_workflow, v1.downgrade_workflow),
        Task: Migration(v1.upgrade_task, v1.downgrade_task),
    },
}


def upgrade(fields: Fields, kind: type, version: int) -> Fields:
    for migration in _between(kind, version):
        fields = migration.up(fields)
    return fields


def downgrade(fields: Fields, kind: type, version: int) -> Fields:
    for migration in reversed(_between(kind, version)):
        fields = migration.down(fields)
    return fields


def _between(kind: type, version: int) -> list[Migration]:
    steps = (_MIGRATIONS[older] for older in range(version, FORMAT))
    return [step[kind] for step in steps if kind in step]
