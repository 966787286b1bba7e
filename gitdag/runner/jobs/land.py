"""Landing one accepted result. The integration branch takes no conflict marker and no red tree."""

from contextlib import nullcontext, suppress

from gitdag.errors import CdgError
from gitdag.git.errors import HookRefused
from gitdag.git.history import merge_base
from gitdag.git.merge import clean_merge, conflict_markers, merge_trees, signed_commit
from gitdag.model import merge_problems
from gitdag.model.conflict_agent import Resolver
from gitdag.model.merge_problems import MergeProblem
from gitdag.model.records import Cause, Reason
from gitdag.model.rules.attempt import Claimed, SetAside
from gitdag.model.rules.landing import CannotLand, Landed
from gitdag.model.turns import Failure
from gitdag.runner import prompts
from gitdag.runner.conversation import Conversation
from gitdag.runner.host import Host
from gitdag.runner.jobs.base import BaseJob
from gitdag.runner.state_client import JobInput, StateClient
from gitdag.runner.supervise import Stop
from gitdag.text import listing
from gitdag.workspace.pooled import PooledWorkspace

_OWN_REASONS = (Reason.COMMIT_REJECTED, Reason.DISK_FULL)  # No work on the merge helps these.


class LandJob(BaseJob):
    workspace: PooledWorkspace  # Work in a shared one needs no landing.

    def __init__(
        self, host: Host, inputs: JobInput, client: StateClient, mender: Resolver | None
    ) -> None:
        super().__init__(host, inputs, client)
        assert inputs.entry.commit
        self.tip, self.result = inputs.tip, inputs.entry.commit
        self._objects = self.repo.objects
        self._mender = mender
        # What comes from outside the tasks is the user's own, whatever it looks like.
        self._is_the_users = self.id is None
        self._tries_left = self.settings.max_rounds if mender else 0
        self._message = prompts.commit_message(inputs, "Land: ")
        self._snag: MergeProblem | None = (
            None  # What is in the way, while that is in the workspace.
        )
        self._merging = False  # Whether the workspace holds the merge.
        self._worth_keeping = False  # Whether a person or the mender has worked on it.
        self._mid_turn = False  # Whether the mender began a turn and did not finish it.

    def work(self) -> None:
        self.retry_after_gc(self._land)

    def _land(self) -> None:
        assert self.inputs.entry.commit
        self.result = self.inputs.entry.commit
        if self.inputs.checkout:  # The work is in the checkout already.
            merged = self.result
        elif self._objects.is_ancestor(self.result, self.tip):
            merged = self.tip
        else:
            candidate = self._mended_by_hand() if self.inputs.entry.job.retry else None
            if not candidate:
                candidate = self.result = self._on_its_own()
            merged = self._verified(self._merged(candidate))
        mended = self.workspace.snapshot_of_head() if self._worth_keeping else None
        with self.workspace.saving(mended) if mended else nullcontext():
            self.log.emit(Landed(self.id, self.generation, self.tip, merged))

    def _take_workspace(self) -> None:
        if not self.has_workspace:
            self.occupy()
        self.log.emit(Claimed(self.id, self.generation, self.recorded_path))

    def _mended_by_hand(self) -> str | None:
        """What a person made of the held merge, unless they gave it up."""
        self._take_workspace()
        workspace, known = self.workspace, self.workspace.record
        at_home = workspace.is_home_of(self.inputs.entry)
        # Where no merge was left for them, their edits would only be additions to the result.
        held = known.held_result
        if not (at_home and held and known.base and workspace.has_merged(held)):
            return None
        self._merging, self.result = True, held
        untouched = workspace.snapshot("A merge in progress").tree == known.conflicted_tree
        if untouched and self._unresolved():
            return known.merging  # Begin again: the tip may have moved on.
        self._worth_keeping = True
        mended = self._concluded(known.base, by_hand=True)
        if mended and not self._objects.is_ancestor(self.tip, mended):  # It is about to leave here.
            self.log.emit(SetAside(self.id, mended, "its landing as mended on an earlier tip"))
        return mended

    def _merged(self, commit: str) -> str:
        """A commit that holds both the tip and `commit`."""
        merged = clean_merge(
            self.repo, self.tip, commit, self._message, self._base(), self._is_the_users
        )
        return merged or self._resolved(commit)

    def _base(self) -> str | None:
        """The result's own base, if the branch has since been taken back behind it."""
        task = self.inputs.entry
        if self.result != task.commit or not task.base:
            return None
        return None if self._objects.is_ancestor(task.base, self.tip) else task.base

    def _on_its_own(self) -> str:
        """The result, or a copy without the landings under it that the branch no longer has."""
        if base := self._base():
            for parent in filter(None, [self.tip, merge_base(self.repo, self.tip, base)]):
                merge = merge_trees(self.repo, parent, self.result, base)
                if merge.conflicts:
                    continue
                if merge.tree == self._objects.tree_of(parent):
                    return parent
                message = prompts.commit_message(self.inputs)
                return signed_commit(self.repo, merge.tree, [parent], message)
        return self.result

    def _markers(self, tree: str) -> list[str]:
        trusted = [self.tip, self.result] if self._is_the_users else [self.tip]
        return conflict_markers(self.repo, tree, trusted)

    def _resolved(self, commit: str) -> str:
        self._take_workspace()
        self._begin_merge(commit)
        while not (merged := self._concluded(self.tip)):
            self._begin_merge(commit)  # Given up. The next to come must find the conflict.
        return merged

    def _begin_merge(self, commit: str) -> None:
        self.workspace.reset(self.tip, self.set_aside("an unfinished merge"))
        self._worth_keeping = self._merging = False
        try:
            if self._tries_left:  # Before the merge, as `setup` may read a conflicted file.
                self.make_ready()
        finally:
            self.workspace.begin_merge(commit)
            self._merging = True  # Not before: unless its conflicts are noted, no edit mends them.

    def _concluded(self, base: str, by_hand: bool = False) -> str | None:
        """Commit the workspace once no conflict is left. None if the merge was given up."""
        paths = () if by_hand else self.inputs.paths  # A mender may change what the task could.
        while self.workspace.has_merged(self.result):
            if snag := self._unresolved():
                self._mend(snag)
                continue
            try:
                committed = self.commit_result(base, self._message, paths)
            except HookRefused as refused:
                self._mend(merge_problems.refused(self.log.refusal(refused)))
                continue
            self._worth_keeping = True
            self.workspace.mark_ready(False)  # The merge may have brought new dependencies.
            if committed.set_aside:
                self.log.emit()
            if markers := self._markers(committed.tree):  # A hook or `paths` changed the tree.
                self._mend(merge_problems.conflict(markers, []))
            elif self._objects.is_ancestor(self.result, committed.commit):
                self._snag = None
                return committed.commit
        self.log.notice("the conflict agent gave the merge up, so it was begun again")
        return None

    def _unresolved(self) -> MergeProblem | None:
        tree = self.workspace.snapshot("A merge in progress").tree
        marked = self._markers(tree)
        unmarked = sorted(self.workspace.untouched_conflicts(tree).difference(marked))
        sides = [self.tip, self.result]
        if marked and not unmarked and not conflict_markers(self.repo, tree, sides):
            return merge_problems.own_markers(marked)
        return merge_problems.conflict(marked, unmarked) if marked or unmarked else None

    def _verified(self, commit: str) -> str:
        result = self.inputs.entry.result
        if not self.settings.verify or (
            result and self._objects.tree_of(commit) == result.verified
        ):
            return commit
        self._take_workspace()
        if not self.workspace.is_at(commit):
            self.workspace.reset(commit, self.set_aside("changes made after the review"))
        self._merging = True
        while True:
            self._snag = merge_problems.UNCHECKED
            self.make_ready()
            if not (failure := self.verify(commit)):
                return commit
            self._mend(merge_problems.red(failure))
            if mended := self._concluded(commit):
                commit = mended
            else:
                self.workspace.reset(commit, self.set_aside("an unfinished merge"))

    def _mend(self, snag: MergeProblem) -> None:
        """Give the mender a turn, or hold the landing if there is none to give."""
        self._snag = snag
        self.require_space(Failure(snag.problem, ""))
        if not self._mender or not self._tries_left:
            raise Stop(Cause(snag.reason))
        settings, command = self._mender
        self._tries_left -= 1
        self.log.say(f"mending the merge: {command or settings.agent}")
        self._worth_keeping = self._mid_turn = True
        mender = Conversation(self, settings, command)
        ended, cause = mender.consult(
            prompts.resolving(self.inputs, snag.told, snag.remedy), "mender"
        )
        if ended.denied:
            self.log.notice(f"denied to the conflict agent: {listing(ended.denied)}")
        if cause:
            detail = f"the conflict agent did not finish: {cause.detail}"
            raise Stop(Cause(snag.reason, detail, cause.until))
        self._mid_turn = False

    def stop(self, error: Exception) -> None:
        cause = self._hold(self.blame(error, Reason.MERGE_CONFLICT))
        self.log.say(f"cannot land ({cause.reason}): {cause.detail}")
        with suppress(CdgError, OSError):  # The task keeps the workspace, and what is in it.
            if self._merging:
                # A file that a full disk cut short has no markers left, and would pass for mended.
                spoiled = self._mid_turn and cause.reason is Reason.DISK_FULL
                self.workspace.hold_merge(None if spoiled else self.result)
            if self._worth_keeping:
                saved = self.workspace.snapshot("An unfinished landing")
                with self.workspace.saving(saved):
                    self.set_aside("an attempt to mend its landing")(saved)
        self.log.emit(CannotLand(self.id, self.generation, cause))

    def _hold(self, cause: Cause) -> Cause:
        """What is wrong and, on a line that is never cut, what to do about it and where."""
        place = str(self.workspace.path) if self.has_workspace else self.inputs.entry.workspace
        trouble = cause.detail or ("`budgetUsd` is spent" if cause.reason is Reason.BUDGET else "")
        if cause.reason is Reason.SETUP_FAILED:
            trouble = f"`setup` failed: {trouble}"
        snag = self._snag or (merge_problems.UNMERGED if self._merging else None)
        if not snag or cause.reason in _OWN_REASONS:
            reason = cause.reason if cause.reason in _OWN_REASONS else Reason.MERGE_CONFLICT
            spared = f" Nothing needs mending in {place}." if place else ""
            problem = self.log.redact(trouble)
            return Cause(reason, f"{problem}\nPut that right, then recover.{spared}")
        problem = self.log.redact("; ".join(filter(None, [snag.problem, trouble])))
        if cause.until is not None:
            words = f"{problem}\nThe merge waits in {place} for the usage limit to end"
            return Cause(snag.reason, words, cause.until)
        return Cause(snag.reason, f"{problem}\nIn {place}:\n{snag.remedy} Then recover.")
