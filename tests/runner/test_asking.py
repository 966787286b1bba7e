"""Approvals and questions from the real Claude Code."""

from tests.kit.claude_api import Call, Say
from tests.kit.states import LANDED, at_rest, refused, row

QUESTION = {
    "question": "Which format?",
    "header": "Format",
    "multiSelect": False,
    "options": [{"label": "CSV", "description": "Rows"}, {"label": "XML", "description": "Tags"}],
}


def tag(name):
    """A command that Claude Code asks about."""
    return Call("Bash", {"command": f"git tag {name}"})


def heard(api, marker):
    return str([r.body["messages"] for r in api.requests if r.marker == marker][-1])


def test_live_approvals_are_denied_or_allowed_for_the_whole_workflow(user):
    make = Call("Bash", {"command": "touch made"})
    first = [tag("no"), tag("yes"), tag("yes2"), make, Say("ok")]
    api = user.claude({"[a]": first, "[b]": [tag("yes"), Say("ok")]})
    user.workflow([{"prompt": "[a]"}, {"prompt": "[b]", "dependencies": [1]}])
    user.cdg("dag submit wf")

    asking = user.until(lifecycle="blocked")
    assert row(asking) == ("in-progress working", "blocked", None)
    assert "git tag no" in asking["waiting"]
    refused(user, "task approve 1 2", "Task 2", "waits for no approval")
    user.cdg("task deny 1 -m 'Not that name'")
    user.until(waiting=asking["waiting"].replace("tag no", "tag yes"))
    assert "Not that name" in heard(api, "[a]")
    assert "allows Bash(git tag" in user.cdg("task approve 1 --always").stdout

    assert row(at_rest(user, code=3)["1"]) == LANDED
    assert user.git("tag") == "yes\nyes2"
    assert not any("task 2: waits" in subject for subject in user.story())


def test_a_parked_approval_and_a_question_go_on_in_their_sessions(user):
    make = Call("Bash", {"command": "touch made"})
    ask = Call("AskUserQuestion", {"questions": [QUESTION]})
    scripts = {
        "[yes]": [tag("yes"), tag("yes"), make, Say("ok")],
        "[no]": [tag("no"), Say("Did without")],
        "[ask]": [ask, make, Say("ok")],
    }
    api = user.claude(scripts)
    tasks = [{"prompt": marker} for marker in scripts]
    user.workflow(tasks, parkAfter="1s", allowedTools=["Bash(touch:*)"])

    tasks = at_rest(user, "run wf", code=4)

    parked = ("pending on-hold", "blocked", "blocked (needs_approval)")
    assert [row(task) for task in tasks.values()] == [
        parked,
        parked,
        ("pending on-hold", "blocked", "blocked (question)"),
    ]
    assert "git tag yes" in tasks["1"]["waiting"] and "Which format?" in tasks["3"]["waiting"]
    refused(user, "task answer 1 -m yes", "needs_approval", "task approve -w wf 1")
    refused(user, "task approve 3", "question", "task answer -w wf 3")
    refused(user, "task answer 3", "-m")
    user.cdg("task approve 1")
    user.cdg("task deny 2 -m 'No tags'")
    user.cdg("task answer 3 -m 'Plain CSV'")

    tasks = at_rest(user)
    assert [task["outcome"] for task in tasks.values()] == ["done", "failed", "done"]
    assert user.git("tag") == "yes"
    assert "No tags" in heard(api, "[no]") and "Plain CSV" in heard(api, "[ask]")
    assert sum(subject.count("session opened") for subject in user.story()) == 3


def test_run_asks_for_approvals_at_a_terminal(user):
    user.claude({"[t]": [tag("no"), tag("yes"), Call("Bash", {"command": "touch a"}), Say("ok")]})
    user.workflow([{"prompt": "[t]"}])
    terminal = user.terminal()
    terminal.type("git cdg run wf -y")

    for times, reply in enumerate("ny", 1):
        terminal.wait_for("Allow it?", times)
        terminal.type(reply)

    terminal.wait_for("wf: 1 done")
    assert user.git("tag") == "yes"
