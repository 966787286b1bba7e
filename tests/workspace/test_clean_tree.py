"""A task starts and ends on a clean tree, so no file of one reaches another's commit."""

import pytest

from tests.kit.runs import run


def changed_by(user, task_id):
    return set(user.git(f"diff --name-only cdg/wf/task/{task_id}^ cdg/wf/task/{task_id}").split())


def test_stray_changes_hold_the_next_task_and_go_to_a_snapshot(user):
    place = user.root / "place"
    user.workflow([f"pwd > {place}; touch one"], "earlier")
    run(user, 0, name="earlier")
    workspace = place.read_text().strip()
    user.sh("echo mine > notes; git add notes; git commit -qm Mine; touch loose", cwd=workspace)
    user.workflow(["ls > seen"])

    rest = run(user, 4)

    assert (rest.reasons, rest[1]["lifecycle"]) == (["workspace_dirty"], "queued")
    assert rest[1]["detail"] == f"{workspace} holds stray changes: loose, notes"
    assert user.sh("cat notes", cwd=workspace) == "mine"
    rest = run(user, 0, "task recover 1")
    assert user.show("seen").split() == ["README", "seen"]
    assert user.show("notes", "cdg/wf/snapshot/1-1") == "mine"
    assert "loose" in user.files("cdg/wf/snapshot/1-1")
    assert "cdg/wf/snapshot/1-1 holds work set aside (stray changes" in rest.notices


@pytest.mark.parametrize(("key", "file"), [("verify", "one"), ("completionHooks", "coverage")])
def test_leftovers_hold_the_workflow_and_reach_no_result(user, key, file):
    user.workflow(
        [
            {"command": "touch one", key: f"echo 97% > {file}"},
            {"command": "ls > seen", "dependencies": [1]},
        ]
    )

    rest = run(user, 3)

    assert rest.reasons == ["done", "dirty_exit"] and rest[2]["outcome"] == "blocked"
    workflow = rest.summary["workflow"]
    assert (workflow["reason"], workflow["next"]) == ("dirty_exit", ["git cdg dag recover wf"])
    assert f"left {file} behind" in workflow["detail"] and "dirty exit" in rest.notices
    run(user, 0, "dag recover wf")
    assert user.show(file, "cdg/wf/snapshot/workflow-1") == "97%" and user.show("one") == ""
    assert set(user.show("seen").split()) == user.files() == {"README", "one", "seen"}


def test_one_workspace_serves_untidy_tasks_and_passes_nothing_on(user):
    user.commit({"journal": "start\n"})
    places = user.root / "places"
    bookkeeping = "echo more >> journal; mkdir -p .state; echo $$ >> .state/log"
    tasks = [
        {
            "command": f"touch one; {bookkeeping}",
            "verify": bookkeeping,
            "completionHooks": bookkeeping,
            "allowDirty": ["journal", ".state/**"],
        },
        {"command": "echo out > .gitignore; mkdir out; touch out/built crashed; exit 1"},
        {"command": "git checkout -qb side; git init -q nested; touch nested/file; exit 1"},
        {"command": "touch four outside", "paths": "four"},
        {"command": "touch five"},
    ]
    for task in tasks:
        task["command"] = f"pwd >> {places}; {task['command']}"
    user.write(".cdg/config.toml", "maxWorkspaces = 1\n")
    user.workflow(tasks[:1], "first", maxConcurrency=1)
    run(user, 0, name="first")
    user.workflow(tasks[1:], maxConcurrency=1)

    rest = run(user, 3)

    assert rest.reasons == ["runner_failed", "runner_failed", "done", "done"]
    assert len(set(places.read_text().split())) == 1
    assert user.git("diff --name-only main cdg/first/integration") == "one"
    assert user.git("diff --name-only main cdg/wf/task/2-failed") == "nested/file"
    assert (changed_by(user, 3), changed_by(user, 4)) == ({"four"}, {"five"})
