import graphlib
import random

import pytest

from gitdag.config.graph import cycles
from gitdag.config.problems import Invalid

TASK = '[[tasks]]\nid = 1\ncommand = "true"\n'


def test_every_error_comes_at_once_with_its_line_and_fix(project):
    project.write(".cdg/config.toml", "\ntimeout = 30")
    problems = project.problems('''\
maxConcurency = 2
executionMode = "shared"
notify = "beep"

[[tasks]]
id = "build"
prompt = """
[[tasks]]
timeout = "inside text"
"""
dependencies = [
  "test",
  "lnit",
]
timeout = "soon"

[[tasks]]
id = "test"
command = "make"
dependencies = "build"

[[tasks]]
id = "lint"
agent = "cluade"
needs = [1]

[[tasks]]
"id" = "BUILD"
command = "make"
[tasks.resources]
gpu = -1

[[tasks]]
promt = "x"
''')
    expected = [
        ("line 2, timeout", "no unit", '"30s"'),
        ("line 1, maxConcurency", "unknown key", "'maxConcurrency'"),
        ("line 2, executionMode", "not a valid value", "shared-workspace"),
        ("line 3, notify", "does not belong here", ".cdg/config.toml"),
        ("line 11, task build, dependencies", "no task 'lnit'", "'lint'"),
        ("line 11, task build, dependencies", "build -> test -> build", "remove one"),
        ("line 15, task build, timeout", "not a duration", '"30m"'),
        ("line 22, task lint", "has no prompt", "add a prompt"),
        ("line 24, task lint, agent", "no agent 'cluade'", "'claude'"),
        ("line 25, task lint, needs", "unknown key", "'dependencies'"),
        ("line 28, task BUILD, id", "id of task build (line 5)", "its own id"),
        ("line 30, task BUILD, resources", "above 0", "like 2"),
        ("line 33, entry 5 of tasks", "has no id", "add one"),
        ("line 34, entry 5 of tasks, promt", "unknown key", "'prompt'"),
    ]
    assert [problem.file for problem in problems[:2]] == [".cdg/config.toml", ".cdg/dags/flow.toml"]
    for problem, (place, message, fix) in zip(problems, expected, strict=True):
        assert problem.place == place
        assert message in problem.message
        assert fix in problem.fix


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1h30m", 5400), ("500ms", 0.5), ("0.5s", 0.5), ("90 s", 90), ("2 Hours", 7200)],
)
def test_durations(project, text, seconds):
    assert project.load(f'{TASK}timeout = "{text}"').tasks[0].settings.timeout == seconds


@pytest.mark.parametrize(
    ("key", "bad"),
    [
        ("maxConcurrency", ["0", "-1", "true", "nan", "inf", "1.5", '"1,000"', "[2]", '""']),
        ("budgetUsd", ["0", "-1", "true", "nan", "inf", "1e999", '"1,50"']),
        ("timeout", ["30", '"0s"', '"-5s"', '"1h30"', '"5 parsecs"', '"400d"', "01:30:00", "nan"]),
        ("retryAfter", ["[5]", '"5s 15s"', "false"]),
        ("copy", ['"/etc/x"', '"../x"', '"a/../../x"', '"~/.env"', "'C:\\x'", '".git/config"']),
        ("allowDirty", ["'logs\\*.log'", '[""]', '[["a"]]']),
        ("verify", ["true", "{a = 1}"]),
        ("baseRef", ['"--all"', '"a b"']),
        ("queue", ['"a/b"']),
        ("mode", ['"acceptEdit"']),
        ("effort", ['"extreme"']),
        ("agents", ['"codex"']),
    ],
)
def test_bad_values(project, key, bad):
    for value in bad:
        (problem,) = project.problems(f"{key} = {value}\n{TASK}")
        assert problem.place == f"line 1, {key}"


def test_paths_are_tidied(project):
    (task,) = project.load(TASK + 'paths = ["./src//**", "docs/", "~$*.docx"]').tasks
    assert task.paths == ("src/**", "docs/", "~$*.docx")


@pytest.mark.parametrize("bad", ["0", "-1", '"a/b"', '"Workflow"', '"x-failed"', '"a..b"', '""'])
def test_bad_ids(project, bad):
    (problem,) = project.problems(TASK.replace("1", bad))
    assert problem.place.endswith(", id")


def test_leading_zeros_make_another_id(project):
    text = "tasks:\n- {id: 007, command: x}\n- {id: 8, command: x, dependencies: 7}"
    assert "did you mean '007'?" in project.problem(text, "yaml")


@pytest.mark.parametrize(("one", "other"), [("a", "a"), ("a", "A"), ("a", "a/b"), ("a/b/c", "A/b")])
def test_branches_collide(project, one, other):
    text = f'{TASK}branchName = "{one}"\n{TASK.replace("1", "2")}branchName = "{other}"'
    assert f"'{other}' collides with '{one}' of task 1" in project.problem(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TASK + 'branchName = "cdg/x"', "under 'cdg/'"),
        (TASK + "dependencies = 1", "depends on itself"),
        (TASK + 'agent = "codex"', "beside command"),
        (TASK + 'prompt = "a"\ndetails = "b"', "same key as 'prompt'"),
        (TASK.replace("[[tasks]]", "[tasks]"), "must be a list of tasks"),
        (TASK.replace("tasks", "task"), "did you mean 'tasks'?"),
        ('tasks = ["do it"]', "must be a table"),
        (TASK + '"\\u001b[2J" = 1', "\\x1b[2J: unknown key"),
    ],
)
def test_one_mistake_gives_one_problem(project, text, expected):
    assert expected in project.problem(text)


def test_largest_workflow_with_one_long_cycle_and_many_typos(project):
    size = 20_000
    task = '[[tasks]]\nid="t{0}"\ncommand="x"\ndependencies="t{1} t{0}x"\n'
    with pytest.raises(Invalid) as caught:
        project.load("".join(task.format(n, (n + 1) % size) for n in range(size)))
    problems = caught.value.problems
    assert len(problems) == size + 1
    assert problems[0].fix == "did you mean 't0'?"
    assert "t9 -> (19,980 more) -> t19990" in problems[1].message
    assert caught.value.message.endswith("... and 19,951 more")


def test_cycles_are_real_disjoint_and_never_missed():
    chance = random.Random(1)
    for _ in range(500):
        nodes = list("abcdefgh")
        edges = {node: chance.sample(nodes, chance.choice([0, 0, 1, 2])) for node in nodes}
        found = list(cycles(edges))
        members = [node for cycle in found for node in cycle]
        assert len(members) == len(set(members))
        for cycle in found:
            assert all(node in edges[cycle[index - 1]] for index, node in enumerate(cycle))
        rest = {node: set(edges[node]) - set(members) for node in nodes if node not in members}
        graphlib.TopologicalSorter(rest).prepare()  # Raises if a cycle is left.
