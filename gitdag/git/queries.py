"""Questions about differences and merges that change nothing."""

from collections.abc import Sequence
from pathlib import Path

from gitdag.git import run
from gitdag.git.errors import GitError
from gitdag.git.repo import Repo
from gitdag.git.status import pathspecs

_NAMES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames")


def patch(repo: Repo, old: str, new: str, limit: int) -> str:
    """The start of a diff, however large the whole is."""
    args = ["diff-tree", "-r", "-p", "--stat", "-M", old, new]
    with run.start(repo.common_dir, args, repo.bare_env) as process:
        assert process.stdout
        text = process.stdout.read(limit)
        process.kill()
    return text.decode(errors="replace")


def paths_outside(repo: Repo, old: str, new: str, globs: Sequence[str]) -> list[str]:
    return _names(repo, old, new, "--", *pathspecs(globs, exclude=True))


def paths_altered(repo: Repo, old: str, new: str) -> list[str]:
    """Files that `old` has and `new` changes or lacks."""
    return _names(repo, "--diff-filter=a", old, new, "--")


def _names(repo: Repo, *args: str) -> list[str]:
    return [run.printable(path) for path in run.fields(repo.bare_git(*_NAMES, *args))]


def unmerged_paths(worktree: Path) -> set[str]:
    entries = run.fields(run.git(worktree, "ls-files", "--unmerged", "-z"))
    return {run.printable(entry.partition("\t")[2]) for entry in entries}


def fork_point(repo: Repo, one: str, other: str) -> str | None:
    return run.try_git(repo.common_dir, "merge-base", one, other, env=repo.bare_env).out or None


def merge_head(worktree: Path) -> str | None:
    return run.try_git(worktree, "rev-parse", "--quiet", "--verify", "MERGE_HEAD").out or None


def blob_at(repo: Repo, tree: str, path: str) -> str | None:
    """`path` is in its printable form."""
    found: str | None = tree
    for part in path.split("/"):
        try:
            entries = repo.objects.tree(found) if found else {}
        except GitError:  # A file has taken the folder's place.
            return None
        found = next((oid for name, oid in entries.items() if run.printable(name) == part), None)
    return found


def is_on_our_branches(repo: Repo, commit: str) -> bool:
    holders = ("for-each-ref", "--count=1", "--contains", commit, "refs/heads/cdg", "refs/cdg")
    return bool(repo.bare_git(*holders))


def own_commits(repo: Repo, tip: str, known: str) -> list[str]:
    """The commits made on a branch itself that `known` does not lead to."""
    return repo.bare_git("rev-list", "--first-parent", tip, f"^{known}", "--").split()


def branch_in_the_way(repo: Repo, branch: str) -> str | None:
    """An existing branch that has this name, or that git cannot keep beside one that has."""
    parts = f"refs/heads/{branch}".split("/")
    above = ["/".join(parts[:length]) for length in range(3, len(parts) + 1)]
    found = repo.objects.refs(*above, f"refs/heads/{branch}/")
    return next((ref.removeprefix("refs/heads/") for ref in found), None)
