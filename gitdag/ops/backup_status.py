"""How fresh a workflow's backup is."""

import time

from gitdag.git.repo import Repo
from gitdag.model.records import Workflow
from gitdag.model.views import WorkflowView
from gitdag.structs import replace
from gitdag.sync import pushed

_UNITS = ((86400, "day"), (3600, "hour"), (60, "minute"))


def with_last_push(repo: Repo, workflow: Workflow, view: WorkflowView) -> WorkflowView:
    tried = pushed.read(repo, workflow.name).items()
    remotes = {remote: last for remote, last in tried if last.refs or last.error}
    return replace(
        view,
        backup="\n".join(_words(*remote, workflow) for remote in remotes.items()) or None,
        pushed_at=max(filter(None, (last.at for last in remotes.values())), default=None),
        push_error=next(filter(None, (last.error for last in remotes.values())), None),
    )


def _words(remote: str, last: pushed.Pushed, workflow: Workflow) -> str:
    words = f"never pushed to {remote}"
    if last.at:
        words = f"pushed to {remote} {_age(time.time() - last.at)} ago"
        if (behind := workflow.serial - last.serial) > 0:
            words += f", {behind:,} transition{'s' * (behind != 1)} behind"
    return f"{words}; the last push failed: {last.error}" if last.error else words


def _age(seconds: float) -> str:
    for length, unit in _UNITS:
        if count := int(max(0, seconds) // length):
            return f"{count} {unit}{'s' * (count != 1)}"
    return "less than a minute"
