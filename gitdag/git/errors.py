"""What can go wrong in git. Each error carries git's own words."""

from gitdag.errors import CdgError


class GitError(CdgError):
    """Git failed, or the repository is not as it must be."""


class DiskFull(GitError):
    """There is no space or quota left."""


class RefConflict(GitError):
    """One ref's name is a folder in another's, such as `topic` and `topic/one`."""


class CommitRejected(GitError):
    """A commit could not be signed, or has no author."""


class HookRefused(GitError):
    """One of the repository's commit hooks said no."""


class MessageRefused(HookRefused):
    """The hooks took the files, and not the message."""


class Unsavable(GitError):
    """A commit cannot hold this work faithfully."""
