"""Finding damaged refs and stale locks, and deleting refs in bulk."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gitdag.git import locks, run
from gitdag.git.files import read_text
from gitdag.git.refs import OID
from gitdag.git.repo import Repo


def delete_refs(repo: Repo, refs: Mapping[str, str]) -> None:
    """Delete all of these refs, or none if one has moved. One process does any number."""
    names = [*refs, "packed-refs", "reftable/tables.list"]
    locks.await_locks((repo.common_dir / f"{name}.lock" for name in names), repo.places())
    commands = "".join(f"delete {name}\0{oid}\0" for name, oid in refs.items())
    repo.bare_git(*run.NO_HOOKS, "update-ref", "--no-deref", "-z", "--stdin", input=commands)


def _ref_files(repo: Repo, prefixes: Iterable[str]) -> list[Path]:
    """The loose refs at or under these names, and their locks."""
    found: list[Path] = []
    for top in (repo.common_dir / prefix for prefix in prefixes):
        found += top.rglob("*") if top.is_dir() else [top, Path(f"{top}.lock")]
    return [path for path in found if path.is_file()]


def damaged_refs(repo: Repo, prefixes: Iterable[str]) -> list[Path]:
    """Loose refs that name no object, as a power cut can leave them."""
    texts = {path: read_text(path) for path in _ref_files(repo, prefixes) if path.suffix != ".lock"}
    return [
        path
        for path, text in texts.items()
        if text is not None and not OID.fullmatch(text.strip()) and not text.startswith("ref: ")
    ]


def stale_locks(repo: Repo, prefixes: Iterable[str], git_dirs: Iterable[Path]) -> list[Path]:
    """Locks on these refs, or in these worktrees' git directories, that no process can hold."""
    places = repo.places()
    shared = ("packed-refs.lock", "reftable/tables.list.lock")
    found = [path for path in _ref_files(repo, prefixes) if path.suffix == ".lock"]
    found += (repo.common_dir / name for name in shared)
    found += (lock for git_dir in git_dirs for lock in git_dir.glob("*.lock"))
    return [lock for lock in found if locks.is_stale(lock, places)]
