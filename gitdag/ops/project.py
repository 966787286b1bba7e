"""The repository that a command is about, and how a workflow is picked in it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct

from gitdag.config import files
from gitdag.errors import Refusal
from gitdag.git.repo import Repo
from gitdag.model import queue
from gitdag.model.draft import Event
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Phase, State
from gitdag.store import catalog
from gitdag.store.store import Store


class Done(Struct):
    """What a command did, in words."""

    workflow: str
    lines: list[str]


class Project:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.warnings: list[str] = []
        self.progress: Callable[[str], None] = lambda line: None

    @classmethod
    def find(cls, quick: bool = False) -> "Project":
        return cls(Repo.discover(quick=quick))

    @property
    def user(self) -> str:
        return "{} <{}>".format(*self.repo.settings.identity())

    def name(self, wf: str | None) -> str:
        """The workflow that was named, or else the head of the queue or the latest submitted."""
        if wf is None:
            return self._default_name()
        if catalog.has_state(self.repo, wf):
            return wf
        name = files.name_of(self.repo.checkout, wf)
        known = catalog.state_refs(self.repo)
        return next((other for other in known if other.casefold() == name.casefold()), name)

    def _default_name(self) -> str:
        entries, unreadable = catalog.survey(self.repo)
        ours = [entry.workflow for entry in entries if entry.owned]
        workflows = [entry.workflow for entry in entries]
        heads = queue.heads(ours) or queue.heads(workflows)
        if len(heads) > 1:
            raise Refusal(
                f"Several workflows are open: {', '.join(head.name for head in heads)}.",
                "Say which one: with -w NAME for a task command, or as the argument of any other.",
            )
        if workflows:
            return (heads[0] if heads else max(workflows, key=queue.place)).name
        if unreadable:
            raise next(iter(unreadable.values()))
        hint = "Write .cdg/dags/NAME.toml (git cdg init gives an example), then: git cdg run NAME"
        if written := sorted(files.available(self.repo.checkout)):
            hint = "\n".join(["Start one:", *(f"  git cdg run {name}" for name in written[:5])])
        raise Refusal("No workflow has been submitted in this repository.", hint)

    def store(self, wf: str | None) -> Store:
        return Store(self.repo, self.name(wf))

    def known_names(self) -> list[str]:
        return sorted({*catalog.state_refs(self.repo), *files.available(self.repo.checkout)})

    def task_ids(self, wf: str | None) -> list[str]:
        return [task.id for task in self.store(wf).read().in_order()]

    @contextmanager
    def changing(self, wf: str | None) -> Iterator["Change"]:
        """For a command that writes. Afterwards refs match the state and what can move, moves.

        What a person did with plain git is recorded with the command, so not if that is refused.
        """
        from gitdag.ops import user_commits
        from gitdag.runner.start import advance_queue, ensure_runner

        store = self.store(wf)
        before = store.require_owned().tip
        change, commits = Change(store), user_commits.UserCommits(store)
        merged: list[Store] = []
        try:
            store.presume([*store.align(), *commits.find()])
            yield change
            if store.presumed:
                change.apply()
            # Last, as a merge can accept the workflow, and the command may be that very decision.
            merged = user_commits.record_merges(self.repo)
            self.warnings += commits.remarks
        finally:
            if store.presumed:
                self.warnings.append(
                    f"Commits that you made for {store.name} were counted here, and are not "
                    f"recorded yet. To record them: git cdg dag recover {store.name}"
                )
                store.presume([])
            else:
                commits.recorded()
            for other in merged:
                self.progress(f"{other.name}: {', '.join(words for _, words in other.told)}")
            state = store.read()
            moved = store.owned and (state.tip != before or change.wants_runner)
            waits = state.workflow.phase is not Phase.SUBMITTED or not state.workflow.begun
            if merged or (moved and waits):
                advance_queue(self.repo)
            if moved:
                ensure_runner(store)
            self.warnings += dict.fromkeys(
                " ".join(filter(None, [trouble.message, trouble.hint]))
                for trouble in store.troubles
            )


class Change:
    """A command's transitions, and the words for them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.wants_runner = False  # Even if the state does not change.
        self.told: list[tuple[str, str]] = []

    def apply(self, *events: Event) -> State:
        from gitdag.ops.user_commits import is_fulfilled
        from gitdag.runner.start import ensure_runner

        with self.store.locked():
            needed = [event for event in events if not is_fulfilled(self.store, event)]
            state = self.store.apply(*self.orphaning(), *needed)
            self.told += self.store.told
            if state.workflow.begun:
                ensure_runner(self.store)
        return state

    def orphaning(self) -> list[Event]:
        """With no runner, what the state says is running is stale. Ask under the store's lock."""
        from gitdag.model.rules.attempt import RunnerLost

        return [] if self.store.files.runner_alive() else [RunnerLost()]

    def done(self, otherwise: str = "Nothing had to change.") -> Done:
        by_subject: dict[str, list[str]] = {}
        for task_id, words in self.told:
            subject = self.store.name if task_id == WORKFLOW_ITSELF else f"task {task_id}"
            by_subject.setdefault(subject, []).append(words)
        lines = [f"{subject}: {', '.join(words)}" for subject, words in by_subject.items()]
        return Done(self.store.name, lines or [otherwise])


def resolve_ids(state: State, given: Sequence[str]) -> tuple[str, ...]:
    """The ids as the workflow spells them, each once."""
    found = []
    for task_id in given:
        if task_id not in state.tasks:
            same = (other for other in state.tasks if other.casefold() == task_id.casefold())
            if not (match := next(same, None)):
                raise Refusal(
                    f"{state.name} has no task '{task_id}'.",
                    f"List its tasks with: git cdg dag status {state.name}",
                )
            task_id = match
        found.append(task_id)
    return tuple(dict.fromkeys(found))
