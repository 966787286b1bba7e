"""`dag amend`."""

import click

from gitdag.cli import common
from gitdag.cli.common import examples, get_project, print_result
from gitdag.cli.text import print_lines, safe, warn


@click.command(epilog=examples("git cdg dag amend feature", "git cdg dag amend -y"))
@common.workflow_argument
@common.yes_option
def amend(workflow: str | None, yes: bool) -> None:
    """Apply edits of the file and the config to a submitted workflow.

    It shows the difference and asks first. It can add tasks, change settings, and change tasks
    that are neither running nor reviewed.
    """
    from gitdag.cli.show.amend import proposal_lines
    from gitdag.ops import amend as ops

    project = get_project()
    proposal = ops.propose(project, workflow)
    print_lines(proposal_lines(proposal))
    for warning in proposal.loaded.warnings:
        warn(str(warning))
    if proposal.empty:
        click.echo(f"Nothing to amend in {safe(proposal.workflow)}.")
        return
    common.confirm(f"Apply this to {proposal.workflow}?", yes)
    print_result(ops.amend(project, proposal))
