"""Our scripts in a repository's hooks folder, and the hooks that were there before them."""

import os
from contextlib import suppress
from pathlib import Path

_MARK = b"\n# Installed by `git cdg init`."
_SHIPPED = Path(__file__).parent.parent / "hooks" / "git"


def wrapper(name: str) -> bytes:
    """The hook of this name, which runs an earlier one and then `script()`."""
    return (_SHIPPED / "hook.sh").read_bytes().replace(b"@HOOK@", name.encode())


def script() -> bytes:
    return (_SHIPPED / "check.sh").read_bytes()


def is_ours(hook: Path) -> bool:
    with suppress(OSError), hook.open("rb") as file:
        return _MARK in file.read(200)
    return False


def earlier_folder(folder: Path) -> Path:
    """Beside the hooks, so that a moved hook keeps its name, and its relative paths still work."""
    return folder.with_name(f"{folder.name}-before-cdg")


def is_users_hook(hook: Path) -> bool:
    """Whether git would run something here other than our script."""
    if not os.access(hook, os.X_OK):
        return False
    untouched = is_ours(hook) and hook.read_bytes() == wrapper(hook.name)
    return not untouched or os.access(earlier_folder(hook.parent) / hook.name, os.X_OK)
