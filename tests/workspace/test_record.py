"""A workspace's record: as release 0.1 left it, as a power cut leaves it, and with two writers."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

from gitdag.workspace.pooled import PooledWorkspace
from gitdag.workspace.record import editing
from tests.kit.project import reset


def as_released(project, space, base, tenancy=(), stay=(), files=()):
    """Put the record in the files, keys and padding of release 0.1. Returns a new view of it."""
    first = {
        "base": base,
        "allow_dirty": [],
        "private": [],
        "copied": [],
        "setup_output": {},
        "index": [1, 2, 3],
        "sealed": [4, 5.0],
        "merging": None,
        "strays": [],
        "set_aside": None,
        "outside": [],
        "sparse_files": {"config.worktree": None, "info/sparse-checkout": None},
    }
    second = {
        "tenant": "wf/1",
        "resetting": False,
        "ready": True,
        "base": base,
        "head": base,
        "tree": project.repo.objects.tree_of(base),
        "conflicted": None,
        "unmerged": {},
        "theirs": None,
        "mending": None,
    }
    records = {"cdg-tenancy": first | dict(tenancy), "cdg-stay": second | dict(stay)}
    texts = {name: json.dumps(record).ljust(4096) for name, record in records.items()}
    for name, text in (texts | dict(files)).items():
        (space.worktree.git_dir / name).write_text(text)
    return PooledWorkspace(project.repo, space.path, "wf/1")


def our_files(space):
    return {path.name: path.read_bytes() for path in space.worktree.git_dir.glob("cdg-*")}


def encoded(name):
    return base64.b64encode(name.encode()).decode()


def test_a_task_goes_on_where_the_release_left_it(project):
    space, left = project.workspace(), project.branch("touch left")
    project.sh("echo SECRET >.env; touch tool book work", space)
    tool = (space.path / "tool").stat()
    tenancy = {
        "private": [".env"],
        "copied": [encoded(".env")],
        "allow_dirty": ["book"],
        "setup_output": {encoded("tool"): [tool.st_size, tool.st_mtime_ns]},
        "strays": [left],
    }
    space = as_released(project, space, project.base, tenancy)
    before = our_files(space)
    assert space.has_task_files() and space.is_ready()
    assert space.unsaved_paths(space.unsaved()) == ["work"]
    assert our_files(space) == before

    result = space.commit_result(project.base, "Work")
    assert project.repo.changed_paths(project.base, result.commit) == ["work"]
    assert result.set_aside == left and our_files(space).keys() == {"cdg-tenancy"}
    assert space.has_task_files() and space.is_ready()
    assert reset(space, project.base) == ["work"] and not (space.path / ".env").exists()


def test_a_merge_that_the_release_held_can_be_finished(project):
    ours, theirs = project.branch("echo ours >a"), project.branch("echo theirs >a")
    space = project.workspace(ours)
    space.begin_merge(theirs)
    known = space.record
    stay = {
        "tree": known.saved_tree,
        "conflicted": known.saved_tree,
        "unmerged": known.unmerged,
        "theirs": theirs,
        "mending": theirs,
    }
    space = as_released(project, space, ours, {"merging": theirs}, stay)
    assert space.record.held_result == theirs and space.unsaved() is None
    assert space.untouched_conflicts(space.record.conflicted_tree) == {"a"}
    project.sh("echo both >a", space)
    assert project.repo.objects.parents(space.commit_result(ours, "Land").commit) == [ours, theirs]


def test_what_the_release_was_cut_off_in_is_neither_lost_nor_kept_twice(project):
    def cut_off(name, **record):
        space = project.workspace(name=name)
        (space.path / "new").touch()
        return as_released(project, space, project.base, **record)

    before_reset = cut_off("one", stay={"resetting": True})
    in_reset = cut_off("two", stay={"resetting": True}, files={"cdg-resetting": ""})
    assert not before_reset.has_task_files() and not in_reset.has_task_files()
    found = before_reset.snapshot("Work").commit
    project.sh(f"git branch cdg/wf/snapshot/1-1 {found}")
    after_save = cut_off("three", files={"cdg-found": found})
    kept = [reset(space, project.base) for space in (before_reset, in_reset, after_save)]
    assert kept == [["new"], [], []]


def test_with_an_empty_record_only_what_a_ref_has_counts_as_saved(project):
    space = project.workspace()
    (space.worktree.git_dir / "cdg-tenancy").write_text("")
    assert space.exists() and not space.has_task_files() and space.unsaved() is None
    commit = project.commit("touch new", space)
    assert space.unsaved().commit == commit and reset(space, project.base) == ["commits"]


def test_no_writer_undoes_another(project):
    space = project.workspace()

    def add(name):
        with editing(space.worktree.git_dir) as known:
            known.outside.append(name)

    names = [str(number) for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, names))
    assert sorted(space.record.outside) == sorted(names)
