"""What the owner gives a worker for one attempt."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from gitdag.agents import sessions
from gitdag.git import bundles, portable
from gitdag.model import refs
from gitdag.model.rules.review import found_in_workspace
from gitdag.model.schedule import agent_name
from gitdag.runner.cluster import wire
from gitdag.runner.link import Brief, Standing
from gitdag.runner.site import Site
from gitdag.runner.workspace import Workspace
from gitdag.store.store import Store

NOT_COPIED = (
    "`copy` files were not sent to the worker; to send them: git config cdg.clusterCopy true"
)


class Outfitter:
    def __init__(self, store: Store, site: Site) -> None:
        self._store, self._site, self._repo = store, site, site.repo
        self._checking = threading.Lock()
        self._portable: str | None = None  # The last commit that was found to be.

    def welcome(self, task_id: str, has: list[str], bundle: IO[bytes]) -> wire.Welcome:
        """The rest of the bundle is left to be read from `bundle`."""
        self._take_hand_edits(task_id)
        state, repo = self._store.read(), self._repo
        brief = Brief.of(state, state.task(task_id))
        task, feedback = brief.task, None
        self._require_portable(task.work or task.base or brief.tip)
        habits = portable.habits_of(repo)
        known = set(filter(repo.objects.is_commit, has))
        if wanted := {brief.tip, *refs.task_commits(task)} - known:
            bundles.create(repo, wanted, known, bundle)
        with suppress(FileNotFoundError):
            feedback = self._store.files.log(task.id).with_suffix(".feedback").read_bytes()
        agent = agent_name(brief.spec)
        return wire.Welcome(
            brief,
            Standing.of(state, task_id),
            habits,
            self._site.snapshot_every,
            bundle.read(wire.PIECE),
            feedback,
            sessions.export_transcript(agent, task.session, os.environ) if task.session else None,
            self._copies(brief),
        )

    def _take_hand_edits(self, task_id: str) -> None:
        """The task leaves the workspace that a person gave it here, with what they did in it."""
        state = self._store.read()
        task = state.task(task_id)
        if not task.started or not self._site.pool.owns(task.workspace):
            return
        workspace = Workspace(self._repo, Path(task.workspace or ""), Brief.of(state, task))
        if workspace.is_inhabited() and (found := workspace.unsaved()):
            self._store.apply(found_in_workspace(task, found.commit))
            workspace.mark_saved(self._repo.objects.tree_of(found.commit))

    def _require_portable(self, commit: str) -> None:
        with self._checking:
            last = self._portable
            if commit == last:
                return
            if not last or portable.has_rules(self._repo.changed_paths(last, commit)):
                portable.require_portable(self._repo, commit)
            self._portable = commit

    def _copies(self, brief: Brief) -> list[portable.File] | None:
        globs, source = brief.spec.settings.copy, self._site.copy_from
        if globs and source and self._repo.settings.is_on("cdg.clusterCopy"):
            return portable.private_files(source, globs)
        return None
