"""`dag update`."""

import click

from gitdag.cli import common
from gitdag.cli.common import examples, get_project, print_result


@click.command(epilog=examples("git cdg dag update feature", "git cdg dag update --abort feature"))
@common.workflow_argument
@click.option("--abort", is_flag=True, help="Give up an update that could not land.")
def update(workflow: str | None, abort: bool) -> None:
    """Land the base branch's new commits on the integration branch.

    They land as a task's result does: a conflict goes to `mergeConflictAgent`, and the merged
    tree must pass `verify`.
    """
    from gitdag.ops import update as ops

    print_result(ops.update(get_project(), workflow, abort=abort))
