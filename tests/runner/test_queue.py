"""Workflows that wait for one another, and how a command picks one."""

from tests.kit.states import MAKE, UPSTREAM_HOLD, at_rest, refused, reviewed, row, standing


def submit(user, *names):
    """Workflows of one task, each of which waits for its own review."""
    for name in names:
        user.workflow([MAKE], name, dagAutoAccepted="none")
        user.cdg(f"dag submit {name}")


def pairs(user):
    return {
        each["name"]: each["result"] or each["reason"] or each["substatus"]
        for each in user.json("status")["workflows"]
    }


def test_a_queue_runs_in_order_and_run_waits_for_its_turn(user):
    gate = user.gate()
    user.workflow([f"{gate}; {MAKE}"], "zulu")
    user.workflow([MAKE], "alpha")
    user.cdg("dag submit zulu")
    user.cdg("dag submit alpha")
    following, waiting = user.start("run", "alpha"), user.start("wait", "alpha")
    gate.wait_until_reached()

    assert list(pairs(user).items()) == [("zulu", "working"), ("alpha", "blocked")]
    assert row(user.task(1, "alpha")) == ("pending blocked", "queued", "blocked (queued)")
    assert user.json("dag status")["name"] == "zulu"
    user.commit({"later": "on main\n"})
    gate.open()

    for process in (following, waiting):
        assert "alpha: 1 done" in process.communicate()[0]
        assert process.returncode == 0
    assert user.files("cdg/alpha/integration") == {"README", "later", "1.txt"}
    assert user.json("dag status")["name"] == "alpha"


def test_decisions_hold_and_cascade_along_the_queue(user):
    submit(user, "a", "b", "c", "d", "e")
    assert "waits for a to be reviewed" in user.cdg("wait b", code=4).stdout

    refused(user, "dag review cancel", "b, c, d, e", "--downstream", name="a")
    said = user.cdg("dag review accept --downstream hold").stdout
    assert "b: is held" in said and "e: is held" in said
    assert pairs(user) == {"a": "accepted"} | dict.fromkeys("bcde", "upstream_hold")
    assert (standing(user, "b"), row(user.task(1, "b"))) == ("pending on-hold", UPSTREAM_HOLD)

    user.cdg("dag recover c")
    assert at_rest(user, "wait c")["1"]["reason"] == "queued"
    user.cdg("dag review cancel b --downstream proceed")
    assert at_rest(user, "wait c")["1"]["outcome"] == "done"

    assert "e: is deferred too" in user.cdg("dag review defer c").stdout
    assert pairs(user) == {"a": "accepted", "b": "cancelled"} | dict.fromkeys("cde", "deferred")
    assert user.task(1, "e")["result"] == "unreviewed"
    user.cdg("dag review clear e")
    assert at_rest(user, "run e", code=4)["1"]["outcome"] == "done"


def test_clearing_the_head_lets_the_next_one_begin(user):
    submit(user, "a", "b")
    at_rest(user, "wait a")

    user.cdg("dag review clear a")
    user.cdg("dag submit a")

    assert at_rest(user, "wait b")["1"]["outcome"] == "done"
    assert user.json("dag status a")["waitsFor"] == "b"
    user.cdg("dag review cancel --downstream cascade")
    assert pairs(user) == {"a": "cancelled", "b": "cancelled"}


def test_names_in_use_and_several_heads(user):
    user.workflow([reviewed(MAKE)])
    user.workflow([reviewed(MAKE)], "other", queue="side")
    at_rest(user, "run wf", code=4)
    assert at_rest(user, "run other", code=4)["1"]["status"] == "done"

    refused(user, "task review accept 1", "wf, other", "-w")
    refused(user, "dag submit wf", "already been submitted", "--as", "--again")
    refused(user, "dag submit wf --as OTHER", "other has already been submitted")
    refused(user, "dag submit wf --as a..b", "cannot be a git ref")
    refused(user, "dag submit wf --as ''", "must start with")
    assert "Submitted wf-2" in user.cdg("dag submit wf --again").stdout
    assert "Submitted wf-3" in user.cdg("dag submit wf --again").stdout
    assert "Submitted mine" in user.cdg("dag submit .cdg/dags/wf.toml --as mine").stdout
    user.cdg("task review accept --dag other 1")
    at_rest(user, "wait other", code=0)

    user.cdg("dag review defer")
    user.cdg("dag review clear mine")
    assert at_rest(user, "run mine", code=4)["1"]["status"] == "done"


def test_a_missing_base_holds_the_workflow_until_it_exists(user):
    user.workflow([MAKE], baseRef="release")
    assert row(at_rest(user, "run wf", code=4)["1"])[2] == "blocked (base_missing)"
    assert "Needs you (1)" in user.cdg("summary", code=4).stdout
    refused(user, "task pause 1", "on hold with its workflow (base_missing)", "dag recover wf")
    assert "still held (base_missing): 'release'" in user.cdg("dag recover").stdout

    user.git("branch release")
    user.cdg("dag recover")

    at_rest(user, code=0)
