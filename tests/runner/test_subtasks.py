"""`maxSubtasks`: a task that splits itself."""

import json
import re

import pytest

from tests.kit.claude_api import Call, Say
from tests.kit.runs import prompts, requests, run, write

TWO = [
    {"id": "x", "title": "Make x", "prompt": "do: echo 1 > src/x", "paths": ["src/x"]},
    {"id": "y", "prompt": "do: cp src/x src/y", "dependencies": ["x"]},
]


def splitting(user, *files, more=(), **keys):
    """Its agent writes one of `files` on each turn, and its subtasks do as they are told."""
    for number, text in enumerate(files):
        (user.home / f"file{number}").write_text(
            text if isinstance(text, str) else json.dumps(text)
        )
    agent = (
        "if [ $CDG_TASK = p ]; then cat >> ~/told; f=$(ls ~/file* | head -1); "
        'cat $f > "$CDG_SUBTASKS"; '
        "rm $f; else test -z \"$CDG_SUBTASKS\" && sed -n 's/^do: //p' | sh -e; fi"
    )
    user.commit({"src/keep": ""})
    parent = {"id": "p", "prompt": "Split.", "maxSubtasks": 2, "paths": ["src/**"], **keys}
    user.workflow([parent, *more], agent="mine", agents={"mine": {"command": agent}})


def test_subtasks_start_once_accepted_and_dependants_wait_for_them(user):
    last = {"command": "cp src/y z", "dependencies": ["p"]}
    splitting(user, {"tasks": TWO}, more=[last], autoAccepted="none")
    assert list(run(user, 4).tasks) == ["p", "2"]
    assert "Make x" in user.cdg("task status p").stdout

    run(user, 4, "task review accept p", "dag amend wf -y")
    run(user, 4, "task review accept p-x")
    rest = run(user, 0, "task review accept p-y")

    assert list(rest.tasks) == ["p", "p-x", "p-y", "2"] and user.show("z") == "1"


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"tasks": [{"id": "a", "prompt": "x", "command": "id"}]}, "command"),
        ({"tasks": [{"id": "a", "prompt": "x", "paths": ["**"]}]}, "wider than your own"),
        ({"tasks": [{"id": "a", "prompt": "x", "dependencies": ["a"]}]}, "itself"),
        ({"tasks": [{"id": n, "prompt": "x"} for n in "abc"]}, "at most 2"),
        ("tasks: [", "YAML"),
    ],
)
def test_a_wrong_file_is_a_red_round(user, wrong, words):
    splitting(user, wrong, "tasks:\n- id: 1\n  prompt: 'do: touch src/a'\n")
    assert list(run(user, 0).tasks) == ["p", "p-1"]
    assert words in (user.home / "told").read_text()


def test_claude_writes_the_file_without_an_approval(user):
    class Script(list):
        """The file's path is known only from the prompt."""

        def __getitem__(self, step):
            path = re.search(r"to the file (\S+),", prompts(requests(api, "[split]")[0])[0])[1]
            text = "tasks: [{id: a, prompt: '[part]'}]"
            read, fill = {"file_path": path}, {"file_path": path, "content": text}
            return [Call("Read", read), Call("Write", fill), Say("Split")][step]

    api = user.claude({"[split]": Script([None] * 3), "[part]": [write("a"), Say("Done")]})
    user.workflow([{"id": "p", "prompt": "[split]", "maxSubtasks": 1}])
    assert list(run(user, 0).tasks) == ["p", "p-a"] and user.files() == {"README", "a"}
