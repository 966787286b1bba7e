"""`sync` and `restore`. Neither makes a workflow this clone's, and neither starts anything."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from gitdag.errors import CdgError, Refusal
from gitdag.git.repo import Repo
from gitdag.git.transport import remote_names
from gitdag.model import names
from gitdag.ops.project import Project
from gitdag.store import catalog
from gitdag.store.store import Store
from gitdag.sync import pushed, sessions
from gitdag.sync.release import release
from gitdag.sync.remote import Sync, TakenOver
from gitdag.sync.restore import local_tip, place, rebuild, verified
from gitdag.sync.transport import WorkflowRemote


class Account(Struct):
    """What was done, and what could not be."""

    lines: list[str] = []
    errors: list[CdgError] = []

    @contextmanager
    def going_on(self) -> Iterator[None]:
        try:
            yield
        except CdgError as error:
            self.errors.append(error)


def sync(project: Project, remote_name: str | None, with_sessions: bool, attended: bool) -> Account:
    repo, account = project.repo, Account()
    remote = WorkflowRemote(repo, remote_name or _default_remote(repo), attended=attended)
    remote.require_known()
    exchange = Sync(remote)
    try:
        exchange.fetch()
    except CdgError as error:
        for workflow in catalog.owned_workflows(repo):
            pushed.record_failure(repo, workflow.name, remote.name, error.message)
        raise
    account.lines += [f"{name}: fetched from {remote.name}" for name in exchange.fetched]
    entries, unreadable = catalog.survey(repo)
    owned = sorted(entry.workflow.name for entry in entries if entry.owned)
    refused = unreadable | exchange.refused
    account.errors += [error for name, error in refused.items() if name not in owned]
    for name in owned:
        with account.going_on():
            _push(exchange, Store(repo, name), account)
    for entry in entries if with_sessions else ():
        if entry.workflow.name not in refused:
            with account.going_on():
                _trade_sessions(project, exchange, Store(repo, entry.workflow.name), account)
    with account.going_on():
        if exchange.trade_notes():
            account.lines.append(f"notes: pushed to {remote.name}")
    if not account.lines and not account.errors:
        account.lines.append(f"Nothing new here or on {remote.name}.")
    return account


def _default_remote(repo: Repo) -> str:
    if backup := repo.config("cdg.backup"):
        return backup
    known = remote_names(repo)
    if len(known) > 1 and "origin" not in known:
        raise Refusal(
            f"This clone has several remotes: {', '.join(known)}.",
            "Say which one: git cdg sync REMOTE",
        )
    return known[0] if len(known) == 1 else "origin"


def _push(exchange: Sync, store: Store, account: Account) -> None:
    try:
        if exchange.push(store):
            account.lines.append(f"{store.name}: pushed to {exchange.remote.name}")
    except TakenOver as deposed:
        account.lines += release(store, deposed.theirs)
        raise


def _trade_sessions(project: Project, exchange: Sync, store: Store, account: Account) -> None:
    state, remote = store.read(), exchange.remote.name
    if not store.owned:
        if sessions.receive(exchange, state):
            account.lines.append(f"{state.name}: logs and transcripts fetched from {remote}")
    # After a rejected state, that name on the remote may be another workflow's.
    elif not pushed.read(store.repo, store.name).get(remote, pushed.Pushed()).error:
        if sessions.send(exchange, state, project.warnings):
            account.lines.append(f"{state.name}: logs and transcripts pushed to {remote}")


def restore(project: Project, wf: str | None) -> Account:
    account = Account()
    if wf:
        wanted = [project.name(wf)]
    else:  # Without those that were pruned here.
        entries, unreadable = catalog.survey(project.repo)
        wanted = sorted([*(entry.workflow.name for entry in entries), *unreadable])
    if not wanted:
        raise Refusal(
            "This clone has no state branch of any workflow, so there is nothing to restore.",
            "If it was cloned with --single-branch or --depth, get them with: git cdg sync",
        )
    for name in wanted:
        with account.going_on():
            account.lines += _restore(Store(project.repo, name))
    return account


def _restore(store: Store) -> list[str]:
    repo, name = store.repo, store.name
    if not catalog.has_state(repo, name):
        raise Refusal(
            f"This clone has no state branch of {name}.",
            "List the workflows with: git cdg status\nOr fetch it first: git cdg sync",
        )
    with store.locked():
        entry = catalog.look_up(repo, name)
        assert entry
        tip = entry.tip
        if entry.owned:
            store.repair()
            if store.troubles:
                raise store.troubles[0]
            return [f"{name}: this clone owns it, and its branches and notes match its state"]
        state = verified(repo, name, tip)
        if tip != local_tip(repo, name):
            store.files.distrust()
        lines = [f"{kept} keeps what was here before" for kept in place(repo, state)]
        lines += rebuild(repo, state)
    count = len(repo.objects.refs(names.HEADS + names.prefix(name)))
    restored = f"restored {count} branch{'es' * (count != 1)} and its notes"
    return [f"{name}: {restored}; it belongs to {state.workflow.owner}", *lines]
