"""Setting up and looking after a repository: `init`, `doctor`, `prune` and the git hooks."""

import click

from gitdag.cli import common
from gitdag.cli.common import examples, get_project, print_json, print_lines
from gitdag.cli.exits import REFUSED
from gitdag.cli.text import labelled, paint, plural, safe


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


@click.command(epilog=examples("git cdg doctor", "git cdg doctor --fix"))
@click.option("--fix", is_flag=True, help="Repair what can be repaired without loss.")
@common.json_option
def doctor(fix: bool, as_json: bool) -> None:
    """Check git, agents, hooks and every state against its refs.

    Each finding comes with its fix, and any finding makes the exit code 1. --fix loses no work and
    starts no task. --json gives `findings`, `fixed` and `notes`.
    """
    from gitdag.ops.doctor import examine

    report = examine(get_project(), fix)
    if as_json:
        print_json(report)
    else:
        lines = [line for note in report.notes for line in labelled("note", note)]
        for finding in report.fixed:
            lines += labelled("fixed", finding.problem, colour="green")
        for finding in report.findings:
            lines += labelled(finding.area, finding.problem, colour="red")
            lines += labelled("fix", finding.fix, indent=2)
        count = len(report.findings)
        print_lines([*lines, plural(count, "finding") if count else paint("All is well.", "green")])
    if report.findings:
        click.get_current_context().exit(REFUSED)


@click.command(
    epilog=examples(
        "git cdg prune", "git cdg prune -y --remote feature", "git cdg prune --force old"
    )
)
@click.argument("workflows", metavar="[WF]...", nargs=-1, shell_complete=common.complete_workflow)
@click.option("--force", is_flag=True, help="Prune the named workflows even if they are unmerged.")
@click.option("--remote", is_flag=True, help="Also delete the branches that this clone pushed.")
@common.yes_option
@click.option("as_json", "--json", is_flag=True, help="Only list, as JSON.")
def prune(workflows: tuple[str, ...], force: bool, remote: bool, yes: bool, as_json: bool) -> None:
    """Remove merged workflows and idle workspaces.

    It lists what would go, then asks. A workflow goes with its branches, snapshots and logs; a
    squash counts as a merge. Unsaved files in an idle workspace are put on a branch first.
    """
    from gitdag.ops.prune import carry_out, plan_pruning

    if force and not workflows:
        raise click.UsageError("--force drops work, so name the workflows that it is for.")
    project = get_project()
    plan = plan_pruning(project, workflows, force=force, remote=remote)
    if as_json:
        print_json(plan)
        return
    lines = [f"Keeping {kept.name}: {kept.why}" for kept in plan.kept]
    for doomed in plan.workflows:
        lines += [f"Workflow {doomed.name} ({doomed.why}):", *(f"  {r}" for r in doomed.refs)]
        lines += [f"  what this clone pushed to {name}" for name in doomed.remotes]
        lines += [f"  (keeping {name}, which is yours now)" for name in doomed.kept_branches]
    if plan.workspaces:
        lines += ["Idle workspaces:", *(f"  {path}" for path in plan.workspaces)]
    if not plan.workflows and not plan.workspaces:
        print_lines(map(safe, [*lines, "There is nothing to prune."]))
        return
    print_lines(map(safe, lines))
    common.confirm("Remove these?", yes)
    for line in carry_out(project, plan, force=force):
        print_lines([safe(line)])


@click.command(epilog=examples("git cdg hook git post-commit"))
@click.argument("name", metavar="HOOK", type=click.Choice(["post-commit", "post-merge"]))
def git_hook(name: str) -> None:
    """Record what the commit or merge just made means for a workflow.

    It wakes a live runner and starts none.
    """
    from gitdag.ops.git_hook import after_git

    lines = after_git(get_project(quick=True), committed=name == "post-commit")
    print_lines(f"git cdg: {safe(line)}" for line in lines)
