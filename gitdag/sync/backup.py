"""`cdg.backup`: pushing the state from a thread of its own, so that the run never waits for it."""

import threading
import time
import traceback
from contextlib import suppress

from gitdag.errors import CdgError
from gitdag.model.records import State
from gitdag.store.store import Store
from gitdag.sync import pushed
from gitdag.sync.release import release
from gitdag.sync.remote import Sync, TakenOver
from gitdag.sync.transport import WorkflowRemote

_PATIENCE = 120  # Seconds for each git command, and for the last push.
_GAP = 1.0  # Transitions that come faster than this share a push.
_RETRY = 60.0
_AT_REST = 5.0  # So that with a healthy remote, `run` returns with all of it pushed.


class Backup:
    def __init__(self, store: Store, remote: str) -> None:
        seconds = store.repo.config("cdg.backupTimeout") or ""
        self._patience = max(1, int(seconds)) if seconds.isdecimal() else _PATIENCE
        self._store = store
        self._remote = WorkflowRemote(store.repo, remote, timeout=self._patience)
        self._turn = threading.Condition()
        self._asked, self._answered = 1, 0
        self._hurry = threading.Event()
        self._deposed = False
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def changed(self, before: State, after: State) -> None:
        self._ask()

    def at_rest(self) -> None:
        self._ask()
        since = self._busy_since
        self._catch_up(_AT_REST - (time.monotonic() - since if since else 0), until_deposed=True)

    def close(self) -> None:
        """The runner has let go of its lock. Give the last push its time, and leave no process."""
        finished = self._catch_up(self._patience)
        self._remote.abort()
        if not finished or self._deposed:
            self._catch_up(self._patience)

    def _ask(self) -> None:
        with self._turn:
            self._asked += 1
            self._turn.notify_all()

    def _catch_up(self, seconds: float, *, until_deposed: bool = False) -> bool:
        self._hurry.set()
        with self._turn:
            return self._turn.wait_for(
                lambda: self._answered == self._asked or (until_deposed and self._deposed), seconds
            )

    def _serve(self) -> None:
        failed = False
        while True:
            with self._turn:
                self._turn.wait_for(
                    lambda: self._answered < self._asked, _RETRY if failed else None
                )
                asked, self._busy_since = self._asked, time.monotonic()
            try:
                failed = not self._push()
            except Exception:
                traceback.print_exc()
            with self._turn:
                self._answered, self._busy_since = asked, None
                self._turn.notify_all()
            self._hurry.wait(_GAP)
            self._hurry.clear()

    def _push(self) -> bool:
        store = self._store
        exchange = Sync(self._remote, store.name)
        try:
            store.read()
            if store.owned:
                exchange.fetch()
                exchange.push(store)
                exchange.trade_notes()
        except TakenOver as deposed:
            with self._turn:  # `stand_down` waits for the runner, which must not wait for it.
                self._deposed = True
                self._turn.notify_all()
            for line in (deposed.message, *release(store, deposed.theirs)):
                print(line, flush=True)
        except CdgError as error:
            with suppress(OSError):
                pushed.record_failure(store.repo, store.name, self._remote.name, error.message)
            return False
        return True
