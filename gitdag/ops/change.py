"""The frame around every command that writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from gitdag.model.draft import Event
from gitdag.model.records import Phase, State
from gitdag.model.rules.attempt import RunnerLost
from gitdag.ops import user_commits
from gitdag.ops.project import Done, Project
from gitdag.runner.start import advance_queue, ensure_runner
from gitdag.store.store import Store


class Change:
    """A command's transitions, and the words for them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.wants_runner = False  # Even if the state does not change.
        self.told: list[tuple[str | None, str]] = []

    def apply(self, *events: Event) -> State:

        with self.store.locked():
            needed = [event for event in events if not user_commits.is_fulfilled(self.store, event)]
            state = self.store.apply(*self.orphaning(), *needed)
            self.told += self.store.told
            if state.workflow.begun:
                ensure_runner(self.store)
        return state

    def orphaning(self) -> list[Event]:
        """With no runner, what the state says is running is stale. Ask under the store's lock."""

        return [] if self.store.files.runner_alive() else [RunnerLost()]

    def done(self, otherwise: str = "Nothing had to change.") -> Done:
        by_subject: dict[str, list[str]] = {}
        for task_id, words in self.told:
            subject = self.store.name if task_id is None else f"task {task_id}"
            by_subject.setdefault(subject, []).append(words)
        lines = [f"{subject}: {', '.join(words)}" for subject, words in by_subject.items()]
        return Done(self.store.name, lines or [otherwise])


@contextmanager
def changing(project: Project, wf: str | None) -> Iterator[Change]:
    """For a command that writes. Afterwards refs match the state and what can move, moves.

    What a person did with plain git is recorded with the command, so not if that is refused.
    """

    store = project.store(wf)
    before = store.require_owned().tip
    change, commits = Change(store), user_commits.UserCommits(store)
    merged: list[Store] = []
    try:
        store.presume([*store.align(), *commits.find()])
        yield change
        if store.presumed:
            change.apply()
        # Last, as a merge can accept the workflow, and the command may be that very decision.
        merged = user_commits.record_merges(project.repo)
        project.warnings += commits.remarks
    finally:
        if store.presumed:
            project.warnings.append(
                f"Commits that you made for {store.name} were counted here, and are not "
                f"recorded yet. To record them: git cdg dag recover {store.name}"
            )
            store.presume([])
        else:
            commits.recorded()
        for other in merged:
            project.progress(f"{other.name}: {', '.join(words for _, words in other.told)}")
        state = store.read()
        moved = store.owned and (state.tip != before or change.wants_runner)
        waits = state.workflow.phase is not Phase.SUBMITTED or not state.workflow.begun
        if merged or (moved and waits):
            advance_queue(project.repo)
        if moved:
            ensure_runner(store)
        project.warnings += dict.fromkeys(
            " ".join(filter(None, [trouble.message, trouble.hint])) for trouble in store.troubles
        )
