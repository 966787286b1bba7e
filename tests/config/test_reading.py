"""Files as people save them, and files past the limits."""

import json
import os
from pathlib import Path

import pytest

from gitdag.config.load import load
from gitdag.config.problems import Invalid

TOML = '''\
maxConcurrency = 2
verify = ["make test"]
taskAutoAccepted = "none"
[[tasks]]
id = 1
prompt = """
Café
two
"""
[[tasks]]
id = "Docs"
dependencies = [1]
agent = "manual"
[[tasks]]
id = 3
dependencies = [1, "Docs"]
command = "true"
'''
YAML = """\
maxConcurrency: 2
verify: [make test]
taskAutoAccepted: none
tasks:
  - id: 1
    prompt: |
      Café
      two
  - {id: Docs, dependencies: [1], agent: manual}
  - id: 3
    dependencies: [1, Docs]
    command: true
"""
BOTH = pytest.mark.parametrize(("text", "suffix"), [(TOML, "toml"), (YAML, "yaml")], ids=["t", "y"])


@BOTH
def test_saved_and_typed_forms_give_the_clean_result(project, text, suffix):
    clean = project.load(TOML)
    assert [task.title for task in clean.tasks] == ["Café", "Docs", "true"]
    assert clean.tasks[0].prompt == "Café\ntwo\n"
    assert clean.tasks[2].dependencies == ("1", "Docs")
    assert project.load(text, suffix) == clean
    changes = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("maxConcurrency", "\ufeffmaxConcurrency"),
        ("maxConcurrency", "max_concurrency"),
        ("maxConcurrency", "MAX-CONCURRENCY"),
        ("tasks", "Tasks"),
        ("none", "None"),
        ("manual", "Manual"),
        ("prompt", "details"),
        ("[1]", '"1"'),
        (" 2\n", ' "2"\n'),
        ('[1, "Docs"]' if suffix == "toml" else "[1, Docs]", '"1, DOCS, 1"'),
        ('["make test"]' if suffix == "toml" else "[make test]", '"make test"'),
    ]
    for old, new in changes:
        assert old in text
        assert project.load(text.replace(old, new), suffix) == clean, new


@BOTH
def test_other_encodings_and_pasted_text_name_the_cause(project, text, suffix):
    for encoding in ("utf-16", "utf-16-le", "utf-32"):
        assert "UTF-16" in project.problem(text.encode(encoding), suffix)
    assert "line 7: is not UTF-8" in project.problem(text.encode("cp1252"), suffix)
    assert "Markdown" in project.problem(f"```\n{text}```\n", suffix)
    assert "no-break" in project.problem(f"{text}\xa0\xa0timeout: 5m\n", suffix)
    assert "no-break" in project.problem(text.replace(" 2\n", "\xa0 2\n"), suffix)
    assert "has no tasks" in project.problem("", suffix)


@pytest.mark.parametrize("typed", ["No", "1.10", "007", "null", "True", "2024-01-02", "1e3"])
def test_yaml_scalars_stay_as_typed(project, typed):
    text = f"tasks:\n- {{id: {typed}, title: {typed}, command: x}}"
    (task,) = project.load(text, "yaml").tasks
    assert (task.id, task.title) == (typed, typed)


def test_toml_scalars_stay_as_typed(project):
    (task,) = project.load("[[tasks]]\nid = 1.10\ntitle = 2024-01-02\ncommand = true").tasks
    assert (task.id, task.title, task.command) == ("1.10", "2024-01-02", "true")


def test_metadata_is_kept_as_json(project):
    text = "metadata: {a: [1, 2.5, true, null, No, '3', .nan, 1e999], Max_B: é}\n" + YAML
    expected = {"a": [1, 2.5, True, None, "No", "3", ".nan", "1e999"], "Max_B": "é"}
    assert json.loads(project.load(text, "yaml").definition.metadata) == expected


