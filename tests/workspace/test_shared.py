"""Tasks that run in the user's own checkout."""

from tests.kit.states import (
    AWAITING,
    CANCELLED,
    KILLED,
    LANDED,
    MAKE,
    after,
    at_rest,
    refused,
    reviewed,
    row,
)
from tests.kit.user import wait_for

SHARED = {"executionMode": "shared-workspace"}


def changed(user):
    return {line.split()[1] for line in user.git("status --porcelain").splitlines()} - {".cdg/"}


def test_results_stay_as_uncommitted_changes(user):
    strays = {"command": f"{MAKE}; echo more >> README", "paths": ["*.txt"]}
    tasks = [strays, after(1, "cp 1.txt 2.txt"), "true", reviewed("true"), reviewed(MAKE)]
    user.workflow([*tasks, f"{MAKE}; exit 1"], **SHARED)
    head, index = user.git("rev-parse HEAD"), user.git("ls-files --stage")

    tasks = at_rest(user, "run wf", code=3)

    assert [row(tasks[n]) for n in "12345"] == [LANDED] * 3 + [AWAITING] * 2
    assert [n for n, task in tasks.items() if task["zeroOutput"]] == ["3", "4"]
    assert {(task["branch"], task["commit"]) for task in tasks.values()} == {(None, None)}
    assert user.branches() == {"state", "task/6-failed"}
    assert "outside `paths`: README" in user.cdg("summary", code=3).stdout
    assert user.cdg("task diff 5 --name-only").stdout == "5.txt\n"
    refused(user, "task review cancel 5 --code discard", "shared workspace", "--code")
    refused(user, "task review rework 5", "request-changes")
    refused(user, "dag review cancel --code commit", "shared workspace")

    assert str(user.path) in user.cdg("task review revise 5").stdout
    user.cdg("task review cancel 5 6")
    user.cdg("task review accept 4")
    assert row(at_rest(user, code=0)["5"]) == CANCELLED
    assert changed(user) == {"README", "1.txt", "2.txt", "5.txt", "6.txt"}
    assert set(user.cdg("dag diff --name-only").stdout.split()) == changed(user)
    refused(user, "finish wf --merge", "shared")
    user.cdg("task review clear 1")
    user.cdg("dag review clear wf")
    assert changed(user) == {"README", "1.txt", "2.txt", "5.txt", "6.txt"}
    assert (user.git("rev-parse HEAD"), user.git("ls-files --stage")) == (head, index)
    assert len(user.git("worktree list").splitlines()) == 1


def test_a_dirty_checkout_holds_it_until_recover_takes_a_baseline(user):
    gate = user.gate()
    user.git("config cdg.snapshotSeconds 1")
    user.write("mine", "the user's own\n")
    user.workflow([f"{MAKE}; {gate}"], **SHARED)

    held = at_rest(user, "run wf", code=4)["1"]
    assert row(held) == ("pending on-hold", "queued", "blocked (workspace_dirty)")
    assert "mine" in held["detail"]
    refused(user, "task recover 9", "no task '9'")
    user.cdg("task recover 1")

    assert user.show("mine", "cdg/wf/snapshot/workflow-1") == "the user's own"
    gate.wait_until_reached()
    wait_for(lambda: "snapshot/1-live" in user.branches())
    user.cdg("task kill 1")
    assert row(user.task()) == KILLED
    assert user.show("1.txt", "cdg/wf/task/1-blocked") == "made"
    gate.open()
    user.cdg("dag recover")
    assert not at_rest(user, code=0)["1"]["zeroOutput"]
    assert user.cdg("dag diff --name-only").stdout == "1.txt\n"
    assert changed(user) == {"mine", "1.txt"}


def test_one_such_workflow_runs_at_a_time_whatever_its_queue(user):
    user.workflow([reviewed(MAKE)], **SHARED)
    user.workflow([MAKE], "second", queue="side", **SHARED)
    at_rest(user, "run wf", code=4)
    assert at_rest(user, "run second", code=4)["1"]["reason"] == "queued"

    user.git("add 1.txt && git commit -qm Mine")
    user.cdg("dag review accept wf")

    done = at_rest(user, "wait second", code=0)["1"]
    assert row(done) == LANDED and done["zeroOutput"]
