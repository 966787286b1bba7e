"""What attempts, landings and hooks share: a workspace, a log, and processes that end with them."""

import errno
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty

from msgspec import Struct

from gitdag.agents.command import CommandAgent
from gitdag.agents.processes import MARKER, reap
from gitdag.agents.protocol import Agent, Ended, How, Turn
from gitdag.git.errors import CommitRejected, DiskFull, GitError, Unsavable
from gitdag.git.run import clean_env
from gitdag.git.watch import restore_stash, stash_entries
from gitdag.model import refs
from gitdag.model.definition import Settings
from gitdag.model.draft import Event
from gitdag.model.errors import CdgError, Refusal
from gitdag.model.records import Cause, Reason, Task
from gitdag.model.rules.attempt import Noticed, SetAside, Spent
from gitdag.model.rules.landing import LeftOver
from gitdag.runner.link import Brief, Link
from gitdag.runner.pool import Lease
from gitdag.runner.ports import port_block
from gitdag.runner.prompts import one_line
from gitdag.runner.redact import Redactor, listing
from gitdag.runner.site import Site
from gitdag.runner.turns import Halt, Watch, require_task
from gitdag.runner.workspace import Workspace, workspace_for


class Failure(Struct, frozen=True):
    """A command that did not pass."""

    detail: str
    output: str


def cause_of(error: Exception, otherwise: Reason) -> Cause:
    """The hold or failure that an error amounts to."""
    if isinstance(error, Halt) and error.cause:
        return error.cause
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    reason = otherwise
    if full or isinstance(error, DiskFull):
        reason = Reason.DISK_FULL
    elif isinstance(error, CommitRejected | Unsavable):
        reason = Reason.COMMIT_REJECTED
    if isinstance(error, CdgError):
        return Cause(reason, " ".join(filter(None, [error.message, error.hint])))
    return Cause(reason, f"{type(error).__name__}: {error}")


