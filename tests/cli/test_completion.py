"""Each shell, interactive and on a terminal, completes what is typed when Tab is pressed."""

import shlex
from pathlib import Path

import pytest

from tests.cli.tty import Tty
from tests.kit.user import User, require_program

TYPED = {
    "git cdg summ": "summary",
    "cdg task review requ": "task review request-changes",
    "git cdg run nigh": "run nightly",
    "cdg task status -w feature do": "task status -w feature docs",
    "git cdg task review cancel --downstream ca": "task review cancel --downstream cascade",
    "cdg dag validate draft": "dag validate draft.yaml",
}
GIT_COMPLETION = (
    "/usr/share/bash-completion/completions/git",
    "/opt/homebrew/etc/bash_completion.d/git-completion.bash",
    "/Library/Developer/CommandLineTools/usr/share/git-core/git-completion.bash",
)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with User(tmp_path_factory.mktemp("completion")) as user:
        user.workflow([{"id": name, "command": "true"} for name in ("docs", "deploy")], "feature")
        user.workflow(["true"], "nightly")
        (user.path / "draft.yaml").touch()
        user.cdg("run", "feature", code=3)
        yield user


def for_bash():
    found = [path for path in GIT_COMPLETION if Path(path).exists()]
    if not found:
        require_program("git-completion.bash")
    return ["--norc"], f'. {found[0]}; eval "$(git cdg completion bash)"'


def for_zsh():
    return ["-f"], 'bindkey -e; autoload compinit; compinit -Du; eval "$(git cdg completion zsh)"'


@pytest.mark.parametrize(("shell", "prepare"), [("bash", for_bash), ("zsh", for_zsh)])
def test_tab_completes_commands_workflows_and_tasks(user, shell, prepare):
    flags, setup = prepare()
    with Tty(user, require_program(shell), *flags, "-i", env={"PS1": "ready> "}) as terminal:
        terminal.expect("ready> ")
        terminal.type(setup + "\n")
        for typed, completed in TYPED.items():
            terminal.expect("ready> ")
            # Ctrl-A goes to the start of the line, which is then echoed instead of run.
            terminal.type(f"{typed}\tEND\x01echo $((6 * 7)) \n")
            program = typed[: typed.index("cdg ")]
            terminal.expect(f"42 {program}cdg {completed} END")


def test_fish_offers_the_same(user):
    script = "git cdg completion fish | source; for typed in $argv; complete -C $typed; end"
    offered = user.sh(shlex.join([require_program("fish"), "-c", script, *TYPED])).splitlines()
    words = dict.fromkeys(line.split("\t")[0] for line in offered)
    assert list(words) == [completed.split()[-1] for completed in TYPED.values()]


def test_completion_leaves_out_ids_already_given_and_is_silent_outside_a_repository(user):
    assert user.cdg("__complete", "task", "kill", "docs", "d").stdout == "deploy\n"
    outside = user.cdg("__complete", "task", "kill", "", cwd=user.home)
    assert outside.stdout + outside.stderr == ""
