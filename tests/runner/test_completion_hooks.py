"""`completionHooks`: a red one reverts nothing, holds dependants, and has ways back to green."""

import pytest

from tests.kit.runs import once_landed, run

GENERATE = "cp source generated"
TASKS = [
    {"command": "echo new > source", "completionHooks": [GENERATE]},
    {"command": "cp generated seen", "dependencies": [1]},
    "touch unrelated",
]


@pytest.fixture
def stale(user):
    user.commit({"source": "old\n", "generated": "old\n"})
    user.workflow(TASKS)
    rest = run(user, 3)
    assert rest.reasons == ["hook_failed", "upstream_hook_failed", "done"]
    return rest


def test_a_stale_file_is_named_and_a_commit_on_the_integration_branch_mends_it(user, stale):
    assert stale[1]["detail"] == f"`{GENERATE}` changed generated"
    assert (user.show("source"), user.show("generated")) == ("new", "old")
    assert user.show("generated", "cdg/wf/snapshot/1-1") == "new"
    assert "hook" in user.cdg("dag review accept wf", code=1).stderr
    assert run(user, 3, "task recover 1").reasons == stale.reasons

    user.git("switch -q cdg/wf/integration")
    user.sh("git checkout cdg/wf/snapshot/1-1 -- generated; git commit -qm Regenerate")
    run(user, 0, "task recover 1")

    assert user.show("seen", "cdg/wf/task/2") == "new"
    assert user.git("status --porcelain --untracked-files=no") == ""


def test_a_recovered_dependant_goes_on_and_may_be_the_fix(user, stale):
    user.workflow([TASKS[0], {**TASKS[1], "command": GENERATE}, TASKS[2]])

    rest = run(user, 3, "dag amend wf -y", "task recover 2")

    assert rest.reasons == ["hook_failed", "done", "done"]
    assert run(user, 0, "task recover 1").reasons == ["done"] * 3


def test_hooks_run_in_order_on_the_landed_commit_and_amend_corrects_them(user):
    gate, record = user.gate(), user.root / "record"
    hooks = [f"git rev-parse HEAD > {record}; {gate}", "echo 'lint: 2 errors'; exit 4"]
    hooks.append(f"rm {record}")
    second = {"command": f"touch second; {once_landed('first')}", "completionHooks": hooks}
    graph = ["touch first", second, {"command": "touch third", "dependencies": [2]}]
    user.workflow(graph)
    user.cdg("dag submit wf")
    gate.wait_until_reached()

    tasks = user.tasks()
    assert (tasks["2"]["outcome"], tasks["3"]["reason"]) == (None, "dependency_blocked")
    user.cdg("summary wf", code=1)
    gate.open()

    assert run(user, 3)[2]["detail"].endswith("exit 4` exited 4: lint: 2 errors")
    assert record.read_text().strip() == user.git("rev-parse cdg/wf/integration")
    assert user.files() == {"README", "first", "second"}

    second["completionHooks"] = ["test -e second"]
    user.workflow(graph)
    assert run(user, 0, "dag amend wf -y", "dag recover wf").reasons == ["done"] * 3
