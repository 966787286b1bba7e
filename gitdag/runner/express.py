"""Landing a result in the transition that accepts it, where that takes nothing but git."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from gitdag.git.errors import GitError
from gitdag.git.merge import clean_merge, merging_runs_programs
from gitdag.model import names
from gitdag.model.decide import decide
from gitdag.model.draft import Event
from gitdag.model.rules.attempt import CheckPassed, ResultCommitted, StaleEvent
from gitdag.model.rules.landing import LandedAtOnce, is_next_to_land
from gitdag.runner import prompts
from gitdag.runner.state_client import JobInput, LocalState
from gitdag.store.store import Store


class ExpressLink(LocalState):
    """Whatever it cannot land is recorded as accepted, and gets a `Landing`."""

    def __init__(self, store: Store, task_id: str, turn: threading.Lock) -> None:
        super().__init__(store, task_id)
        self._turn = turn

    def emit(self, *events: Event) -> None:
        if not (events and isinstance(events[-1], ResultCommitted | CheckPassed)):
            super().emit(*events)
            return
        # Results take turns, so a task that starts waits behind one of them and not behind all.
        with self._turn:
            with suppress(StaleEvent, GitError):
                if landed := self._landing_after(events):
                    super().emit(*events, landed)
                    return
            super().emit(*events)

    def _landing_after(self, events: Sequence[Event]) -> LandedAtOnce | None:
        repo, state = self._store.repo, decide(self._store.read(), events, time.time())
        task = state.task(self._task_id)
        # A signer may wait for a person, and then the result must be on record already.
        if not is_next_to_land(state, task) or repo.settings.is_on("commit.gpgSign"):
            return None
        brief = JobInput.of(state, task)
        if not (task.base and task.commit and repo.objects.is_ancestor(task.base, brief.tip)):
            return None
        # A person's commits on the branch land first, and must be known before it is all decided.
        if repo.objects.ref(names.HEADS + names.integration_branch(state.name)) != brief.tip:
            return None
        if brief.tip != task.base and (brief.spec.settings.verify or merging_runs_programs(repo)):
            return None
        merged = clean_merge(repo, brief.tip, task.commit, prompts.commit_message(brief, "Land: "))
        return LandedAtOnce(task.id, task.run, brief.tip, merged) if merged else None