class Job:
    """Work on one task, by one thread. Subclasses say what the work is."""

    workspace: Workspace

    def __init__(self, site: Site, brief: Brief, link: Link) -> None:
        self.site, self.brief, self.link = site, brief, link
        self.repo, self.spec, self.settings = site.repo, brief.spec, brief.spec.settings
        self.id, self.run = brief.task.id, brief.task.run
        self.log = site.logs / f"{self.id}.log"
        self.held = ExitStack()
        self._facts: list[Event] = []
        self._port: int | None = None
        self._seconds_used = 0.0
        self._snapshot_at = time.monotonic() + site.snapshot_every
        self._snapshot_tree: str | None = None

    def __call__(self) -> None:
        with self.held:
            self.site.logs.mkdir(parents=True, exist_ok=True)
            if self.run:  # An earlier runner may have died and left its agent running.
                reap(self.brief.token)
            try:
                self.work()
            except Refusal:
                self.abandon()
            except Exception as error:
                with suppress(Refusal):
                    self.stop(error)

    def work(self) -> None:
        raise NotImplementedError

    def stop(self, error: Exception) -> None:
        """Record why the work cannot go on."""
        raise NotImplementedError

    def abandon(self) -> None:
        """The task was taken from this job. What the workspace holds must not be lost."""
        if not self.has_workspace or not self.workspace.is_inhabited():
            return
        task = self.link.standing().task
        if task and task.workspace == str(self.workspace.path):
            return
        saved = self.workspace.peek(f"Unfinished work of task {self.id}")
        known = filter(None, (self.brief.tip, *refs.task_commits(self.brief.task)))
        if saved.tree not in map(self.repo.objects.tree_of, known):
            try:
                self.link.emit(SetAside(self.id, saved.commit, "stopped by a decision"))
            except Refusal:  # Another clone owns the state now.
                self.link.keep_apart(saved.commit)
        self.workspace.mark_saved(saved.tree)

    # The state

    @property
    def task(self) -> Task:
        return require_task(self.link.standing(), self.run)

    def note(self, *events: Event) -> None:
        """Facts that ride along with the next transition."""
        self._facts += events

    def notice(self, text: str) -> None:
        self.note(Noticed(self.id, self.redact(text)))

    def emit(self, *events: Event) -> None:
        self.link.emit(*self._facts, *events)
        self._facts = []

    def say(self, heading: str) -> None:
        with suppress(OSError), self.log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"== {time.strftime('%H:%M:%S')} {heading}\n")

    def wait(self, seconds: float) -> None:
        """Until the time is up or the standing changes."""
        with suppress(Empty):
            self.link.inbox.get(timeout=min(seconds, self.snapshot()))

    # The workspace

    @property
    def has_workspace(self) -> bool:
        return hasattr(self, "workspace")

    def occupy(self, lease: Lease | None = None) -> Workspace:
        lease = lease or self.site.lease(self.brief)
        if not lease:
            raise CdgError("No workspace is free.", "Remove idle ones with: git cdg prune")
        self.held.enter_context(lease)
        self.workspace = workspace_for(self.repo, lease.path, self.brief)
        return self.workspace

    @property
    def recorded_path(self) -> str | None:
        return str(self.workspace.path) if self.site.is_owner else None

    def redact(self, text: str) -> str:
        source = self.site.copy_from or self.site.logs
        return Redactor(source, self.settings.copy, clean_env())(text)

    def switch_to(self, commit: str, why: str) -> None:
        """Put the workspace at a commit. Anything unsaved in it gets a snapshot first."""
        if found := self.workspace.enter(commit):
            self.emit(SetAside(self.id, found.commit, why))
            self.workspace.mark_saved(self.repo.objects.tree_of(found.commit))
            self.workspace.enter(commit)

    def make_ready(self) -> None:
        workspace = self.workspace
        if workspace.stay.ready:
            return
        isolated = not self.brief.checkout
        if isolated and self.settings.copy and self.site.copy_from:
            if missing := workspace.worktree.copy_in(self.site.copy_from):
                self.notice(f"`copy` found nothing for: {listing(missing)}")
        if self.settings.setup:
            if failure := self.run_commands("setup", self.settings.setup):
                self.keep_output(failure.output)
                raise Halt(Cause(Reason.SETUP_FAILED, failure.detail))
            # Where someone has been at work, their new files could be taken for its output.
            if isolated and workspace.is_fresh and not self.task.in_person:
                workspace.worktree.note_setup_output()
        if isolated and (warning := workspace.worktree.hooks_warning()):
            self.notice(warning)
        workspace.mark_ready()

    def clear_leftovers(self, commit: str, source: str) -> None:
        """Files that checks leave behind belong to no result, and hold the workflow."""
        if self.brief.checkout and self.brief.definition.max_concurrency > 1:
            return  # They cannot be told from another task's work.
        if found := self.workspace.leftovers(commit):
            detail = f"{source} of task {self.id} left {listing(found.paths) or 'commits'} behind"
            hint = "list such files in .gitignore or `allowDirty`"
            self.emit(LeftOver(self.id, found.commit, f"{detail}; {hint}"))
            self.workspace.reset(commit)

    def snapshot(self) -> float:
        """Take a live snapshot if one is due. Returns the seconds until the next."""
        if time.monotonic() >= self._snapshot_at:
            with suppress(GitError, OSError):  # The agent may be changing what we read.
                self.take_snapshot()
            self._snapshot_at = time.monotonic() + self.site.snapshot_every
        return max(0.0, self._snapshot_at - time.monotonic())

    def take_snapshot(self) -> None:
        """Only an attempt has live snapshots."""

    # Output is kept beside the log and not in the state, as it may hold secrets.

    def keep_output(self, output: str) -> None:
        self.log.with_suffix(".feedback").write_text(output, encoding="utf-8", errors="replace")

    def kept_output(self) -> str:
        with suppress(FileNotFoundError):
            return self.log.with_suffix(".feedback").read_text(encoding="utf-8")
        return ""

    # Processes

    def run_commands(self, role: str, commands: Sequence[str]) -> Failure | None:
        for command in commands:
            self.say(f"{role}: {one_line(command, 200)}")
            ended = self.take_turn(CommandAgent(command), "", role)
            if ended.how is not How.FINISHED:
                how = f"exited 75: {ended.message}" if ended.how is How.QUESTION else ended.message
                return Failure(self.redact(f"`{one_line(command, 200)}` {how}"), ended.output)
        return None

    def take_turn(
        self,
        agent: Agent,
        prompt: str,
        role: str,
        *,
        settings: Settings | None = None,
        session: str | None = None,
    ) -> Ended:
        """Run an agent or command to its end. Raises `Halt` if it had to be stopped."""
        standing = self.link.standing()
        task, own = require_task(standing, self.run), role == "task"
        turn = Turn(
            prompt=prompt,
            cwd=self.workspace.path,
            env=self._environment(task, role),
            log=self.log,
            settings=settings or self.settings,
            session=session,
            allowed=standing.allowed,
            budget_usd=standing.allowance,
            read_only=role == "reviewer",
            hooks=own and self.site.is_owner,
        )
        watch = Watch(
            self.link,
            task,
            own=own,
            seconds_left=self.settings.timeout - self._seconds_used,
            redact=self.redact,
            snapshot=self.snapshot,
        )
        with self._tidily():
            ended = watch.run(agent, turn)
        self._seconds_used += watch.seconds
        cost = ended.session_cost_usd
        self.note(Spent(self.id, self.run, watch.seconds, *((cost, None) if own else (None, cost))))
        # A turn that finished before the interrupt reached it has finished.
        ordered = isinstance(watch.halt, Halt) and not watch.halt.cause
        if watch.halt and not (ordered and ended.how is How.FINISHED):
            raise watch.halt
        return ended

    @contextmanager
    def _tidily(self) -> Iterator[None]:
        stash = stash_entries(self.repo)
        try:
            yield
        finally:
            reap(self.brief.token)
            for entry in restore_stash(self.repo, stash):
                self.notice(f"a stash entry vanished while it ran, and was put back: {entry}")

    def _environment(self, task: Task, role: str) -> dict[str, str]:
        if self._port is None:
            self._port = self.held.enter_context(port_block(self.workspace.path))
        return clean_env() | {
            "PWD": str(self.workspace.path),
            "CDG_WORKFLOW": self.brief.workflow,
            "CDG_TASK": self.id,
            "CDG_ATTEMPT": str(task.attempt),
            "CDG_ROUND": str(task.round),
            "CDG_PORT": str(self._port),
            "CDG_ROLE": role,
            "CDG_GIT_DIR": str(self.repo.common_dir),
            MARKER: self.brief.token,
        }
