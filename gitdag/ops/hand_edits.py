"""A stopped task's workspace, as a person's command finds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gitdag.errors import Refusal
from gitdag.git.errors import HookRefused
from gitdag.model import refs
from gitdag.model.draft import Event
from gitdag.model.records import Code, Entry, State, Task
from gitdag.model.rules.attempt import Noticed, SetAside
from gitdag.model.rules.review import ResultReplaced, found_in_workspace, hand_edits
from gitdag.model.rules.session import WorkspaceAssigned
from gitdag.runner.host import local_host
from gitdag.runner.prompts import commit_message
from gitdag.runner.state_client import input_for, task_input
from gitdag.store.store import Store
from gitdag.text import listing
from gitdag.workspace.pooled import Workspace, workspace_for


def inhabited_workspace(store: Store, state: State, task: Entry) -> Workspace | None:
    """The task's own workspace, if it has one with its files in it."""
    if not task.base or state.workflow.shared or not local_host(store).pool.owns(task.workspace):
        return None
    workspace = Workspace(store.repo, Path(task.workspace or ""), input_for(state, "", task))
    return workspace if workspace.is_inhabited() else None


class HandEdits:
    """Gathers the hand edits that a decision has to take into account."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.events: list[Event] = []
        self._saved: list[tuple[Workspace, str]] = []

    def take(self, state: State, task: Entry, decision: str, code: Code) -> None:
        match hand_edits(task, decision, code):
            case "commit" if isinstance(task, Task):
                self._seal(state, task)
            case "save":
                self.save(state, task)

    def save(self, state: State, task: Entry) -> str | None:
        """Take what is in the workspace as the task's work. Returns it if anything was new."""
        workspace = inhabited_workspace(self._store, state, task)
        found = workspace.unsaved() if workspace else None
        if not workspace or not found:
            return None
        self._saved.append((workspace, self._store.repo.objects.tree_of(found.commit)))
        self.events.append(found_in_workspace(task, found.commit))
        return found.commit

    def _seal(self, state: State, task: Task) -> None:
        """Commit hand edits, with the repository's hooks, as part of the result."""
        workspace = inhabited_workspace(self._store, state, task)
        if not workspace or not task.base or workspace.is_at(task.commit or task.base):
            return
        brief = task_input(state, task)
        try:
            sealed = workspace.seal(task.base, commit_message(brief, "Revise: "), brief.spec.paths)
        except HookRefused as refusal:
            raise Refusal(
                f"A commit hook refused the edits in {workspace.path}:\n{refusal.message}",
                "Fix them there, then run the command again.",
            ) from None
        if sealed.outside:
            text = f"changes outside `paths`, which were set aside: {listing(sealed.outside)}"
            self.events.append(Noticed(task.id, text))
        if sealed.set_aside:
            self._store.apply(SetAside(task.id, sealed.set_aside, "left out of a revision"))
        empty = sealed.tree == self._store.repo.objects.tree_of(task.base)
        self.events.append(ResultReplaced(task.id, sealed.commit, empty))
        self._saved.append((workspace, sealed.tree))

    def recorded(self) -> None:
        """The decision stands, so these workspaces may be reused."""
        for workspace, tree in self._saved:
            workspace.mark_saved(tree)


@contextmanager
def visiting(store: Store, task_id: str, *, keep: bool) -> Iterator[Workspace]:
    """A workspace with the task's files. With `keep` it stays the task's afterwards."""
    state, site = store.read(), local_host(store)
    task = state.task(task_id)
    brief = task_input(state, task)
    lease = site.lease(brief)
    if not lease:
        raise Refusal("No workspace is free.", "Remove idle ones with: git cdg prune")
    with lease:
        workspace = workspace_for(store.repo, lease.path, brief)
        at_home = task.workspace == str(lease.path) and workspace.is_inhabited()
        if not at_home:
            commit = refs.latest_work(task) or task.base or brief.tip
            if found := workspace.enter(commit):
                store.apply(SetAside(task_id, found.commit, "stray changes in its workspace"))
                workspace.mark_saved(store.repo.objects.tree_of(found.commit))
                workspace.enter(commit)
        if keep:
            store.apply(WorkspaceAssigned(task_id, str(lease.path)))
        yield workspace
