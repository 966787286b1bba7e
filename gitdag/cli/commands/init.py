"""`init`."""

import click

from gitdag.cli.common import examples, get_project, print_lines
from gitdag.cli.text import safe


@click.command(epilog=examples("git cdg init", "git cdg init --remove"))
@click.option("--remove", is_flag=True, help="Take the git hooks out. Workflow files stay.")
def init(remove: bool) -> None:
    """Write a config and an example, and install the git hooks.

    It overwrites nothing and is safe to repeat. Hooks that you already have go on running; where
    husky, lefthook or core.hooksPath owns them, it prints the lines to add. No other command
    depends on it.
    """
    from gitdag.ops.init import init, remove_hooks

    project = get_project(quick=True)
    print_lines(map(safe, remove_hooks(project) if remove else init(project)))
