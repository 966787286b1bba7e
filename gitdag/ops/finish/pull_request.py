"""`finish --pr`: push the integration branch, and open a request through `gh` or `glab`."""

from gitdag.errors import CdgError, Refusal
from gitdag.forge.programs import PullRequest, choose_forge, create_request
from gitdag.forge.repo import forge_repo
from gitdag.git.branches import full_name
from gitdag.git.repo import Repo
from gitdag.git.user_merge import attended
from gitdag.model import finish, names
from gitdag.model.records import Workflow
from gitdag.ops import status
from gitdag.ops.change import changing
from gitdag.ops.finish.merge import accepted_result, is_empty, merged_before
from gitdag.ops.messages import ExtraCommits, Pushing
from gitdag.ops.project import Project
from gitdag.ops.results import MergedUpstream, NothingToDeliver, RequestResult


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
        state = change.store.read()
    name, result = state.name, accepted_result(repo, state)
    if is_empty(repo, state.workflow):
        return NothingToDeliver(name)
    upstream, base, pushed_to = _route(repo, state.workflow, into, remote)
    theirs = repo.objects.ref(f"refs/remotes/{upstream}/{base}")
    if theirs and (
        merged_before(repo, state.workflow, theirs) or repo.objects.is_ancestor(result, theirs)
    ):
        return MergedUpstream(name, f"{upstream}/{base}")
    target, source = forge_repo(repo, upstream), forge_repo(repo, pushed_to)
    forge = choose_forge(program, upstream, target)
    if theirs and (extra := repo.count(theirs, state.workflow.base or result)):
        project.warnings.append(ExtraCommits(name, extra, f"{upstream}/{base}"))
    head, place = names.integration_branch(name), repo.checkout or repo.common_dir
    project.progress(Pushing(head, pushed_to))
    push = ("push", "--quiet", "--no-follow-tags", "--", pushed_to, f"{result}:{names.HEADS}{head}")
    if not attended(place, *push):
        raise CdgError(
            f"{head} could not be pushed to {pushed_to}, so no request was opened.",
            "Fix what git reports above, then run the command again.",
        )
    summary = status.summary(project, name)
    title = " ".join((title or finish.title(state, summary)).split())
    fork = source if source != target else None
    request = PullRequest(target, fork, base, head, title, finish.request_body(summary), draft)
    opened = create_request(forge, request, place)
    return RequestResult(name, head, base, opened.url, opened.is_new)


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
