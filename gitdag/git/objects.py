"""Objects and refs, with no worktree, index or hook involved."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol


class ObjectStore(Protocol):
    """Safe to call from several threads. Oids are full hex strings; what is written is synced."""

    def ref(self, name: str) -> str | None:
        """The value of the ref with this full name."""

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Refs under a prefix that ends in '/', or matching a whole name. '*' is one part."""

    def set_ref(self, name: str, new: str | None, old: str | None) -> bool:
        """Move a ref if it is at `old`, and say whether it was. None means no ref."""

    def tree(self, oid: str) -> dict[str, str]:
        """The names and oids in a tree, or at a commit's root."""

    def trees(self, oids: Sequence[str], limit: int) -> list[dict[str, str]]:
        """Many trees in one batch. One that is over `limit` bytes is an error."""

    def differences(self, old: str, new: str) -> dict[str, str | None] | None:
        """Each file that differs between two trees or commits, and its new blob if it has one.

        None if there are so many that starting git is quicker, or one has an odd mode.
        """

    def merge_apart(self, base: str, ours: str, theirs: str) -> str | None:
        """The tree that git would merge these into, or None unless that is plain without it."""

    def commits_beyond(self, tips: Collection[str], known: Collection[str], most: int) -> list[str]:
        """Up to `most` commits that `tips` lead to and `known` do not. Wrong dates add some."""

    def added_by(
        self, commits: Sequence[str], most: int, limit: int
    ) -> list[tuple[str, bytes]] | None:
        """The kind and content of these commits, and of what each has where its parents do not.

        None if that is over `most` objects. One that is over `limit` bytes is an error.
        """

    def write(self, objects: Sequence[tuple[str, bytes]]) -> None:
        """Store objects, given by kind and content."""

    def tree_of(self, commit: str) -> str: ...

    def parents(self, commit: str) -> list[str]: ...

    def message(self, commit: str) -> str: ...

    def is_commit(self, oid: str) -> bool: ...

    def is_ancestor(self, old: str, new: str) -> bool:
        """Whether `new` is `old` or descends from it."""

    def merge_base(self, ours: str, theirs: str) -> str | None:
        """One of their latest common ancestors."""

    def blobs(self, oids: Sequence[str], limit: int) -> list[bytes]:
        """Their contents. One that is missing, no blob or over `limit` bytes is an error."""

    def read(self, commit: str, path: str, limit: int) -> bytes | None: ...

    def commit(
        self,
        parents: Sequence[str],
        base: str | None,
        files: Mapping[str, bytes | None],
        message: str,
    ) -> str:
        """Commit the tree of `base` with `files` written, or deleted if None. No ref moves."""

    def commit_tree(self, tree: str, parents: Sequence[str], message: str) -> str:
        """An unsigned commit by the user, or by a fixed identity if they have none."""
