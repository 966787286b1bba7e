import os
import shlex
import sys
from importlib.metadata import version

import pytest

from gitdag.cli.exits import exit_code_of
from gitdag.errors import Refusal


def test_every_way_in_is_the_same_program(user):
    for program in ("git cdg", "cdg", f"{shlex.quote(sys.executable)} -m gitdag"):
        assert user.sh(f"{program} --version") == f"git cdg {version('gitdag')}"
    assert user.sh("cdg task review -h").startswith("Usage: git cdg task review ")
    assert user.cdg("dag", code=2).stderr.startswith("Usage: git cdg dag ")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("stauts", "Did you mean 'git cdg status'?"),
        ("approve 1", "Did you mean 'git cdg task approve'?"),
        ("task accept 1", "'git cdg task review accept'"),
        ("task status", "Missing argument 'ID...'"),
        ("task review cancel 1 -k -p", "Give -k or -p, not both."),
        ("task review cancel 1 --code keep", "'keep' is not one of"),
        ("dag recover --offline", "--offline goes with --take-over."),
        ("dag diff --json --stat", "takes no git options"),
    ],
)
def test_wrong_usage_exits_2_and_points_to_help(user, typed, said):
    result = user.cdg(typed, code=2)
    assert result.stdout == ""
    assert result.stderr.startswith("error: ")
    assert said in result.stderr
    assert result.stderr.endswith(" -h\n")


def test_a_refusal_is_an_error_and_a_hint_on_stderr(user):
    outside = user.cdg("status", "--json", cwd=user.home, code=1)
    assert outside.stdout == ""
    assert [line.split(":")[0] for line in outside.stderr.splitlines()] == ["error", "hint"]
    assert "-m" in user.cdg("task", "answer", "1", code=1).stderr


def test_an_invalid_file_is_explained_in_words_and_in_json(user):
    user.workflow([{"command": "true", "dependencies": [7]}], "bad", maxConcurency=2)
    assert "2 problems found" in user.cdg("dag", "validate", "bad", code=1).stderr
    report = user.json("dag", "validate", "bad", code=1)
    assert report["valid"] is False
    assert [set(problem) for problem in report["problems"]] == [
        {"file", "place", "message", "fix"}
    ] * 2


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (
            Refusal("No \x1b[2Jway.", "One\nor two"),
            "error: No \\x1b[2Jway.\nhint: One\n      or two",
        ),
        (PermissionError(13, "Permission denied", "a/b"), "error: a/b: Permission denied\nhint: "),
        (KeyError("x"), "KeyError: 'x'\nhint: "),
    ],
)
def test_no_error_is_a_traceback_unless_asked_for(error, said, capsys, monkeypatch):
    def fail():
        raise error

    monkeypatch.delenv("CDG_DEBUG", raising=False)
    assert exit_code_of(fail) == 1
    assert said in capsys.readouterr().err
    monkeypatch.setenv("CDG_DEBUG", "1")
    if isinstance(error, Refusal):
        assert exit_code_of(fail) == 1
    else:
        with pytest.raises(type(error)):
            exit_code_of(fail)


def test_a_closed_pipe_is_quiet(user):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        for command in ("status", "schema"):
            process = user.start(command, stdout=closed)
            assert (process.communicate()[1], process.returncode) == ("", 141)


def imported_by(user, *arguments, **more):
    listing = user.cdg(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, **more).stderr
    return {line.rpartition("|")[2].strip() for line in listing.splitlines()}


def test_the_quick_commands_load_nothing_heavy(user):
    heavy = {
        "pygit2",
        "rich.console",
        "psutil",
        "ruamel",
        "yaml",
        "textual",
        "asyncio",
        "distributed",
    }
    by_status = imported_by(user, "status")
    assert "gitdag" in by_status
    assert not by_status & heavy
    assert not imported_by(user, "hook", "claude", input="{}") & {*heavy, "click", "rich"}
    assert not imported_by(user, "-h") & {"textual", "distributed"}


@pytest.mark.parametrize("payload", ["not json", '{"hook_event_name": "Stop"}'])
def test_the_claude_hook_is_silent_about_what_is_not_ours(user, payload):
    result = user.cdg("hook", "claude", input=payload, cwd=user.home)
    assert result.stdout + result.stderr == ""
