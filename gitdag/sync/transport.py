"""A git remote, as a place that holds workflows."""

import re
from collections.abc import Sequence

from gitdag.git.transport import RefUpdate, Rejected, Remote, Unreachable

_OURS = re.compile(r"refs/heads/cdg/.+|refs/notes/cdg|refs/cdg/[^/]+/sessions")


class WorkflowRemote(Remote):
    def require_known(self) -> None:
        super().require_known()
        if "/" in self.name:
            raise Unreachable(
                f"Workflows are not looked for under a remote with a '/' in its name: {self.name}.",
                f"Rename it: git remote rename {self.name} NAME",
            )

    def listing(self) -> dict[str, str]:
        """The refs of git cdg that the remote has now."""
        found = self.list_refs("refs/heads/cdg/*", "refs/notes/cdg", "refs/cdg/*")
        return {ref: oid for ref, oid in found.items() if _OURS.fullmatch(ref)}

    def push(self, updates: Sequence[RefUpdate]) -> None:
        try:
            super().push(updates)
        except Rejected as rejection:
            rejection.hint = f"Deal with the cause, then run: git cdg sync {self.name}"
            raise
