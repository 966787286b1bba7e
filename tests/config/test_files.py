import subprocess
import sys

import pytest

from gitdag.config.files import available, locate, name_of
from gitdag.errors import CdgError


def test_names_and_paths_find_one_file(project, monkeypatch):
    path = project.write(".cdg/dags/team/build.toml", "")
    project.write("team_build", "a script of the same name")
    for given in ("team_build", "team/build", "Team_Build", "team/build.toml", str(path)):
        assert locate(project.root, given) == ("team_build", path)
        assert name_of(project.root, given) == "team_build"
    monkeypatch.chdir(path.parent)
    assert locate(project.root, "build.toml") == ("team_build", path)


def test_any_file_is_named_after_its_stem(project):
    project.write(".cdg/dags/v1.2.toml", "")
    path = project.write("elsewhere/v1.2.yml", "")
    assert locate(project.root, "elsewhere/v1.2.yml") == ("v1.2", path)
    assert locate(None, str(path)) == ("v1.2", path)
    assert locate(project.root, "v1.2")[1].suffix == ".toml"


def test_a_name_needs_no_file(project):
    assert name_of(project.root, ".cdg/dags/team/gone.yaml") == "team_gone"
    assert name_of(project.root, "team/gone") == "team_gone"
    assert name_of(None, "../plans/gone.toml") == "gone"


def test_unknown_name_gets_the_nearest_and_the_list(project):
    with pytest.raises(CdgError) as caught:
        locate(project.root, "feature")
    assert "git cdg init" in caught.value.hint
    project.write(".cdg/dags/feature.toml", "")
    project.write(".cdg/dags/other.yaml", "")
    with pytest.raises(CdgError) as caught:
        locate(project.root, "featrue")
    assert caught.value.hint == "Did you mean 'feature'? Workflow files: feature, other."
    with pytest.raises(CdgError, match="is a folder"):
        locate(project.root, ".cdg")


@pytest.mark.parametrize("rival", ["a_b.yaml", "a/b.toml", "A_B.yml"])
def test_two_files_with_one_name(project, rival):
    path = project.write(".cdg/dags/a_b.toml", "")
    project.write(f".cdg/dags/{rival}", "")
    assert "a_b" in available(project.root)
    for given in ("a_b", str(path)):
        with pytest.raises(CdgError, match="same workflow name") as caught:
            locate(project.root, given)
        assert rival in caught.value.message


@pytest.mark.parametrize("name", ["my flow", "x.lock", "-x"])
def test_name_that_cannot_be_a_ref(project, name):
    project.write(f".cdg/dags/{name}.toml", "")
    with pytest.raises(CdgError, match="The workflow name"):
        locate(project.root, name)


def test_listing_passes_over_clutter_and_link_loops(project):
    path = project.write(".cdg/dags/a.toml", "")
    for clutter in (".#a.toml", "a.toml~", "README.md", ".old/b.toml"):
        project.write(f".cdg/dags/{clutter}", "")
    (path.parent / "loop").symlink_to(path.parent)
    assert available(project.root) == {"a": path}
    assert available(None) == {}


def test_listing_imports_no_parser():
    code = "import sys, gitdag.config.files; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tomllib", "yaml", "ruamel.yaml", "platformdirs", "difflib"} & set(modules)
