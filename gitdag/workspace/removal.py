"""Removing a workspace of the pool. What only it holds goes on a branch first."""

from pathlib import Path

from gitdag.git.branches import branches_with
from gitdag.git.linked_worktrees import has_lost_its_repository, head_of, reconnect
from gitdag.git.repo import Repo
from gitdag.model.definition import Definition, TaskSpec
from gitdag.model.names import HEADS
from gitdag.model.records import Owner, State, Task, Workflow
from gitdag.runner.state_client import task_input
from gitdag.store import local
from gitdag.workspace.pool import Pool
from gitdag.workspace.pooled import Workspace
from gitdag.workspace.worktree import Worktree

SAVED = "cdg-saved/"  # Not under `cdg/`: these belong to no workflow, and are never pruned.


def registrations(pool: Pool) -> dict[Path, Path]:
    """The git directory of each of the pool's workspaces that git knows of."""
    found = ((folder, git_dir) for git_dir, folder in pool.repo.worktrees().items())
    return {folder: git_dir for folder, git_dir in found if pool.owns(str(folder))}


def left_behind(pool: Pool) -> dict[Path, Path]:
    """The same for its pools from before a move. A copy also lists the original's: not those."""
    repo = pool.repo
    return {
        folder: git_dir
        for git_dir, folder in repo.worktrees().items()
        if folder.parent != pool.root and folder.parent.parent == pool.root.parent
        if has_lost_its_repository(git_dir, folder) or not Worktree(repo, folder).is_foreign()
    }


def is_idle(pool: Pool, path: Path) -> bool:
    lease = pool.lease_if_free(path)
    if lease:
        lease.close()
    return lease is not None


def unoccupied(repo: Repo, path: Path) -> Workspace:
    """A workspace as no task sees it. It remembers by itself which files are private."""
    task = Task(id="idle", title="", position=0)
    workflow = Workflow("workspace", Owner("", "", ""), 0.0, integration=repo.null_oid)
    state = State(workflow, Definition(), {task.id: task}, {task.id: TaskSpec(task.id, "")})
    return Workspace(repo, path, task_input(state, task))


def remove_workspace(pool: Pool, path: Path) -> str | None:
    """The caller holds its lease. Returns the branch that its unsaved work is on, if it had any."""
    repo, workspace = pool.repo, unoccupied(pool.repo, path)
    git_dir, commit = (registrations(pool) | left_behind(pool)).get(path), None
    if git_dir:
        reconnect(git_dir, path)
    if workspace.worktree.exists():
        found = workspace.unsaved()
        commit = found.commit if found else None
    elif git_dir and (head := head_of(repo, git_dir)):
        commit = None if branches_with(repo, head) else head
    branch = f"{SAVED}{path.name}-{commit[:10]}" if commit else None
    if branch:
        repo.objects.set_ref(HEADS + branch, commit, None)
    with local.locked(local.home(repo) / "worktrees.lock"):
        workspace.worktree.remove()
    return branch
