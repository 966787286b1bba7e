"""`status`, `dag status` and `task status`."""

import time
from typing import TYPE_CHECKING

import click

from gitdag.cli import common, looks
from gitdag.cli.common import examples, get_project, print_json, print_lines
from gitdag.cli.text import echo, is_terminal

if TYPE_CHECKING:
    from gitdag.ops.project import Project

WATCH_INTERVAL = 1.0


@click.command(epilog=examples("git cdg status", "git cdg status --watch"))
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@common.json_option
def status(watch: bool, as_json: bool) -> None:
    """List the workflows by phase, in queue order.

    A submitted workflow shows its [status] [substatus], and a reviewed one its result. With
    --watch and --json, each change is one line of JSON.
    """
    project = get_project(quick=True)
    if watch:
        _watch(project, as_json)
    else:
        looks.show_workflows(project, as_json)


def _watch(project: "Project", as_json: bool) -> None:
    from gitdag.cli.show.workflows import overview_lines
    from gitdag.ops.status import overview

    if is_terminal() and not as_json:
        from gitdag.cli.live import Region

        with Region() as region:
            while True:
                region.draw(overview_lines(overview(project)))
                time.sleep(WATCH_INTERVAL)
    shown = None
    while True:
        workflows = overview(project)
        if workflows != shown and as_json:
            print_json({"workflows": workflows}, compact=True)
        elif workflows != shown:
            print_lines(overview_lines(workflows))
            echo()
        shown = workflows
        time.sleep(WATCH_INTERVAL)


@click.command(epilog=examples("git cdg dag status", "git cdg dag status feature --json"))
@common.workflow_argument
@common.json_option
def dag_status(workflow: str | None, as_json: bool) -> None:
    """Show each task's state, and the command that moves it on.

    A task shows the board's [status] [substatus] until it is reviewed, and then its result.
    [pending] [blocked] only waits its turn; [pending] [on-hold] needs something done.
    """
    looks.show_workflow(get_project(quick=True), as_json, workflow)


@click.command(epilog=examples("git cdg task status 1", "git cdg task status -w feature 1 docs"))
@common.tasks_argument
@common.workflow_option
@common.json_option
def task_status(ids: list[str], workflow: str | None, as_json: bool) -> None:
    """Show all that is known of a task.

    That is its three views (board, lifecycle and outcome), where its work is, its attempts and
    cost, and the agent's last message. --json gives an object for one id, and a list for several.
    """
    looks.show_tasks(get_project(quick=True), as_json, workflow, ids)
