"""Shelved results that land again after one of the landings under them was cleared."""

from tests.kit.runs import run


def test_cleared_work_does_not_come_back_under_a_mended_result(user):
    user.commit({"both": "base\n"})
    waits = {"autoAccepted": "none"}
    tasks = [
        {"command": "echo old > old", **waits},
        {"command": "echo two > both", **waits},
        {"command": "true", **waits},
        {"command": "echo four > both; echo four > four", "dependencies": [3], **waits},
        {"command": "echo five > five", "dependencies": [3], **waits},
    ]
    user.workflow(tasks, dagAutoAccepted="none")
    run(user, 3)
    run(user, 3, "task review accept 1")
    run(user, 4, "task review accept 3")  # 4 and 5 start on top of 1.
    run(user, 4, "task review accept 2 5")
    run(user, 4, "task review accept 4")
    user.cdg("dag review cancel")
    user.cdg("task review clear 1")
    tasks[0]["command"] = "echo new > new"
    user.workflow(tasks, dagAutoAccepted="none")

    rest = run(user, 4)
    assert rest[4]["reason"] == "merge_conflict"
    assert user.files() == {"README", "both", "five"}
    (rest.workspace(4) / "both").write_text("mended\n")
    run(user, 4, "task recover 4", "task review accept 1")
    assert user.files() == {"README", "both", "four", "five", "new"}
    assert user.show("both") == "mended"
