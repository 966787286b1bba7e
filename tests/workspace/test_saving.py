"""Nothing is dropped from a workspace until it has been kept."""

import pytest

from gitdag.errors import Refusal
from gitdag.git.errors import GitError
from gitdag.workspace.pooled import PooledWorkspace
from tests.kit.project import recorded, reset

DROPS = {
    "reset": lambda space, base, keep: space.reset(base, keep),
    "clean": lambda space, base, keep: space.clean(base, keep),
    "remove": lambda space, base, keep: space.remove(keep),
}


def refuse(_):
    raise Refusal("No.")


@pytest.mark.parametrize("drop", DROPS.values(), ids=DROPS)
@pytest.mark.parametrize("script", [":", "git add -A; git commit -qm mine"])
def test_work_stays_until_it_has_been_kept(project, drop, script):
    space, kept = project.workspace(), []
    project.sh(f"echo mine >new; {script}", space)
    with pytest.raises(Refusal):
        drop(space, project.base, refuse)
    assert (space.path / "new").exists() and space.has_task_files()
    drop(space, project.base, kept.append)
    assert [project.show(found.commit, "new") for found in kept] == ["mine"]
    assert not (space.path / "new").exists()


@pytest.mark.parametrize("drop", DROPS.values(), ids=DROPS)
def test_what_is_written_while_work_is_being_kept_is_kept_too(project, drop):
    space, kept = project.workspace(), []

    def keep(found):
        kept.append(found)
        (space.path / "late").touch()

    (space.path / "early").touch()
    drop(space, project.base, keep)
    assert len(kept) == 2 and {"early", "late"} < project.files(kept[1].commit)


@pytest.mark.parametrize("drop", DROPS.values(), ids=DROPS)
def test_files_that_keep_changing_are_not_dropped(project, drop):
    space = project.workspace()
    (space.path / "log").touch()
    with pytest.raises(GitError, match="keep changing"):
        drop(space, project.base, lambda _: project.sh("echo more >>log", space))
    assert "more" in (space.path / "log").read_text()


@pytest.mark.parametrize("reached_the_ref", [True, False])
def test_after_a_crash_in_saving_the_ref_tells_whether_it_was_saved(project, reached_the_ref):
    space = project.workspace()
    (space.path / "new").touch()
    found = space.snapshot("Work")
    with pytest.raises(KeyboardInterrupt), space.saving(found):
        if reached_the_ref:
            project.sh(f"git branch cdg/wf/snapshot/1-1 {found.commit}")
        raise KeyboardInterrupt
    assert (space.unsaved() is None) == reached_the_ref
    assert reset(space, project.base) == ([] if reached_the_ref else ["new"])


def test_going_back_to_a_recorded_commit_is_a_change_until_it_is_saved(project):
    project.sh("git branch cdg/wf/integration")
    space = project.workspace(project.branch("touch later"))
    project.sh(f"git reset -q --hard {project.base}", space)
    with pytest.raises(Refusal):
        space.save(refuse)
    assert space.unsaved().commit == project.base


def test_a_save_that_a_reset_overtook_says_nothing_of_the_new_files(project):
    space = project.workspace()
    (space.path / "new").touch()
    with space.saving(space.snapshot("Work")):
        reset(PooledWorkspace(project.repo, space.path, "wf/2"), project.base)
    assert space.unsaved() is None
    (space.path / "new").touch()
    assert reset(space, project.base) == ["new"]


def test_a_commit_made_during_a_save_is_not_covered_by_it(project):
    space = project.workspace()
    (space.path / "new").touch()
    with space.saving(space.snapshot("Work")):
        project.sh("git add -A; git commit -qm mine", space)
    assert space.unsaved().commit == space.head()
    recorded(space, space.unsaved())
    assert reset(space, project.base) == []
