"""`task add`, and a workflow that is reopened by it."""

import pytest

from tests.kit.runs import run

OBEYS = {"agent": "mine", "agents": {"mine": {"command": "sed -n 's/^do: //p' | sh -e"}}}


@pytest.fixture
def accepted(user):
    user.workflow(["echo ran >> ~/runs; touch a"], **OBEYS)
    run(user, 0)
    return user


def test_a_task_joins_a_running_workflow_and_survives_amend(user):
    gate = user.gate()
    user.workflow([f"{gate}; echo 1 > a"], **OBEYS)
    user.cdg("dag submit wf")
    assert "no task" in user.cdg("task add x --after 9", code=1).stderr.lower()
    assert "empty" in user.cdg("task add ' '", code=1).stderr
    assert "nobody" in user.cdg("task add x --agent nobody", code=1).stderr

    user.cdg("task add - --after 1 --title Copy", input="do: cp a b")
    user.workflow(["true", {"id": "added-1", "command": "true"}], **OBEYS)
    assert "another id" in user.cdg("dag amend wf -y", code=1).stderr
    user.workflow([f"{gate}; echo 1 > a", "touch c"], **OBEYS)
    user.cdg("dag amend wf -y")
    gate.open()

    assert run(user, 0)["added-1"]["title"] == "Copy"
    assert user.files() == {"README", "a", "b", "c"}


@pytest.mark.parametrize("how", ["--merge", "--squash"])
def test_after_finish_only_the_new_work_is_shown_and_delivered(accepted, how):
    user = accepted
    user.cdg(f"finish wf {how}")
    user.commit({"a": "mine now\n"})

    run(user, 0, "task add -w wf 'do: touch b'")

    diff = user.cdg("dag diff wf").stdout
    assert "b/b" in diff and "b/a" not in diff
    assert not user.json("dag status wf")["merged"]
    user.cdg("prune -y")
    user.cdg(f"finish wf {how}")
    assert user.files("main") == {"README", "a", "b"} and user.show("a", "main") == "mine now"
    assert (user.home / "runs").read_text() == "ran\n"
    assert user.json("dag status wf")["merged"]


def test_cancelling_goes_back_only_to_what_was_delivered(accepted):
    user = accepted
    user.cdg("finish wf --merge")
    delivered = user.git("rev-parse cdg/wf/integration")
    user.workflow(["echo ran >> ~/runs; touch a", "touch b", "false"], **OBEYS)
    run(user, 3, "dag amend wf -y")
    assert "b" in user.files()

    user.cdg("dag review cancel wf")

    assert user.git("rev-parse cdg/wf/integration") == delivered
    assert user.task(1)["result"] == "auto-accepted"
    user.cdg("task add 'do: touch c'")
    user.cdg("wait wf", code=None)
    assert user.files() == {"README", "a", "c"}


def test_the_queue_behind_it_is_not_disturbed(accepted):
    user, gate = accepted, accepted.gate()
    user.workflow([f"{gate}; touch z", "touch y"], name="next", maxConcurrency=1)
    user.cdg("dag submit next")
    gate.wait_until_reached()

    run(user, 0, "task add -w wf 'do: touch b'")

    gate.open()
    run(user, 0, name="next")
    assert len(gate.arrivals()) == 1 and "b" in user.files()
