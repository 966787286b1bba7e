"""Carrying commits between repositories that share no remote, as git bundles."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import IO

from gitdag.git import packs, run
from gitdag.git.errors import GitError
from gitdag.git.repo import Repo

_SIGNATURE = b"# v3 git bundle\n"
_UNPACK_LIMIT = 100  # As for `git fetch`, fewer objects than this are kept loose.
_LONGEST_LINE = 1 << 16


@run.file_errors()
def create(repo: Repo, tips: Collection[str], known: Collection[str], file: IO[bytes]) -> None:
    """Write a bundle of what `tips` have and `known` lack. `git bundle` would need refs for it."""
    header = [f"@object-format={repo.object_format}", *(f"-{commit} " for commit in known)]
    header += [f"{commit} refs/carried/{commit}" for commit in tips]
    file.write(_SIGNATURE + "".join(f"{line}\n" for line in header).encode() + b"\n")
    file.flush()
    revisions = "".join(f"{rev}\n" for rev in (*tips, *(f"^{commit}" for commit in known)))
    args = ("pack-objects", "--revs", "--stdout", "--thin", "--delta-base-offset", "--quiet")
    _stream(repo, args, revisions.encode(), output=file)
    file.seek(0)


@run.file_errors()
def unpack(repo: Repo, file: IO[bytes]) -> None:
    """Take in a bundle's objects. No ref moves, and `file` is good only for closing.

    `git bundle unbundle` would leave a pack for each bundle, however small.
    """
    file.seek(0)
    signature = file.readline(_LONGEST_LINE)
    while file.readline(_LONGEST_LINE).strip():
        pass
    start, header = file.tell(), file.read(packs.HEADER.size)
    if signature != _SIGNATURE or len(header) < packs.HEADER.size:
        raise GitError("What arrived is not a git bundle.")
    few = packs.HEADER.unpack(header)[2] < _UNPACK_LIMIT
    how = ("unpack-objects", "-q") if few else ("index-pack", "--stdin", "--fix-thin")
    args = (*run.options("core.fsyncMethod=batch"), *how)
    file.seek(0, os.SEEK_END)  # Empties the buffer, within which `file.seek` would move otherwise.
    os.lseek(file.fileno(), start, os.SEEK_SET)
    _stream(repo, args, source=file)


def _stream(
    repo: Repo,
    args: Sequence[str],
    input: bytes | None = None,
    *,
    source: int | IO[bytes] = PIPE,
    output: int | IO[bytes] = PIPE,
) -> None:
    """Run git with a file at one end, as a pack can be too large to hold."""
    with run.start(repo.common_dir, args, repo.bare_env, source=source, output=output) as process:
        errors = process.communicate(input)[1]
    run.checked(run.Completed(process.returncode, "", run.words(errors)), args)


def require_connected(repo: Repo, tips: Collection[str], known: Collection[str]) -> list[str]:
    """Fail unless all that `tips` add to `known` is here. Returns the paths of what they add."""
    for tip in tips:
        if not repo.objects.is_commit(tip):
            raise GitError(f"The commit {tip[:64]!r} did not arrive.")
    listing = repo.bare_git("rev-list", "--objects", *tips, "--not", *known, "--")
    return [line.partition(" ")[2] for line in listing.split("\n")]


def shallow_commits(repo: Repo) -> list[str]:
    """The commits at which a shallow history is cut off."""
    with suppress(FileNotFoundError):
        return sorted((repo.common_dir / "shallow").read_text(encoding="ascii").split())
    return []


@run.file_errors()
def init_bare(path: Path, object_format: str, shallow: Sequence[str]) -> Repo:
    """A bare repository to unpack into, made if need be. The caller holds a lock."""
    path.mkdir(parents=True, exist_ok=True, mode=0o700)
    how = ("--quiet", "--bare", "--template=", f"--object-format={object_format}")
    run.git(path, "init", *how, env={"GIT_DIR": str(path)})
    repo = Repo(path, path, None, object_format)
    set_shallow(repo, shallow)
    return repo


@run.file_errors()
def set_shallow(repo: Repo, shallow: Sequence[str]) -> None:
    """Make a repository as shallow as its source. A gc drops the entries yet to arrive."""
    if shallow_commits(repo) != sorted(shallow):
        draft = repo.common_dir / "shallow.new"
        draft.write_text("".join(f"{commit}\n" for commit in shallow), encoding="ascii")
        draft.replace(repo.common_dir / "shallow")
