"""Running checks on a commit, in a job's workspace."""

from collections.abc import Sequence

from gitdag.git.diff import by_new_folder
from gitdag.model.rules.landing import LeftOver
from gitdag.model.turns import Failure
from gitdag.runner.jobs.base import BaseJob
from gitdag.text import listing
from gitdag.workspace.base import Snapshot


def check_out(job: BaseJob, commit: str) -> None:
    if not job.workspace.is_at(commit):
        job.workspace.reset(commit, job.set_aside("changes made after the review"))


def check(job: BaseJob, commit: str, commands: Sequence[str]) -> Failure | None:
    """The first command that fails, if any does. The workspace is at `commit`, before and after."""
    if not commands:
        return None
    failure = job.turns.run_commands("verify", commands)
    job.retry_after_gc(lambda: clear_leftovers(job, commit, "`verify`"))
    if failure:
        job.require_space(failure)
    return failure


def clear_leftovers(job: BaseJob, commit: str, source: str) -> None:
    """Files that checks leave behind belong to no result, and hold the workflow."""
    if not job.workspace.is_exclusive and job.inputs.definition.max_concurrency > 1:
        return  # They cannot be told from another task's work.

    def hold(found: Snapshot) -> None:
        paths = job.repo.changed_paths(commit, found.tree)
        left = listing(by_new_folder(job.repo, commit, paths), 5) or "commits"
        detail = f"{source} of task {job.inputs.label} left {left} behind"
        hint = "list such files in .gitignore or `allowDirty`"
        job.log.emit(LeftOver(job.id, found.commit, f"{detail}; {hint}"))

    job.workspace.clean(commit, hold)
