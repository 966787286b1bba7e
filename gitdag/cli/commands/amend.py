"""`dag amend`."""

import click

from gitdag.cli import common
from gitdag.cli.common import examples, get_project, print_done, print_lines
from gitdag.cli.text import echo, paint, safe, warn

_CHANGE_COLOURS = {"+ ": "green", "- ": "red", "~ ": "cyan", "! ": "yellow"}


@click.command(epilog=examples("git cdg dag amend feature", "git cdg dag amend -y"))
@common.workflow_argument
@common.yes_option
def amend(workflow: str | None, yes: bool) -> None:
    """Apply edits of the file and the config to a submitted workflow.

    It shows the difference and asks first. It can add tasks, change settings, and change tasks
    that are neither running nor reviewed.
    """
    from gitdag.ops import amend as ops

    project = get_project()
    proposal = ops.propose(project, workflow)
    print_lines(paint(safe(line), _CHANGE_COLOURS.get(line[:2])) for line in proposal.lines)
    for warning in proposal.warnings:
        warn(warning)
    if proposal.empty:
        echo(f"Nothing to amend in {safe(proposal.workflow)}.")
        return
    common.confirm(f"Apply this to {proposal.workflow}?", yes)
    print_done(ops.amend(project, proposal))
