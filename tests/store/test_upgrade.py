"""A state of format 1 is upgraded by the first write, and by nothing else."""

import fcntl
import json
import tomllib
from collections import Counter

import msgspec
import pytest

from gitdag.errors import Refusal
from gitdag.git.repo import Repo
from gitdag.model.records import Task, Workflow
from gitdag.store.formats.files import dump, record_path
from gitdag.store.formats.versions import downgrade, upgrade
from gitdag.store.local import WorkflowFiles, this_clone
from gitdag.store.store import Store
from gitdag.store.tip import remember
from tests.model.test_walk import Walk
from tests.store.test_format import FIXTURE, WORKFLOWS, what_is_shown

STATE = "cdg/wf/state"
FIELDS = json.loads((FIXTURE / "fields.json").read_text())


def stored(clone, path, commit=STATE):
    return tomllib.loads(clone.git(f"show {commit}:{path}"))


@pytest.fixture
def clone(user):
    clone = user.clone(FIXTURE / "repository.bundle")
    clone.cdg("restore")
    return clone


@pytest.fixture
def owner(clone):
    """The clone as its owner has it after installing a later git cdg."""
    repo = Repo.discover(clone.path)
    state, fields = Store(repo, "wf").read(), stored(clone, "workflow.toml")
    fields["owner"] = msgspec.to_builtins(this_clone(repo, create=True))
    files = {"workflow.toml": dump(fields)}
    tip = repo.objects.commit([state.tip], state.tip, files, "workflow: moved\n")
    clone.git(f"update-ref refs/heads/{STATE} {tip}")
    remember(repo, "wf", tip)
    WorkflowFiles(repo, "wf").trust(state.commands)
    return clone


def test_reading_writes_nothing(clone):
    before = clone.git("for-each-ref")
    for name in WORKFLOWS:
        what_is_shown(clone, name)
        clone.cdg(f"dag graph {name}")
    clone.cdg("status")
    assert clone.git("for-each-ref") == before
    assert stored(clone, "workflow.toml")["format"] == 1


def test_a_take_over_upgrades_every_task_in_its_one_transition(clone):
    old = clone.git(f"rev-parse {STATE}")
    clone.cdg("dag recover --take-over wf")
    clone.cdg("wait wf", code=None)
    first = clone.git(f"rev-list --first-parent --reverse {old}..{STATE}").split()[0]
    assert "upgraded to format 2" in clone.git(f"log -1 --format=%B {first}")
    assert stored(clone, "workflow.toml", first)["format"] == 2
    assert "commit" in stored(clone, record_path("tasks", "review"), first)["result"]
    # Trust goes by these two.
    assert not clone.git(f"diff --name-only {old} {first} -- definition.toml specs")


def test_a_runner_of_format_1_is_given_format_1_until_it_has_gone(owner):
    with (owner.path / ".git/cdg/workflows/wf/runner.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        owner.cdg("task review accept -w wf review")
    task = stored(owner, record_path("tasks", "review"))
    assert (stored(owner, "workflow.toml")["format"], task["situation"]) == (1, "landing")
    assert {f"Task.{key}" for key in task} <= FIELDS.keys()

    owner.cdg("task review accept -w wf empty")
    owner.cdg("wait wf", code=None)
    assert stored(owner, "workflow.toml")["format"] == 2
    assert owner.task("review")["outcome"] == "done"


def test_what_an_older_runner_is_given_has_only_its_fields_and_reads_back():
    for seed in range(20):
        walk = Walk(seed, Counter())
        for _ in range(100):
            walk.move()
            state = walk.world.state
            for record in (state.workflow, *state.tasks.values()):
                kind, fields = type(record), json.loads(msgspec.json.encode(record))
                try:
                    old = downgrade(fields, kind, 1)
                except Refusal:
                    assert kind is Workflow and (record.shared or record.update.onto)
                    continue
                assert {f"{kind.__name__}.{key}" for key in old} <= FIELDS.keys()
                back = msgspec.to_builtins(msgspec.convert(upgrade(old, kind, 1), kind))
                assert json.loads(json.dumps(downgrade(back, kind, 1))) == old, seed
                if kind is Task:
                    assert (old.get("commit"), old.get("run", 0)) == (
                        record.commit,
                        record.generation,
                    )
