"""A remote as its forge knows it."""

import re
from typing import NamedTuple

from gitdag.git.repo import Repo

# scheme://user@host:port/path, or user@host:path.
_URL = re.compile(
    r"(?:(\w[\w+]*)://)?(?:[^/]*@)?([^/:@]+)(?(1)(:\d+)?/|:(?!//)/?)(.+?)(?:\.git)?/?"
)


class ForgeRepo(NamedTuple):
    """Credentials in the remote's URL are left out."""

    host: str
    path: str

    def __str__(self) -> str:
        return f"https://{self.host}/{self.path}"


def parse_url(url: str) -> ForgeRepo | None:
    found = _URL.fullmatch(url)
    if not found:
        return None
    scheme, host, port, path = found.groups("")
    return ForgeRepo(host + port if scheme.startswith("http") else host, path)


def forge_repo(repo: Repo, remote: str) -> ForgeRepo | None:
    """`insteadOf` may turn a short form into the forge's address, or that into a mirror's path."""
    rewritten = repo.git("remote", "get-url", "--", remote)
    return parse_url(rewritten) or parse_url(repo.config(f"remote.{remote}.url") or "")
