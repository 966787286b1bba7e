import random

import pytest

from gitdag.git import bundles
from gitdag.git.errors import GitError
from gitdag.git.repo import Repo


@pytest.mark.parametrize("project", ["files", "sha256"], indirect=True)
def test_git_reads_our_bundles_as_we_do(project):
    source, path, known = project.repo, project.top / "bundle", []
    ours, gits = (bundles.init_bare(project.top / n, source.object_format, []) for n in "12")
    for scripts in (["touch $(seq 3)"], ["echo kept >src/kept", "echo 1 >src/more", "rm src/more"]):
        tip = [project.commit(script) for script in scripts][-1]

        with path.open("w+b") as file:
            bundles.create(source, [tip], known, file)
            bundles.unpack(ours, file)

        gits.bare_git("bundle", "unbundle", str(path))
        bundles.require_connected(ours, [tip], [])
        known = [tip]
    listing = ("cat-file", "--batch-all-objects", "--batch")
    assert ours.bare_git(*listing) == gits.bare_git(*listing)
    assert ours.objects.read(tip, "src/kept", 9) == b"kept\n"


def test_a_shallow_bundle_does_not_lean_on_a_parent_that_was_cut_off(project):
    project.sh('git clone -q --depth 1 "file://$PWD" ../shallow')
    tip = project.commit("echo new >new")
    project.sh("git -C ../shallow fetch -q --depth 1")
    source = Repo.discover(project.top / "shallow")
    cache = bundles.init_bare(project.top / "cache", "sha1", bundles.shallow_commits(source))
    with (project.top / "bundle").open("w+b") as file:
        bundles.create(source, [tip], [], file)
        bundles.unpack(cache, file)
    assert "src/b" in bundles.require_connected(cache, [tip], [])


def test_git_s_complaint_about_a_bundle_outlives_a_large_buffer(project):
    with pytest.raises(GitError), (project.top / "bundle").open("w+b", buffering=1 << 20) as file:
        file.write(b"# v3 git bundle\n\n" + bytes(1 << 20))
        bundles.unpack(project.repo, file)


def test_a_large_file_travels_as_a_delta(project):
    source, path = Repo.discover(project.path), project.top / "bundle"
    cache = bundles.init_bare(project.top / "cache", "sha1", [])
    (project.path / "large").write_bytes(random.Random(3).randbytes(400_000))
    first, second = project.commit(""), project.commit("echo more >>large")
    for tip, known in ((first, []), (second, [first])):
        with path.open("w+b") as file:
            bundles.create(source, [tip], known, file)
            bundles.unpack(cache, file)
    assert path.stat().st_size < 2000
    assert cache.objects.read(second, "large", 1 << 20).endswith(b"more\n")
