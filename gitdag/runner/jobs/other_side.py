"""The landed tasks that a result has met in the merge queue."""

from msgspec.structs import astuple

from gitdag.git.repo import Repo
from gitdag.model.records import State, Task
from gitdag.runner.state_client import JobInput

_MOST_LOOKED_AT = 50
_MOST_NAMED = 5


def other_side(repo: Repo, state: State, inputs: JobInput) -> list[Task]:
    """Of those that landed since it began, the ones that changed its files, or else the latest."""
    entry = inputs.entry
    if not (entry.base and entry.commit):
        return []
    since = repo.bare_git("rev-list", inputs.tip, f"^{entry.commit}", "--").split()
    by_tip = {t.landed.after: t for t in state.tasks.values() if t.landed and not t.zero_output}
    landed = [by_tip[commit] for commit in since if commit in by_tip][:_MOST_LOOKED_AT]
    paths = set(entry.job.conflicts or repo.changed_paths(entry.base, entry.commit))
    touching = [
        task
        for task in landed
        if task.landed and paths.intersection(repo.changed_paths(*astuple(task.landed)))
    ]
    return (touching or ([] if entry.job.conflicts else landed))[:_MOST_NAMED]
