"""`finish --pr`: push the integration branch, and open a request through `gh` or `glab`."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from gitdag.errors import CdgError, Refusal
from gitdag.git.branches import full_name
from gitdag.git.repo import Repo
from gitdag.git.run import clean_env
from gitdag.git.user_merge import attended
from gitdag.model import finish, names
from gitdag.model.records import Workflow
from gitdag.ops import status
from gitdag.ops.change import changing
from gitdag.ops.finish.merge import accepted_result, is_empty, merged_before, nothing_to_deliver
from gitdag.ops.project import Done, Project

FORGES = {"gh": "GitHub", "glab": "GitLab"}
# scheme://user@host:port/path, or user@host:path.
_URL = re.compile(
    r"(?:(\w[\w+]*)://)?(?:[^/]*@)?([^/:@]+)(?(1)(:\d+)?/|:(?!//)/?)(.+?)(?:\.git)?/?"
)
_NO_QUESTIONS = {"GH_PROMPT_DISABLED": "1", "GLAB_NO_PROMPT": "1", "NO_COLOR": "1"}


class ForgeRepo(NamedTuple):
    """A remote as its forge knows it. Credentials in its URL are left out."""

    host: str
    path: str

    def __str__(self) -> str:
        return f"https://{self.host}/{self.path}"


class Request(NamedTuple):
    target: ForgeRepo | None
    fork: ForgeRepo | None
    base: str
    head: str
    title: str
    body: str
    draft: bool


def open_request(
    project: Project,
    wf: str | None,
    *,
    into: str | None,
    title: str | None,
    remote: str | None,
    program: str | None,
    draft: bool,
) -> Done:
    repo = project.repo
    with changing(project, wf) as change:
        state = change.store.read()
    name, result = state.name, accepted_result(repo, state)
    if is_empty(repo, state.workflow):
        return nothing_to_deliver(name)
    upstream, base, pushed_to = _route(repo, state.workflow, into, remote)
    theirs = repo.objects.ref(f"refs/remotes/{upstream}/{base}")
    if theirs and (
        merged_before(repo, state.workflow, theirs) or repo.objects.is_ancestor(result, theirs)
    ):
        return Done(name, [f"{upstream}/{base} already has all of {name}.", "Next: git cdg prune"])
    target, source = _site(repo, upstream), _site(repo, pushed_to)
    program = _program(program, upstream, target)
    if theirs and (extra := repo.count(theirs, state.workflow.base or result)):
        project.warnings.append(
            f"The request also holds {extra} commit{'s' * (extra != 1)} from before {name} began, "
            f"which {upstream}/{base} lacks."
        )
    head, place = names.integration_branch(name), repo.checkout or repo.common_dir
    project.progress(f"Pushing {head} to {pushed_to}.")
    push = ("push", "--quiet", "--no-follow-tags", "--", pushed_to, f"{result}:{names.HEADS}{head}")
    if not attended(place, *push):
        raise CdgError(
            f"{head} could not be pushed to {pushed_to}, so no request was opened.",
            "Mend what git reports above, then run the command again.",
        )
    summary = status.summary(project, name)
    title = " ".join((title or finish.title(summary)).split())
    fork = source if source != target else None
    request = Request(target, fork, base, head, title, finish.request_body(summary), draft)
    after = "Once it is merged there: git pull, then git cdg prune"
    return Done(name, [_send(program, request, place), after])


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


def _site(repo: Repo, remote: str) -> ForgeRepo | None:
    """`insteadOf` may turn a short form into the forge's address, or that into a mirror's path."""
    for url in (repo.git("remote", "get-url", "--", remote), repo.config(f"remote.{remote}.url")):
        if found := _URL.fullmatch(url or ""):
            scheme, host, port, path = found.groups("")
            return ForgeRepo(host + port if scheme.startswith("http") else host, path)
    return None


def _program(chosen: str | None, remote: str, site: ForgeRepo | None) -> str:
    host = site.host.lower() if site else ""
    by_host = [program for program, forge in FORGES.items() if forge.lower() in host]
    fitting = [chosen] if chosen else by_host or list(filter(shutil.which, FORGES))
    if len(fitting) != 1:
        raise Refusal(
            f"The address of {remote} does not say whether it is on GitHub or GitLab.",
            "Add --with gh or --with glab.",
        )
    [program] = fitting
    if not shutil.which(program):
        raise Refusal(
            f"A request on {FORGES[program]} is opened with `{program}`, which is not on PATH.",
            f"Install it and run `{program} auth login`, then run the command again.",
        )
    return program


def _gh(request: Request) -> list[str]:
    owner = f"{request.fork.path.partition('/')[0]}:" if request.fork else ""
    branches = [f"--base={request.base}", f"--head={owner}{request.head}"]
    return ["gh", "pr", "create", *branches, "--body-file=-"]


def _glab(request: Request) -> list[str]:
    branches = [f"--target-branch={request.base}", f"--source-branch={request.head}"]
    fork = [f"--head={request.fork}"] if request.fork else []
    return ["glab", "mr", "create", "--yes", *branches, *fork, f"--description={request.body}"]


def _send(program: str, request: Request, place: Path) -> str:
    argv = [*(_gh if program == "gh" else _glab)(request), f"--title={request.title}"]
    argv += [f"--repo={request.target}"] * bool(request.target) + ["--draft"] * request.draft
    done = subprocess.run(
        argv,
        cwd=place,
        env=clean_env() | _NO_QUESTIONS,
        input=request.body,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    said = f"{done.stderr}\n{done.stdout}".strip()
    address = "".join(re.findall(r"(?m)^\s*(https?://\S+)\s*$", said)[-1:])
    where = f": {address}" if address else "."
    if done.returncode == 0:
        return f"Opened a request to merge {request.head} into {request.base}{where}"
    if re.search(r"request .*already\s+exists", " ".join(said.split())):
        return f"A request for {request.head} is already open, and now has the latest result{where}"
    raise CdgError(
        f"{request.head} was pushed, but {program} did not open a request:\n{said}",
        f"Mend that (`{program} auth status` checks your login), then run the command again.",
    )
