"""Landing one accepted result. The integration branch takes no conflict marker and no red tree."""

from contextlib import suppress

from msgspec.structs import replace

from gitdag.agents.command import CommandAgent
from gitdag.agents.protocol import Agent, How
from gitdag.agents.registry import agent_for
from gitdag.git.errors import HookRefused
from gitdag.git.merge import Merge, conflict_markers, merge_trees, signed_commit
from gitdag.model.errors import CdgError
from gitdag.model.mending import Mender
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import Cause, Reason
from gitdag.model.rules.attempt import Claimed, SetAside
from gitdag.model.rules.landing import CannotLand, Landed
from gitdag.runner import prompts
from gitdag.runner.job import Failure, Job, cause_of
from gitdag.runner.link import Brief, Link
from gitdag.runner.redact import listing
from gitdag.runner.site import Site
from gitdag.runner.turns import Halt


class Landing(Job):
    def __init__(self, site: Site, brief: Brief, link: Link, mender: Mender | None) -> None:
        super().__init__(site, brief, link)
        assert brief.task.commit
        self.tip, self.result = brief.tip, brief.task.commit
        self._objects = self.repo.objects
        self._mender = mender
        self._tries_left = self.settings.max_rounds if mender else 0
        self._trouble = Reason.MERGE_CONFLICT
        self._message = prompts.commit_message(brief, "Land: ")
        self._worth_keeping = False  # Whether a person or the mender has worked on the merge.

    def work(self) -> None:
        if self._objects.is_ancestor(self.result, self.tip):
            merged = self.tip
        else:
            candidate = self._mended_by_hand() if self.brief.task.retry else None
            merged = self._verified(self._merged(candidate or self.result))
        self.emit(Landed(self.id, self.run, self.tip, merged))

    def _take_workspace(self) -> None:
        if not self.has_workspace:
            self.occupy()
        self.emit(Claimed(self.id, self.run, self.recorded_path))

    def _mended_by_hand(self) -> str | None:
        """What a person made of the held merge, if they finished it."""
        self._take_workspace()
        workspace, base = self.workspace, self.workspace.stay.base
        at_home = self.brief.task.workspace == str(workspace.path) and workspace.is_inhabited()
        if not at_home or not base or not workspace.has_merged(self.result):
            return None
        untouched = workspace.peek("A merge in progress").tree == workspace.stay.conflicted
        if untouched and self._unresolved():
            return None  # Begin again: the tip may have moved on.
        self._worth_keeping = True
        return self._finish_merge(base)

    def _merged(self, commit: str) -> str:
        """A commit that holds both the tip and `commit`."""
        objects = self._objects
        if objects.is_ancestor(self.tip, commit) and self._base() is None:
            merge = Merge(objects.tree_of(commit), ())
        else:
            merge = merge_trees(self.repo, self.tip, commit, self._base())
        tree = merge.tree
        if merge.conflicts or self._markers(tree):
            return self._resolved(commit)
        if objects.is_ancestor(self.tip, commit) and tree == objects.tree_of(commit):
            return commit
        return signed_commit(self.repo, tree, [self.tip, commit], self._message)

    def _base(self) -> str | None:
        """The task's own base, if the branch has since been taken back behind it."""
        base = self.brief.task.base
        return base if base and not self._objects.is_ancestor(base, self.tip) else None

    def _markers(self, tree: str) -> list[str]:
        # What comes from outside the tasks is the user's own, whatever it looks like.
        trusted = [self.tip, self.result] if self.id == WORKFLOW_ITSELF else [self.tip]
        return conflict_markers(self.repo, tree, trusted)

    def _resolved(self, commit: str) -> str:
        self._take_workspace()
        self.switch_to(self.tip, "an unfinished merge")
        if self._mender:
            self.make_ready()
        self.workspace.begin_merge(commit)
        return self._finish_merge(self.tip)

    def _finish_merge(self, base: str) -> str:
        while conflicts := self._unresolved():
            self._mend(prompts.resolving(self.brief, conflicts), self._conflict(conflicts))
        return self._seal(base)

    def _unresolved(self) -> list[str]:
        workspace = self.workspace
        tree = workspace.peek("A merge in progress").tree
        return sorted({*self._markers(tree), *workspace.untouched_conflicts(tree)})

    def _conflict(self, paths: list[str]) -> Halt:
        detail = f"conflicts in {listing(paths)}; resolve them in {self.workspace.path}"
        return Halt(Cause(Reason.MERGE_CONFLICT, detail))

    def _seal(self, base: str) -> str:
        sealed = self.workspace.seal(base, self._message)
        if sealed.set_aside:
            self.emit(SetAside(self.id, sealed.set_aside, "commits left behind while mending"))
        self.workspace.mark_saved(sealed.tree)
        self.workspace.mark_ready(False)  # The merge may have brought new dependencies.
        if not self._objects.is_ancestor(self.result, sealed.commit):
            detail = f"the merge was given up in {self.workspace.path}; recover to begin it again"
            raise Halt(Cause(Reason.MERGE_CONFLICT, detail))
        if markers := self._markers(sealed.tree):
            raise self._conflict(markers)
        return sealed.commit

    def _verified(self, commit: str) -> str:
        if not self.settings.verify or self._objects.tree_of(commit) == self.brief.task.verified:
            return commit
        self._trouble = Reason.MERGE_CHECK_FAILED
        self._take_workspace()
        if not self.workspace.is_at(commit):
            self.switch_to(commit, "changes made after the review")
        while failure := self._verify(commit):
            detail = f"{failure.detail} on the merged tree; mend it in {self.workspace.path}"
            hold = Halt(Cause(Reason.MERGE_CHECK_FAILED, detail))
            self._mend(prompts.repairing(self.brief, failure.detail, failure.output), hold)
            commit = self._seal(commit)
        return commit

    def _verify(self, commit: str) -> Failure | None:
        self.make_ready()
        failure = self.run_commands("verify", self.settings.verify)
        self.clear_leftovers(commit, "`verify`")
        return failure

    def _mend(self, prompt: str, hold: Halt) -> None:
        """Give the mender a turn, or raise `hold` if there is none to give."""
        if not self._mender or not self._tries_left:
            raise hold
        settings, command = self._mender
        self._tries_left -= 1
        self._worth_keeping = True
        self.say(f"mending the merge: {command or settings.agent}")
        agents = self.brief.definition.agents
        agent: Agent = CommandAgent(command) if command else agent_for(settings.agent, agents)
        ended = self.take_turn(agent, prompt, "mender", settings=settings)
        if ended.how is not How.FINISHED:
            assert hold.cause
            words = f"the conflict agent did not finish ({self.redact(ended.message)})"
            raise Halt(replace(hold.cause, detail=f"{words}: {hold.cause.detail}"))

    def stop(self, error: Exception) -> None:
        cause = cause_of(error, self._trouble)
        if isinstance(error, HookRefused):
            detail = f"a commit hook refused the merge in {self.workspace.path}: {error.message}"
            cause = Cause(Reason.MERGE_CHECK_FAILED, detail)
        elif cause.reason in (Reason.TIMEOUT, Reason.SETUP_FAILED, Reason.BACKGROUND_WORK):
            cause = Cause(self._trouble, f"{cause.reason}: {cause.detail}")
        cause = replace(cause, detail=self.redact(cause.detail))
        self.say(f"cannot land ({cause.reason}): {cause.detail}")
        if self._worth_keeping:
            with suppress(CdgError, OSError):  # The task keeps the workspace, and what is in it.
                saved = self.workspace.peek("An unfinished landing")
                self.note(SetAside(self.id, saved.commit, "an attempt to mend its landing"))
                self.workspace.mark_saved(saved.tree)
        self.emit(CannotLand(self.id, self.run, cause))
