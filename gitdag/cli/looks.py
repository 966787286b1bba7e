"""What the three status commands print, and a way to them that does not import click."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from gitdag.cli.text import echo, print_json, print_lines, warn_once

if TYPE_CHECKING:
    from gitdag.ops.project import Project


def shortcut(arguments: Sequence[str]) -> Callable[[], None] | None:
    """The command, if it is a status in its plainest form. Any other form is click's to parse."""
    as_json = arguments[-1:] == ["--json"]
    words = list(arguments[:-1] if as_json else arguments)
    workflow = None
    if words[:3] == ["task", "status", "-w"] and len(words) > 3:
        workflow = words.pop(3)
        del words[2]
    if any(word.startswith("-") for word in (*words, workflow or "")):
        return None
    show: Callable[[Project, bool], None]
    match words:
        case ["status"]:
            show = show_workflows
        case ["dag", "status", *names] if len(names) < 2:
            show = partial(show_workflow, workflow=names[0] if names else None)
        case ["task", "status", task_id]:
            show = partial(show_tasks, workflow=workflow, ids=[task_id])
        case _:
            return None
    return partial(_look, show, as_json)


def _look(show: Callable[["Project", bool], None], as_json: bool) -> None:
    from gitdag.ops.project import Project

    project = Project.find(quick=True)
    try:
        show(project, as_json)
    finally:
        warn_once(project.warnings)


def show_workflows(project: "Project", as_json: bool) -> None:
    from gitdag.cli.show.workflows import overview_lines
    from gitdag.ops.status import overview

    if as_json:
        print_json({"workflows": overview(project)})
    else:
        print_lines(overview_lines(overview(project)))


def show_workflow(project: "Project", as_json: bool, workflow: str | None) -> None:
    from msgspec import to_builtins

    from gitdag.cli.show.workflows import report_lines
    from gitdag.ops.status import report

    found = report(project, workflow)
    if as_json:
        print_json(to_builtins(found.workflow) | {"tasks": found.tasks, "notices": found.notices})
    else:
        print_lines(report_lines(found.workflow, found.tasks, found.notices))


def show_tasks(project: "Project", as_json: bool, workflow: str | None, ids: list[str]) -> None:
    from gitdag.cli.show.task import task_json, task_lines
    from gitdag.ops.status import task_reports

    reports = task_reports(project, workflow, ids)
    if as_json:
        documents = [task_json(report) for report in reports]
        print_json(documents if len(ids) > 1 else documents[0])
    else:
        echo("\n\n".join("\n".join(task_lines(report)) for report in reports))
