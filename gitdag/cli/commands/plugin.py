"""`plugin install` and `plugin uninstall`."""

import click

from gitdag.cli.common import examples, print_lines
from gitdag.cli.text import safe


@click.group(epilog=examples("git cdg plugin install"))
def plugin() -> None:
    """Teach your own Claude Code to write and supervise workflows."""


@plugin.command(epilog=examples("git cdg plugin install"))
def install() -> None:
    """Install the Claude Code plugin, or bring it up to date.

    It holds one skill and no hooks. Run this again after upgrading git cdg.
    """
    from gitdag.ops import plugin as ops

    print_lines(map(safe, ops.install()))


@plugin.command(epilog=examples("git cdg plugin uninstall"))
def uninstall() -> None:
    """Remove the Claude Code plugin."""
    from gitdag.ops import plugin as ops

    print_lines(map(safe, ops.uninstall()))
