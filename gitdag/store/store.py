"""The one way to change a workflow: read, decide, commit, then bring the refs into line."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from gitdag.git.errors import GitError
from gitdag.git.repo import Repo
from gitdag.model import names, refs
from gitdag.model.decide import decide
from gitdag.model.draft import Draft, Event
from gitdag.model.errors import CdgError, Refusal
from gitdag.model.records import State
from gitdag.model.rules.attempt import SetAside
from gitdag.model.rules.submission import TakenOver, blank_state
from gitdag.store import catalog, derived, format, local, notes
from gitdag.store.branch import Stored, read_state, write_state


class NotOwner(Refusal):
    """Another clone writes this workflow's state."""


class Store:
    """One workflow's state. Safe to use from several threads and processes."""

    def __init__(self, repo: Repo, name: str, *, batch_notes: bool = False) -> None:
        self.repo, self.name = repo, name
        self.files = local.WorkflowFiles(repo, name)
        self.troubles: list[GitError] = []  # With derived refs. The state itself is safe.
        self.unnoted: set[str] = set()  # With `batch_notes`, what `write_notes` has to do.
        self.told: list[tuple[str, str]] = []  # What the last `apply` did, by task.
        self._batch_notes = batch_notes
        self._clone = local.this_clone(repo)
        self._state: Stored | None = None
        self._is_local = False
        self._mutex = threading.RLock()
        self._depth = 0

    def find(self) -> Stored | None:
        """The current state, or None if the workflow was never submitted."""
        with self._mutex:
            tip = self._local_tip()
            self._is_local = tip is not None
            if tip:
                self._load(tip)
            if not tip or not self.owned:
                entry = catalog.look_up(self.repo, self.name)
                if entry is None:
                    self._state = None
                else:
                    self._is_local = entry.tip == tip
                    format.check_whole(self._load(entry.tip))
            return self._state

    def read(self) -> Stored:
        if state := self.find():
            return state
        raise Refusal(
            f"No workflow named {self.name} has been submitted.",
            f"List the workflows with: git cdg status\nOr run it: git cdg run {self.name}",
        )

    @property
    def owned(self) -> bool:
        """Whether this clone may write the state that was last read."""
        mine = self._state and self._clone and self._state.workflow.owner.id == self._clone.id
        return bool(mine and self._is_local)

    def require_owned(self) -> Stored:
        state = self.read()
        if not self.owned:
            raise NotOwner(
                f"{self.name} belongs to the clone at {state.workflow.owner}.",
                "Work on it there, or make it this clone's: "
                f"git cdg dag recover --take-over {self.name}",
            )
        return state

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, so that refs follow the transitions in order."""
        with self._mutex, nullcontext() if self._depth else local.locked(self.files.write_lock):
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    def apply(self, *events: Event) -> State:
        """Make one transition of these events, or raise `Refusal` and change nothing."""
        with self.locked():
            draft = self._commit(events)
            if draft.changed:
                changed = draft.tasks.changes.keys()
                self._follow(derived.moves_between(draft.before, draft, changed))
                self.unnoted |= {
                    task.id
                    for task in draft.tasks.changes.values()
                    if task and refs.noted_commit(draft.workflow, task)
                }
                if not self._batch_notes:
                    self.write_notes()
            self.told = draft.lines
            state = self._state or draft
        if draft.changed:
            self.files.wake_runner()
        return state

    def repair(self) -> None:
        """Bring every branch and note into line, as after a crash or a person's changes."""
        with self.locked():
            self._leave_detour()
            self._follow(derived.moves_to_repair(self.repo, self.require_owned()))
            self.unnoted.update(self.read().tasks)
            self.write_notes()

    def write_notes(self) -> None:
        with self.locked():
            try:
                if self.unnoted:
                    notes.write(self.repo, self.read(), self.unnoted)
            except GitError as error:
                self.troubles.append(error)
            self.unnoted = set()

    def _commit(self, events: Sequence[Event]) -> Draft:
        while True:
            state = self._state_to_write(events)
            draft = decide(state, events, time.time())
            if not draft.changed:
                return draft
            stored = write_state(self.repo.objects, draft)
            if self._advance(stored.tip, state.tip if isinstance(state, Stored) else None):
                self._state, self._is_local = stored, True
                return draft

    def _state_to_write(self, events: Sequence[Event]) -> State:
        self._clone = self._clone or local.this_clone(self.repo, create=True)
        assert self._clone
        state = self.find()
        if state is None:
            return blank_state(self.name, self._clone)
        taking_over = self._is_local and any(isinstance(event, TakenOver) for event in events)
        return state if self.owned or taking_over else self.require_owned()

    def _follow(self, moves: list[derived.Move]) -> None:
        assert self._state
        mover = derived.Mover(self.repo, self._state)
        mover.move_all(moves)
        self.troubles += mover.troubles
        if mover.events:
            try:
                self.apply(*mover.events)
            except CdgError as error:  # The commits stay on the branches where they were found.
                self.troubles.append(GitError(error.message, error.hint))
                return
            self._follow([move for move in moves if move.branch in mover.postponed])

    def _load(self, tip: str) -> Stored:
        if not self._state or self._state.tip != tip:
            self._state = read_state(self.repo.objects, self.name, tip, self._state)
        return self._state

    def _local_tip(self) -> str | None:
        objects = self.repo.objects
        return objects.ref(catalog.detour_ref(self.name)) or objects.ref(
            catalog.state_ref(self.name)
        )

    def _advance(self, new: str, old: str | None) -> bool:
        """The commit point. A branch that the user has checked out is not moved under them."""
        objects = self.repo.objects
        branch, detour = catalog.state_ref(self.name), catalog.detour_ref(self.name)
        if objects.ref(detour):
            return objects.set_ref(detour, new, old)
        if old and branch in self.repo.checked_out():
            return objects.ref(branch) == old and objects.set_ref(detour, new, None)
        return objects.set_ref(branch, new, old)

    def _leave_detour(self) -> None:
        objects = self.repo.objects
        branch, detour = catalog.state_ref(self.name), catalog.detour_ref(self.name)
        if not (tip := objects.ref(detour)) or branch in self.repo.checked_out():
            return
        current = objects.ref(branch)
        if current and not objects.is_ancestor(current, tip):
            why = f"a commit found on {names.state_branch(self.name)}"
            self.apply(SetAside(names.WORKFLOW_ITSELF, current, why))
        tip = self.read().tip
        if objects.set_ref(branch, tip, current):
            objects.set_ref(detour, None, tip)
