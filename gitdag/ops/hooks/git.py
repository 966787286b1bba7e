"""`git cdg hook git`: a git hook records its transition. It wakes a runner, and starts none."""

from collections.abc import Iterator

from gitdag.errors import CdgError
from gitdag.model import queue
from gitdag.model.rules.submission import wants_to_begin
from gitdag.model.schedule import agenda
from gitdag.ops import user_commits
from gitdag.ops.change import Change
from gitdag.ops.project import Project
from gitdag.store import catalog, hook_markers
from gitdag.store.store import Store


def after_git(project: Project, *, committed: bool) -> list[str]:
    repo = project.repo
    lines: list[str] = []
    for name in hook_markers.watched(repo) if committed else []:
        try:
            lines += _record_commit(Store(repo, name))
        except CdgError as error:
            lines.append(" ".join(filter(None, [error.message, error.hint])))
    for store in user_commits.record_merges(repo):
        lines.append(f"{store.name}: {', '.join(words for _, words in store.told)}")
        if store.read().workflow.review and not store.files.runner_alive():
            lines += (
                f"{head.name} is next in the queue; to start it: git cdg dag recover {head.name}"
                for head in queue.heads(catalog.owned_workflows(repo))
                if wants_to_begin(head) and queue.precedes(store.read().workflow, head)
            )
    return lines


def _record_commit(store: Store) -> Iterator[str]:
    if not store.find() or not store.owned:
        return
    commits, change = user_commits.UserCommits(store, just_committed=True), Change(store)
    events = commits.find()
    yield from commits.remarks
    if not events:
        return
    with store.locked():
        state = store.apply(*change.orphaning(), *events)
        commits.recorded()
        change.told = store.told
        is_idle = not store.files.runner_alive()
    yield from (f"{store.name}: {line}" for line in change.done().lines)
    if is_idle and agenda(state, viewed=store.files.viewed()):
        yield f"no runner is at work; to go on: git cdg dag recover {store.name}"
