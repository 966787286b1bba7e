"""What the hooks of git and Claude Code call."""

import click

from gitdag.cli.common import examples, get_project, print_lines
from gitdag.cli.main import answer_claude_hook
from gitdag.cli.text import safe


@click.command(epilog=examples("git cdg hook git post-commit"))
@click.argument("name", metavar="HOOK", type=click.Choice(["post-commit", "post-merge"]))
def git_hook(name: str) -> None:
    """Record what the commit or merge just made means for a workflow.

    It wakes a live runner and starts none.
    """
    from gitdag.ops.hooks.git import after_git

    lines = after_git(get_project(quick=True), committed=name == "post-commit")
    print_lines(f"git cdg: {safe(line)}" for line in lines)


@click.command()
def claude_hook() -> None:
    """Record the Claude Code hook event that is on stdin."""
    raise click.exceptions.Exit(answer_claude_hook())
