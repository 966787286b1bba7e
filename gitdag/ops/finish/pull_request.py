"""`finish --pr`: push the integration branch, and open a request through `gh` or `glab`."""

import shlex

from gitdag.errors import CdgError, Refusal
from gitdag.forge.programs import PullRequest, choose_forge, create_request
from gitdag.forge.repo import forge_repo
from gitdag.git.branches import full_name
from gitdag.git.history import fork_point
from gitdag.git.repo import Repo
from gitdag.git.user_merge import attended
from gitdag.model import finish, names
from gitdag.model.records import Workflow
from gitdag.ops import status
from gitdag.ops.base import base_problem, own_start
from gitdag.ops.change import changing
from gitdag.ops.finish.merge import accepted_result, after_clean_check, is_empty, merged_before
from gitdag.ops.finish.settings_changes import changed_settings
from gitdag.ops.messages import ExtraCommits, Pushing
from gitdag.ops.project import Project
from gitdag.ops.results import MergedUpstream, NothingToDeliver, RequestResult
from gitdag.store.state_branch import Stored
from gitdag.sync import pushed
from gitdag.sync.remote import was_our_tip


def open_request(
    project: Project,
    wf: str | None,
    *,
    into: str | None,
    title: str | None,
    remote: str | None,
    program: str | None,
    draft: bool,
) -> RequestResult | MergedUpstream | NothingToDeliver:
    repo = project.repo
    with changing(project, wf) as change:
        state = after_clean_check(project, change.store)
    name, result = state.name, accepted_result(repo, state)
    if is_empty(repo, state):
        return NothingToDeliver(name)
    upstream, base, pushed_to = _route(repo, state.workflow, into, remote)
    theirs = repo.objects.ref(f"refs/remotes/{upstream}/{base}")
    if theirs and (
        merged_before(repo, state.workflow, theirs) or repo.objects.is_ancestor(result, theirs)
    ):
        return MergedUpstream(name, f"{upstream}/{base}")
    start = own_start(repo, state)
    _require_its_base(repo, state, start, f"refs/remotes/{upstream}/{base}")
    target, source = forge_repo(repo, upstream), forge_repo(repo, pushed_to)
    forge = choose_forge(program, upstream, target)
    if theirs and (extra := repo.count(theirs, start)):
        project.warnings.append(ExtraCommits(name, extra, f"{upstream}/{base}"))
    project.warnings += changed_settings(repo, start, result)
    head, place = names.integration_branch(name), repo.checkout or repo.common_dir
    project.progress(Pushing(head, pushed_to))
    how = ("--quiet", "--no-follow-tags", *_lease(repo, state, pushed_to))
    push = ("push", *how, "--", pushed_to, f"{result}:{names.HEADS}{head}")
    if not attended(place, *push):
        raise CdgError(
            f"{head} could not be pushed to {pushed_to}, so no request was opened.",
            "Fix what git reports above, then run the command again.",
        )
    pushed.record_request(repo, name, pushed_to, result)
    summary = status.summary(project, name)
    title = " ".join((title or finish.title(state, summary)).split())
    fork = source if source != target else None
    request = PullRequest(target, fork, base, head, title, finish.request_body(summary), draft)
    opened = create_request(forge, request, place)
    return RequestResult(name, head, base, opened.url, opened.is_new)


def _require_its_base(repo: Repo, state: Stored, start: str, target: str) -> None:
    """A request shows every commit that its target lacks. Only unpushed ones may be among them."""
    name, theirs = state.name, repo.objects.ref(target)
    if theirs and repo.objects.is_ancestor(start, theirs):
        return
    if problem := base_problem(repo, state.workflow, start):
        raise Refusal(f"No request was opened, as {problem.words}.", f"First: {problem.command}")
    former = theirs and fork_point(repo, target, start)
    if theirs and former and not repo.objects.is_ancestor(former, theirs):
        branch = target.removeprefix("refs/remotes/")
        raise Refusal(
            f"No request was opened, as {branch} has dropped commits that {name} was built on.",
            f"First: git cdg dag update --onto {shlex.quote(branch)} {name}",
        )


def _lease(repo: Repo, state: Stored, remote: str) -> list[str]:
    """After a replay, our branch there is replaced, if it still is as we left it."""
    head = names.integration_branch(state.name)
    last = pushed.read(repo, state.name).get(remote, pushed.Pushed()).request
    seen = repo.objects.ref(f"refs/remotes/{remote}/{head}") or last
    if not (state.workflow.replays and seen and was_our_tip(repo, remote, state, seen)):
        return []
    return [f"--force-with-lease={names.HEADS}{head}:{seen}"]


def _route(
    repo: Repo, workflow: Workflow, into: str | None, chosen: str | None
) -> tuple[str, str, str]:
    """The remote and the branch that the request is for, and the remote to push to."""
    remotes = repo.git("remote").split()
    if not remotes:
        raise Refusal(
            "This repository has no remote to open a request on.",
            "Add one with `git remote add origin URL`, or finish here with --merge.",
        )
    ref = full_name(repo, into or workflow.base_ref or "")
    upstream = pushed_to = None
    if ref.startswith("refs/remotes/"):
        short = ref.removeprefix("refs/remotes/")
        upstream = max((r for r in remotes if short.startswith(f"{r}/")), key=len, default=None)
        base = short.removeprefix(f"{upstream}/")
    elif ref.startswith(names.HEADS):
        base = ref.removeprefix(names.HEADS)
        upstream = repo.config(f"branch.{base}.remote")
        pushed_to = repo.config(f"branch.{base}.pushRemote")
    elif into:
        base = into
    else:
        raise Refusal(
            f"The base of {workflow.name}, {workflow.base_ref}, is not a branch.",
            "Name the branch that the request is for with --into BRANCH.",
        )
    upstream = upstream if upstream in remotes else None
    usual = remotes[0] if len(remotes) == 1 else "origin"
    pushed_to = chosen or pushed_to or repo.config("remote.pushDefault") or upstream or usual
    if pushed_to not in remotes:
        raise Refusal(
            f"There is no remote named '{pushed_to}'.",
            f"Choose among {', '.join(remotes)} with --remote NAME.",
        )
    return upstream or pushed_to, base, pushed_to
