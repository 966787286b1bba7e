"""`init`: a config, an example and the git hooks. It overwrites nothing."""

import os
from pathlib import Path

from gitdag.config import files, starter
from gitdag.errors import Refusal
from gitdag.git.diff import is_ignored
from gitdag.ops.hooks.install import GitHooks
from gitdag.ops.project import Project
from gitdag.store import catalog, hook_markers
from gitdag.store.store import Store

_EXAMPLE = files.DAGS / "example.toml"


def init(project: Project) -> list[str]:
    repo, checkout = project.repo, project.repo.checkout
    if checkout is None:
        raise Refusal(
            "There is no checkout here to write workflow files in.",
            "Run it in a worktree of this repository.",
        )
    for folder in (checkout / files.DAGS.parent, checkout / files.DAGS):
        if os.path.lexists(folder) and not folder.is_dir():
            raise Refusal(f"{folder} is not a folder.", "Move it away, then run: git cdg init")
    (checkout / files.DAGS).mkdir(parents=True, exist_ok=True)
    told = [_write(checkout, files.CONFIG, starter.CONFIG)]
    if not files.available(checkout):
        told.append(_write(checkout, _EXAMPLE, starter.EXAMPLE))
    told += GitHooks(repo).install()
    for workflow in catalog.owned_workflows(repo):
        store = Store(repo, workflow.name)
        with store.locked():
            hook_markers.rebuild(repo, store.read())
    if is_ignored(repo, files.CONFIG):
        project.warnings.append(f"Git ignores {files.CONFIG}, so other clones will not have it.")
    if not repo.resolve("HEAD"):
        project.warnings.append("This repository has no commit yet, and tasks need one to start.")
    has_example = "example" in files.available(checkout) and not catalog.has_state(repo, "example")
    return [*told, "Next: git cdg run example" if has_example else "Next: git cdg status"]


def remove_hooks(project: Project) -> list[str]:
    return GitHooks(project.repo).remove()


def _write(checkout: Path, name: Path, text: str) -> str:
    path = checkout / name
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        return f"Kept {name}"
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()
        raise
    return f"Wrote {name}"
