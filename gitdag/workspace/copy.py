"""Copying private files from the user's checkout into a workspace."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gitdag.git.files import delete, inside
from gitdag.git.run import fields, git
from gitdag.git.status import pathspecs
from gitdag.git.worktree import Checkout


def copy_in(checkout: Checkout, source: Path, globs: Sequence[str]) -> list[str]:
    """Returns the globs that matched nothing."""
    matches = {glob: _matching(checkout, source, glob) for glob in globs}
    names = sorted({name for found in matches.values() for name in found})
    tenancy = checkout.tenancy
    tenancy.private = checkout.private
    tenancy.copied = sorted({*tenancy.copied, *map(os.fsencode, names)})
    checkout.remember()  # First, so that a crash leaves no secret unaccounted for.
    for name in names:
        target = inside(checkout.path, name)
        if target is None:
            matches = {glob: [n for n in found if n != name] for glob, found in matches.items()}
        else:
            _copy(source, name, target)
    return [glob for glob, found in matches.items() if not found]


def _matching(checkout: Checkout, source: Path, glob: str) -> list[str]:
    specs = pathspecs([glob])
    if not specs:
        return []
    listing = git(source, "ls-files", "-z", "--cached", "--others", "--", *specs, env=checkout.env)
    names = (name.rstrip("/") for name in fields(listing))
    return [name for name in names if inside(source, name) and (source / name).exists()]


def _copy(source: Path, name: str, target: Path) -> None:
    origin = source / name
    delete(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if origin.is_symlink():
        # What lies outside the checkout is linked to, as it was, and never read.
        leads_to = origin.resolve()
        if leads_to.is_file() and leads_to.is_relative_to(source.resolve()):
            shutil.copy2(leads_to, target)
        else:
            stays = leads_to.is_relative_to(source.resolve())
            target.symlink_to(os.readlink(origin) if stays else leads_to)
    elif origin.is_dir():
        shutil.copytree(origin, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy2(origin, target)
