"""Where workflow files are, and what they are called."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gitdag.errors import CdgError
from gitdag.model.names import name_problem
from gitdag.text import listing

DAGS = Path(".cdg/dags")
CONFIG = Path(".cdg/config.toml")
SUFFIXES = (".toml", ".yaml", ".yml")


def user_config_path() -> Path:
    import platformdirs

    return platformdirs.user_config_path("git-cdg") / "config.toml"


def available(checkout: Path | None) -> dict[str, Path]:
    """The files under `.cdg/dags` by name. Of two that give one name, the first is listed."""
    found: dict[str, Path] = {}
    for name, path in _files(checkout):
        found.setdefault(name, path)
    return found


def name_of(checkout: Path | None, name_or_path: str) -> str:
    """The workflow's name, whether or not it has a file."""
    return _checked(_find(_files(checkout), name_or_path)[0], name_or_path)


def locate(checkout: Path | None, name_or_path: str) -> tuple[str, Path]:
    files = _files(checkout)
    name, path = _find(files, name_or_path)
    if path is None:
        raise _unknown(name_or_path, name, sorted({known for known, _ in files}))
    rivals = [other for known, other in files if known.casefold() == name.casefold()]
    if len(rivals) > 1 and os.path.realpath(path) in map(os.path.realpath, rivals):
        raise CdgError(
            f"{' and '.join(map(str, rivals))} give the same workflow name, {name!r}.",
            "Rename or remove all but one of them.",
        )
    return _checked(name, str(path)), path


def _files(checkout: Path | None) -> list[tuple[str, Path]]:
    if checkout is None:
        return []
    here, found = Path.cwd(), list[tuple[str, Path]]()
    below = [folder for folder in (here, *here.parents) if checkout in folder.parents]
    for root in (folder / DAGS for folder in (*below, checkout)):  # The nearest of a name wins.
        taken = {name.casefold() for name, _ in found}
        named = ((_name(path.relative_to(root).as_posix()), path) for path in _under(root))
        found += [(name, path) for name, path in named if name.casefold() not in taken]
    return sorted(found)


def _under(root: Path) -> Iterator[Path]:
    folders, seen = [root], set()
    while folders:
        folder = folders.pop()
        with suppress(OSError):
            if (identity := os.stat(folder)[1:3]) not in seen:  # A link may lead back.
                seen.add(identity)
                # Hidden files are editors' locks and backups.
                paths = sorted(path for path in folder.iterdir() if path.name[0] != ".")
                folders += filter(Path.is_dir, reversed(paths))
                yield from (path for path in paths if _has_suffix(path.name) and not path.is_dir())


def _find(files: list[tuple[str, Path]], given: str) -> tuple[str, Path | None]:
    path = Path(os.path.abspath(given))
    exists = bool(given) and os.path.lexists(path)
    # A script or folder that happens to be called `build` must not hide the workflow `build`.
    if not (exists and _has_suffix(given)):
        wanted = _name(given.rpartition(f"{DAGS}/")[2])
        for name, file in files:
            if name.casefold() == wanted.casefold():
                return name, file
        if not exists or os.path.isdir(path):
            is_path = given.startswith(("/", "./", "../")) and f"{DAGS}/" not in given
            return _name(path.name) if is_path else wanted, None
    folder = os.path.realpath(path.parent)
    for name, file in files:
        if file.name == path.name and os.path.realpath(file.parent) == folder:
            return name, path
    _, under_dags, rest = path.as_posix().rpartition(f"/{DAGS}/")
    return _name(rest if under_dags else path.stem), path


def _has_suffix(text: str) -> bool:
    return text.lower().endswith(SUFFIXES)


def _name(relative: str) -> str:
    stem = relative.rpartition(".")[0] if _has_suffix(relative) else relative
    return unicodedata.normalize("NFC", stem.replace("/", "_"))


def _checked(name: str, origin: str) -> str:
    if problem := name_problem(name):
        source = "" if origin == name else f" (from {origin!r})"
        raise CdgError(
            f"The workflow name {name!r}{source} {problem}.",
            "A workflow is named after its file: give the file a name like add-export.toml.",
        )
    return name


def _unknown(given: str, name: str, names: list[str]) -> CdgError:
    from gitdag.config.problems import Speller

    message = f"There is no workflow file {given!r}, as a path or under {DAGS}."
    if os.path.isdir(given):
        message = f"{given!r} is a folder, not a workflow file."
    if not names:
        return CdgError(message, f"Write {DAGS}/NAME.toml, or run `git cdg init` for an example.")
    nearest = Speller().nearest(name, names)
    guess = f"Did you mean {nearest!r}? " if nearest else ""
    return CdgError(message, f"{guess}Workflow files: {listing(names, 20)}.")
