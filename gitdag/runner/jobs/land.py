"""Landing one accepted result: does each step that `model/landing.py` calls for."""

from contextlib import nullcontext

from gitdag.git.merge import clean_merge
from gitdag.git.replay import Replay
from gitdag.model import merge_problems
from gitdag.model.conflict_agent import Resolver
from gitdag.model.landing import Landing, LandingStep, hold_cause, next_step
from gitdag.model.records import Cause, Reason
from gitdag.model.rules.landing import CannotLand, Landed
from gitdag.model.turns import Failure
from gitdag.runner.host import Host
from gitdag.runner.jobs.base import BaseJob
from gitdag.runner.jobs.check import check
from gitdag.runner.jobs.resolve import Resolution
from gitdag.runner.messages import landing_message, spelled
from gitdag.runner.state_client import JobInput, StateClient
from gitdag.runner.supervise import Stop
from gitdag.structs import replace


class LandJob(BaseJob):
    def __init__(
        self, host: Host, inputs: JobInput, client: StateClient, resolver: Resolver | None
    ) -> None:
        super().__init__(host, inputs, client)
        self._tip, self._objects = inputs.tip, self.repo.objects
        self._resolution = Resolution(self, resolver)
        self._landing = Landing(tries_left=self.settings.max_rounds if resolver else 0)

    def work(self) -> None:
        self.retry_after_gc(self._take_steps)

    def _take_steps(self) -> None:
        steps = {
            LandingStep.RESUME: self._resolution.resume,
            LandingStep.MERGE: self._merge,
            LandingStep.RESOLVE: self._resolution.resolve,
            LandingStep.COMMIT: self._resolution.commit,
            LandingStep.CHECK: self._check,
            LandingStep.HOLD: self._hold,
        }
        self._landing = self._begin()
        while (step := next_step(self._landing)) is not LandingStep.LAND:
            self._landing = steps[step](self._landing)
        assert self._landing.merged
        merged = self._replay().resolved_copy(self._landing.merged)
        resolved = self._resolution.snapshot()
        with self.workspace.saving(resolved) if resolved else nullcontext():
            self.log.emit(Landed(self.id, self.generation, self._tip, merged))

    def _begin(self) -> Landing:
        entry, tries = self.inputs.entry, self._landing.tries_left
        assert entry.commit
        self._resolution.result = entry.commit
        if self.inputs.checkout:  # The work is in the checkout already.
            return Landing(tries, merged=entry.commit, passed=True)
        if self._objects.is_ancestor(entry.commit, self._tip):
            return Landing(tries, merged=self._tip, passed=True)
        return Landing(tries, resume=entry.job.retry)

    def _merge(self, landing: Landing) -> Landing:
        replay, original = self._replay(), landing.candidate or self._resolution.result
        if not (candidate := replay.clean_copy(original)):
            return self._resolution.begin(
                replace(landing, candidate=original), replay.graft(original)
            )
        if candidate != original:
            self._resolution.result = candidate
        landing = replace(landing, candidate=candidate)
        is_update = self.id is None  # The user's own commits, whatever they look like.
        message = spelled(self.repo, landing_message(self.inputs), self.inputs.entry)
        merged = clean_merge(self.repo, self._tip, candidate, message, trusted=is_update)
        if not merged or self._resolution.case_twins(merged):
            return self._resolution.begin(landing)
        return replace(landing, merged=merged)

    def _replay(self) -> Replay:
        """What the branch has dropped since the result was begun must not come back with it."""
        return Replay(self.repo, self._tip, () if self.inputs.checkout else self.inputs.upstreams)

    def _check(self, landing: Landing) -> Landing:
        commit, result = landing.merged, self.inputs.entry.result
        assert commit
        known = result and self._objects.tree_of(commit) == result.verified
        if not self.settings.verify or known:
            return replace(landing, passed=True)
        self._resolution.check_out(commit)
        self._landing = replace(landing, problem=merge_problems.UNCHECKED)  # Should it be stopped.
        self.make_ready()
        if failure := check(self, commit, self.settings.verify):
            problem = merge_problems.red(failure)
            return replace(landing, problem=problem, edited=False, uncommitted_on=commit)
        return replace(landing, passed=True)

    def _hold(self, landing: Landing) -> Landing:
        assert landing.problem
        self.require_space(Failure(landing.problem.summary, ""))
        raise Stop(Cause(landing.problem.reason))

    def stop(self, error: Exception) -> None:
        problem = self._landing.problem
        if not problem and self._resolution.is_begun:
            problem = merge_problems.UNMERGED
        where = str(self.workspace.path) if self.has_workspace else self.inputs.entry.workspace
        cause = hold_cause(
            self.blame(error, Reason.MERGE_CONFLICT), problem, where, self.log.redact
        )
        self.log.say(f"cannot land ({cause.reason}): {cause.detail}")
        self._resolution.hold(cause)
        self.log.emit(CannotLand(self.id, self.generation, cause))
