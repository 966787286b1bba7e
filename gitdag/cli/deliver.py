"""The two ends of a workflow, `plan` and `finish`; and `plugin`."""

import os
import signal
import sys
from typing import TYPE_CHECKING

import click

from gitdag.cli import common
from gitdag.cli.common import examples, get_project, print_done, print_lines
from gitdag.cli.interrupts import interrupt
from gitdag.cli.text import dollars, labelled, one_line, pad, paint, plural, safe, warn, width
from gitdag.errors import Refusal

if TYPE_CHECKING:
    from gitdag.ops.plan import Plan


def _tidy_up_when_ended() -> None:
    """A closed terminal or a `kill` then leaves as little behind as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: interrupt())


@click.command(
    epilog=examples(
        'git cdg plan "Add a CSV export of orders"',
        'git cdg plan "Move to TypeScript" --name typescript --model opus',
        "git cdg plan - --agent codex < goal.md",
    )
)
@click.argument("goal", nargs=-1, required=True, metavar="GOAL")
@click.option("--name", metavar="NAME", help="The workflow's name. By default, words of the goal.")
@click.option("--agent", metavar="NAME", help="Who plans: claude, codex or an agent of your own.")
@click.option("--model", metavar="MODEL", help="The model that plans.")
def plan(goal: tuple[str, ...], name: str | None, agent: str | None, model: str | None) -> None:
    """Have an agent read the repository and write a workflow file.

    The session is read-only, and what does not validate goes back to it. The file is written
    under .cdg/dags for you to read; nothing is submitted or overwritten. A plan cannot switch
    permission checks off. A GOAL of - is read from standard input.
    """
    from gitdag.ops import plan as ops

    _tidy_up_when_ended()
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if goal == ("-",) else None
    made = ops.plan(get_project(), " ".join(goal) if text is None else text, name, agent, model)
    print_lines(_plan_lines(made))
    for warning in made.loaded.warnings:
        warn(str(warning))
    print_lines(["", *labelled("Next", f"read the file, then: git cdg run {made.name}")])


def _plan_lines(made: "Plan") -> list[str]:
    from gitdag.ops.plan import grants

    tasks, policy = made.loaded.tasks, made.loaded.definition.task_auto_accepted
    path = one_line(os.path.relpath(made.path))
    cost = f" Planning cost {dollars(made.cost_usd)}." if made.cost_usd else ""
    lines = [paint(f"Wrote {path}: {plural(len(tasks), 'task')}.", bold=True) + cost]
    ids = max(width(task.id) for task in tasks)
    for task in tasks:
        asides = [f"after {', '.join(task.dependencies)}"] * bool(task.dependencies)
        asides += ["you review it"] * ((task.auto_accepted or policy) == "none")
        aside = paint(f"  ({'; '.join(asides)})", "dim") if asides else ""
        lines.append(f"  {pad(task.id, ids)}  {one_line(task.title)}{aside}")
    if found := grants(made.loaded):
        lines += ["", paint("Running it would run or allow these without asking:", bold=True)]
    for label, commands in found.items():
        lines += [line for command in commands for line in labelled(label, command, 2)]
    return lines


@click.command(
    epilog=examples(
        "git cdg finish feature --merge",
        'git cdg finish feature --squash -m "feat: export orders"',
        "git cdg finish feature --pr --draft",
    )
)
@common.workflow_argument
@click.option("--merge", is_flag=True, help="Make a merge commit on the base branch.")
@click.option("--squash", is_flag=True, help="Make one ordinary commit on the base branch.")
@click.option("--pr", is_flag=True, help="Push, and open a request on GitHub or GitLab.")
@click.option("--into", metavar="BRANCH", help="The branch to deliver to, in place of the base.")
@click.option(
    "-m", "--message", metavar="TEXT", help="The commit's subject or the request's title."
)
@click.option("--remote", metavar="NAME", help="With --pr: the remote to push to.")
@click.option(
    "program",
    "--with",
    type=click.Choice(["gh", "glab"]),
    help="With --pr: the program that opens it. By default the remote's host decides.",
)
@click.option("--draft", is_flag=True, help="With --pr: open it as a draft.")
def finish(
    workflow: str | None,
    merge: bool,
    squash: bool,
    pr: bool,
    into: str | None,
    message: str | None,
    remote: str | None,
    program: str | None,
    draft: bool,
) -> None:
    """Merge an accepted workflow, or open a request for it.

    --merge and --squash commit with your hooks, identity and signing, wherever the base branch
    is checked out, or if it is not. Uncommitted changes there, or a conflict, are refused before
    anything is touched. --pr needs gh or glab, and the request's body is the summary.
    """
    context = click.get_current_context()
    if merge + squash + pr > 1:
        raise click.UsageError("Give only one of --merge, --squash and --pr.", context)
    if not (merge or squash or pr):
        raise Refusal(
            "Say how to finish: --merge, --squash or --pr.",
            "--merge keeps every task's commits, --squash makes them one, "
            "and --pr opens a request.",
        )
    if not pr and (remote or program or draft):
        raise click.UsageError("--remote, --with and --draft go with --pr.", context)
    _tidy_up_when_ended()
    project, message = get_project(), (message or "").strip() or None
    if pr:
        from gitdag.ops.finish_request import open_request

        done = open_request(
            project, workflow, into=into, title=message, remote=remote, program=program, draft=draft
        )
    else:
        from gitdag.ops import finish as ops

        done = ops.finish(project, workflow, squash, into, message)
    print_done(done)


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
