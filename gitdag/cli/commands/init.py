"""`init`."""

import click

from gitdag.cli.common import examples, get_project
from gitdag.cli.text import print_lines, safe


@click.command(epilog=examples("git cdg init", "git cdg init --remove"))
@click.option("--remove", is_flag=True, help="Take the git hooks out. Workflow files stay.")
def init(remove: bool) -> None:
    """Write a config and an example, and install the git hooks.

    It overwrites nothing and is safe to repeat. Hooks that you already have go on running; where
    husky, lefthook or core.hooksPath owns them, it prints the lines to add. No other command
    depends on it.
    """
    from gitdag.cli.show.init import init_lines, step_lines
    from gitdag.ops.init import init, remove_hooks

    project = get_project(quick=True)
    if remove:
        print_lines(
            map(safe, step_lines(remove_hooks(project)) or ["No git hooks were installed."])
        )
    else:
        print_lines(map(safe, init_lines(init(project))))
