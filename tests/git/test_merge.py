import pytest

from gitdag.git.errors import CommitRejected, GitError
from gitdag.git.merge import clean_merge, conflict_markers, merge_trees, signed_commit


def test_merging_conflicts_and_reverting(project):
    repo = project.repo
    top, bottom = project.branch("seq 0 9 >a; echo t >t"), project.branch("seq 10 >a")
    merge = merge_trees(repo, top, bottom)
    assert merge.conflicts == () and project.show(merge.tree, "a") == project.sh("seq 0 10")
    landed = signed_commit(repo, merge.tree, [top, bottom], "# Land\n")
    assert repo.objects.message(landed) == "# Land\n"
    assert merge_trees(repo, landed, project.base, base=top).tree == repo.objects.tree_of(bottom)

    project.sh("git config merge.conflictStyle zdiff3; git config grep.lineNumber true")
    rival = project.branch("echo other >t; echo 't -diff' >.gitattributes")
    clash = merge_trees(repo, rival, top)
    assert clash.conflicts == ("t",)
    assert conflict_markers(repo, clash.tree, [rival, top]) == ["t"]
    with pytest.raises(GitError, match="merge-tree"):
        merge_trees(repo, top, "1" * 40)
    assert project.sh("git status --porcelain") == ""


def test_merge_drivers_apply(project):
    base = project.commit("echo 'a merge=union' >.gitattributes")
    ours, theirs = project.branch("echo x >>a", base), project.branch("echo y >>a", base)
    merge = merge_trees(project.repo, ours, theirs)
    assert merge.conflicts == () and project.show(merge.tree, "a").endswith("x\ny")


def test_only_new_markers_count(project):
    markers = r"printf '<<<<<<< HEAD\r\n1\n=======\n2\n>>>>>>> %s\n'"
    base = project.commit(f"{markers} x >fixture; {markers} y >moves")
    fine = project.commit(r"echo more >>fixture; git mv moves moved; printf 'Title\n=======\n' >md")
    assert conflict_markers(project.repo, fine, [base]) == []
    bad = project.commit(f"{markers} z >>fixture; echo '>>>>>>> left' >'[é]:*'")
    assert conflict_markers(project.repo, bad, [base, fine]) == ["[é]:*", "fixture"]


def test_the_author_is_the_one_that_git_would_name(project):
    repo, tree = project.repo, project.repo.objects.tree_of(project.base)
    for setting in ("user.name 'A <B>'", "user.name Plain", "author.name Other"):
        project.sh(f"git config {setting}")
        commits = f"{signed_commit(repo, tree, [], 'ours')} $(git commit-tree -m theirs {tree})"
        people = project.sh(f"git show -s --format='%an %ae %cn %ce' {commits}").splitlines()
        assert len(people) == 2 and people[0] == people[1]


def test_signing_and_identity_apply(project, scratch_home):
    repo, tree = project.repo, project.repo.objects.tree_of(project.base)
    signer = scratch_home / "signer"
    signer.write_text(r"""#!/bin/sh
        cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo seal""")
    signer.chmod(0o755)
    project.sh('git config commit.gpgSign yes; git config gpg.program "$HOME/signer"')
    assert "gpgsig seal" in project.sh(f"git cat-file -p {signed_commit(repo, tree, [], 'm')}")
    project.sh("git config gpg.program false")
    with pytest.raises(CommitRejected, match="gpg failed"):
        signed_commit(repo, tree, [], "m")
    (scratch_home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    with pytest.raises(CommitRejected, match="who you are"):
        signed_commit(repo, tree, [], "m")


@pytest.mark.parametrize("project", ["files", "sha256"], indirect=True)
def test_a_reverted_commit_is_not_brought_back_whatever_its_date(project):
    early = "export GIT_COMMITTER_DATE='2090-01-01 00:00Z'"
    first, second = (project.branch(f"{early}; touch {name}") for name in "cd")
    project.sh(f"git merge -q --no-ff -m Land {first}; git rm -q c")
    project.sh("for n in $(seq 10); do git commit -q --allow-empty -m $n; done")
    tip = project.sh(f"git merge -q -m Land {second}; git rev-parse HEAD")
    assert clean_merge(project.repo, tip, first, "Land\n", trusted=False) == tip
