"""Merging and committing without a worktree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from gitdag.git.checkout import Checkout
from gitdag.git.errors import CommitRejected
from gitdag.git.repo import Repo
from gitdag.git.run import checked, failure, fields, printable
from gitdag.git.store_base import message_bytes

_MARKER = "^(<{7,}|>{7,}|[|]{7,}) "
_PATHS_PER_COMMAND = 200


class Merge(Struct):
    tree: str
    conflicts: tuple[str, ...]


def merge_trees(repo: Repo, ours: str, theirs: str, base: str | None = None) -> Merge:
    """Merge two commits. If there are conflicts, the tree holds their markers."""
    if base is not None:  # `--merge-base` needs git 2.40.
        store = repo.objects
        ours = store.commit_tree(store.tree_of(ours), [base], "Ours\n")
        theirs = store.commit_tree(store.tree_of(theirs), [base], "Theirs\n")
    how = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
    args = ("merge-tree", *how, ours, theirs)
    # Before 2.41 git can only take merge attributes from the user's checkout.
    result = repo.try_git(*args, env={"GIT_ATTR_SOURCE": ours})
    if result.status < 0:  # And 2.41 and 2.42 can crash when told otherwise.
        result = repo.try_git(*args)
    if result.status != 1 or not result.out:
        checked(result, args)
    tree, *paths = fields(result.out)
    conflicts = tuple(dict.fromkeys(printable(path) for path in paths if path))
    if result.status and not conflicts:  # A conflict between renamed folders names no file.
        conflicts = (".",)
    return Merge(tree, conflicts)


def signed_commit(
    repo: Repo | Checkout,
    tree: str,
    parents: Sequence[str],
    message: str,
    env: Mapping[str, str] | None = None,
) -> str:
    """A commit with the user's identity, signed if they sign. No hook runs and no ref moves."""
    args = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    if repo.settings.is_on("commit.gpgSign"):
        args.append("-S")
    result = repo.try_git("commit-tree", *args, tree, input=message_bytes(message), env=env)
    if result.status:
        hint = "Set user.name and user.email, and make sure that signing works without a terminal."
        raise failure(f"Git could not make the commit: {result.err}", CommitRejected, hint)
    return result.out


def conflict_markers(repo: Repo, tree_or_commit: str, parents: Sequence[str]) -> list[str]:
    """The files with a conflict marker that none of `parents` had there."""
    changes = [_changes(repo, parent, tree_or_commit) for parent in parents]
    suspects = set.intersection(*map(set, changes)) if changes else {"."}
    markers = _marker_lines(repo, tree_or_commit, suspects)
    if not markers:
        return []
    for parent, changed in zip(parents, changes, strict=True):
        gone = [path for path, letter in changed.items() if letter == "D"]
        before = _marker_lines(repo, parent, [*markers, *gone])
        moved = {line for path in gone for line in before[path]}
        for path in markers:
            markers[path] -= before[path] | moved
    return sorted(printable(path) for path, lines in markers.items() if lines)


def _changes(repo: Repo, old: str, new: str) -> dict[str, str]:
    how = ("-r", "-z", "--name-status", "--no-renames")
    listing = fields(repo.bare_git("diff-tree", *how, old, new, "--"))
    return dict(zip(listing[1::2], listing[::2], strict=True))


def _marker_lines(repo: Repo, tree: str, paths: Iterable[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    specs = [f":(literal){path}" for path in paths]
    # --text, as lock files are often marked `-diff` and conflict all the same.
    how = ("-z", "-E", "--text", "--no-color", "--no-line-number", "--no-column", "--full-name")
    for first in range(0, len(specs), _PATHS_PER_COMMAND):
        args = ("grep", *how, "-e", _MARKER, tree, "--", *specs[first : first + _PATHS_PER_COMMAND])
        result = repo.try_git(*args)
        rest = "" if result.status == 1 else checked(result, args)
        while rest:
            name, _, rest = rest.partition("\0")
            line, _, rest = rest.partition("\n")
            if "\0" not in line:
                found[name.removeprefix(f"{tree}:")].add(line.rstrip("\r"))
    return found