def test_yaml_that_drops_an_issue_number_is_warned_of(project):
    (warning,) = project.load("tasks:\n- id: 1\n  command: close #12 now", "yaml").warnings
    assert "line 3: YAML drops '#12'" in str(warning)


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("    command: again\n", "line 13: the key 'command' is given twice, first on line 12"),
        ("    paths: *py\n", "line 13: YAML reads '*py' as an alias"),
        ("    verify: ! grep x y\n", "line 13: YAML reads '!' as a tag"),
        ("    verify:\n    - echo a: b\n", "must be text, not a table"),
        ("    title: Fix: it\n", "line 13: is not valid YAML"),
        ("    title: 'open\n    timeout: 1h\n", "line 13: is not valid YAML"),
        ("    title: {{ name }}\n", "where a key belongs"),
        ('    title: "a\\0"\n', "holds \\x00"),
        ('    title: "a\\ud800"\n', "line 13"),
        ('    title: "a\\UFFFFFFFF"\n', "is not valid YAML"),
        ("    title: a\x1b\n", "line 13: holds the control character \\x1b"),
        ("\ttitle: a\n", "tabs"),
        ("---\ntasks: []\n", "second YAML document"),
        ("metadata: &a [*a]\n", "alias"),
    ],
)
def test_yaml_traps(project, tail, expected):
    assert expected in project.problem(YAML + tail, "yaml")


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ('command = "again"\n', "given twice"),
        ("timeout = 30m\n", "straight quotes"),
        ('title = "C:\\dir"\n', "backslash"),
        ('title = "open\n', "close the quote"),
        ('title = "a\\u0000"\n', "holds \\x00"),
        ("maxConcurrency = 2\n", "move it to the top of a workflow file"),
        ('Command = "again"\n', "is the same key as 'command'"),
    ],
)
def test_toml_traps(project, tail, expected):
    problem = project.problem(TOML + tail)
    assert problem.startswith(".cdg/dags/flow.toml: line 18")
    assert expected in problem


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))
PAST_LIMITS = {
    "size": ("#" * (10 * 2**20 + 1), "toml", "larger than 10 MB"),
    "toml tasks": ("[[tasks]]\n" * 20_001, "toml", "more than 20,000 tasks"),
    "inline tasks": (f"tasks = [{'{},' * 20_001}]", "toml", "more than 20,000 tasks"),
    "yaml tasks": ("tasks:\n" + "- a\n" * 20_001, "yaml", "more than 20,000 tasks"),
    "toml depth": (f"metadata = {'[' * 50}{']' * 50}", "toml", "more than 50 deep"),
    "toml values": (f"metadata = [{'1,' * 1_000_001}]", "toml", "more than 1,000,000 values"),
    "toml brackets": ("metadata = " + "[" * 100_000, "toml", "more than 50 deep"),
    "dotted key": ("a." * 200_000 + "a = 1", "toml", "more than 50 deep"),
    "yaml depth": (f"metadata: {'[' * 50}{']' * 50}", "yaml", "more than 50 deep"),
    "alias depth": (TOWER, "yaml", "more than 50 deep"),
    "alias size": (BOMB, "yaml", "aliases expanded"),
    "digits": ("metadata = " + "9" * 10_000, "toml", "thousands of digits"),
}


@pytest.mark.parametrize("case", PAST_LIMITS)
def test_limits(project, case):
    text, suffix, expected = PAST_LIMITS[case]
    assert expected in project.problem(text, suffix)


@BOTH
def test_nesting_at_the_limit_is_kept(project, text, suffix):
    nested = "[" * 49 + "]" * 49
    first = f"metadata{' =' if suffix == 'toml' else ':'} {nested}\n"
    assert project.load(first + text, suffix).definition.metadata == nested


def test_things_that_are_not_files(project):
    os.mkfifo("pipe.toml")
    for path in (Path("pipe.toml"), project.root, Path("/dev/zero")):
        with pytest.raises(Invalid, match="not a file"):
            load(path, project.root)
    with pytest.raises(Invalid, match="cannot be read"):
        load(Path("gone.toml"), None)
