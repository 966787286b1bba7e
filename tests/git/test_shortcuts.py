"""What is done in this process for speed gives what git gives, on seeded random histories."""

import random

import pytest

from gitdag.git import bundles, packs
from gitdag.git.errors import GitError
from gitdag.git.merge import clean_merge, merge_trees
from gitdag.git.repo import Repo

NAMES = ("a", "a.txt", "a-b", "b", "c")  # Git sorts `a` differently as a file and as a folder.


def put(files, path, content):
    for other in list(files):
        if f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/"):
            del files[other]
    files[path] = content


def changed(chance, files, edits):
    """After writes, deletions, and moves of files and of whole folders."""
    files = dict(files)
    for _ in range(edits):
        path = "/".join(chance.choices(NAMES, k=chance.randint(1, 3)))
        old = chance.choice([*files, path]).rsplit("/", chance.randint(0, 1))[0]
        action = chance.choice(["write", "write", "delete", "move"])
        if action == "write":
            put(files, path, b"%d\n" % chance.randrange(30) * 20)
            continue
        taken = {name: files.pop(name) for name in list(files) if f"{name}/".startswith(f"{old}/")}
        for name, content in taken.items() if action == "move" else ():
            put(files, path + name.removeprefix(old), content)
    return files


def test_a_merge_is_git_s_own(project, git_calls):
    repo, chance, without_git = project.repo, random.Random(1), 0
    commit = repo.objects.commit
    for _ in range(100):
        files = changed(chance, {}, 20)
        base = commit([], None, files, "Base\n")
        ours, theirs = (commit([base], None, changed(chance, files, 2), side) for side in "12")
        expected = merge_trees(repo, ours, theirs)
        git_calls.clear()

        merged = clean_merge(repo, ours, theirs, "Land\n")

        tree = merged and repo.objects.tree_of(merged)
        assert tree == (None if expected.conflicts else expected.tree)
        without_git += "merge-tree" not in git_calls
    assert 20 < without_git < 80


@pytest.mark.parametrize("project", ["files", "sha256"], indirect=True)
def test_a_merge_keeps_modes(project, git_calls):
    repo = project.repo
    ours = project.branch("chmod +x a; echo c >src/c")
    theirs = project.branch("ln -s b src/link; chmod +x src/b")
    merged = clean_merge(repo, ours, theirs, "Land\n")
    assert "merge-tree" not in git_calls
    assert repo.objects.tree_of(merged) == merge_trees(repo, ours, theirs).tree


@pytest.mark.parametrize("project", ["files", "sha256"], indirect=True)
def test_a_reverted_commit_is_not_brought_back_whatever_its_date(project):
    early = "export GIT_COMMITTER_DATE='2090-01-01 00:00Z'"
    first, second = (project.branch(f"{early}; touch {name}") for name in "cd")
    project.sh(f"git merge -q --no-ff -m Land {first}; git rm -q c")
    project.sh("for n in $(seq 10); do git commit -q --allow-empty -m $n; done")
    tip = project.sh(f"git merge -q -m Land {second}; git rev-parse HEAD")
    assert clean_merge(project.repo, tip, first, "Land\n") == tip


def test_a_tree_with_a_padded_mode_is_left_to_git(project):
    objects = project.repo.objects
    folder = b"040000 a\0" + bytes.fromhex(objects.tree(project.base)["src"])
    (project.top / "tree").write_bytes(folder)
    tree = project.sh("git hash-object -w -t tree --literally ../tree")
    ours = objects.commit([], None, {"a.txt": b""}, "Ours\n")
    assert objects.merge_apart(objects.commit([], None, {}, "Base\n"), ours, tree) is None
    assert project.repo.changed_paths(ours, tree) == ["a.txt", "a/b"]


@pytest.mark.parametrize("project", ["files", "sha256"], indirect=True)
def test_a_small_bundle_is_whole_and_git_reads_it_alike(project, git_calls):
    source, chance, path = project.repo, random.Random(2), project.top / "bundle"
    ours, gits = (bundles.open_cache(project.top / n, source.object_format, []) for n in "12")
    history, known = {}, []
    for _ in range(15):
        for _ in range(chance.randint(1, 4)):
            parents = [*list(history)[-1:], *chance.sample(list(history), len(history) % 3 // 2)]
            earlier = chance.choice([{}, *list(history.values())[-3:]][-3:])  # Some are reverts.
            files = changed(chance, earlier, chance.choice([0, 3]))
            history[tip := source.objects.commit(parents, None, files, f"{len(history)}\n")] = files
        git_calls.clear()

        with path.open("w+b") as file:
            bundles.create(source, [tip], known, file)
            bundles.unpack(ours, file)

        assert not {"pack-objects", "unpack-objects"} & set(git_calls)
        gits.bare_git("bundle", "unbundle", str(path))
        for cache in (ours, gits):
            bundles.require_whole(cache, [tip], [])
        known = [tip]
    listings = [
        cache.bare_git("cat-file", "--batch-all-objects", "--batch") for cache in (ours, gits)
    ]
    assert listings[0] == listings[1]


def test_a_change_that_is_undone_in_the_same_bundle_loses_nothing(project):
    first = project.commit("echo kept >src/kept")
    project.commit("echo more >src/more")
    tip = project.commit("rm src/more")
    commits = project.repo.objects.commits_beyond([tip], [project.base], 9)
    assert len(commits) == 3 and first in commits
    assert ("blob", b"kept\n") in project.repo.objects.added_by(commits, 99, 999)


def test_a_shallow_bundle_does_not_lean_on_a_parent_that_was_cut_off(project):
    project.sh('git clone -q --depth 1 "file://$PWD" ../shallow')
    tip = project.commit("echo new >new")
    project.sh("git -C ../shallow fetch -q --depth 1")
    source = Repo.discover(project.top / "shallow")
    cache = bundles.open_cache(project.top / "cache", "sha1", bundles.boundary(source))
    with (project.top / "bundle").open("w+b") as file:
        bundles.create(source, [tip], [], file)
        bundles.unpack(cache, file)
    assert "src/b" in bundles.require_whole(cache, [tip], [])


def test_git_s_complaint_about_a_bundle_outlives_a_large_buffer(project):
    with pytest.raises(GitError), (project.top / "bundle").open("w+b", buffering=1 << 20) as file:
        file.write(b"# v3 git bundle\n\n" + bytes(1 << 20))
        bundles.unpack(project.repo, file)


def test_a_large_file_travels_as_a_delta(project):
    source, path = Repo.discover(project.path), project.top / "bundle"
    cache = bundles.open_cache(project.top / "cache", "sha1", [])
    (project.path / "large").write_bytes(random.Random(3).randbytes(400_000))
    first, second = project.commit(""), project.commit("echo more >>large")
    for tip, known in ((first, []), (second, [first])):
        with path.open("w+b") as file:
            bundles.create(source, [tip], known, file)
            bundles.unpack(cache, file)
    assert path.stat().st_size < 2000
    assert cache.objects.read(second, "large", 1 << 20).endswith(b"more\n")


def test_a_damaged_or_swollen_pack_is_not_read(project):
    objects = [("blob", b""), ("blob", b"x" * 5000), ("tree", b"")]
    pack = packs.as_pack(objects, "sha1")
    assert packs.from_pack(pack, "sha1", 5000) == objects
    assert packs.from_pack(pack, "sha1", 4999) is None
    for at in range(len(pack)):
        assert packs.from_pack(pack[:at], "sha1", 5000) is None
        assert (
            packs.from_pack(pack[:at] + bytes([pack[at] ^ 1]) + pack[at + 1 :], "sha1", 5000)
            is None
        )
