"""`gh` and `glab`, in one table: which one fits a remote, and how each opens a request."""

import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gitdag.errors import CdgError, Refusal
from gitdag.forge.repo import ForgeRepo
from gitdag.git.run import clean_env

_NO_QUESTIONS = {"GH_PROMPT_DISABLED": "1", "GLAB_NO_PROMPT": "1", "NO_COLOR": "1"}


class PullRequest(NamedTuple):
    target: ForgeRepo | None
    fork: ForgeRepo | None
    base: str
    head: str
    title: str
    body: str
    draft: bool


class OpenRequest(NamedTuple):
    url: str | None
    is_new: bool


class Forge(NamedTuple):
    name: str
    program: str
    create_arguments: Callable[[PullRequest], list[str]]


def _gh(request: PullRequest) -> list[str]:
    owner = f"{request.fork.path.partition('/')[0]}:" if request.fork else ""
    branches = [f"--base={request.base}", f"--head={owner}{request.head}"]
    return ["pr", "create", *branches, "--body-file=-"]


def _glab(request: PullRequest) -> list[str]:
    branches = [f"--target-branch={request.base}", f"--source-branch={request.head}"]
    fork = [f"--head={request.fork}"] if request.fork else []
    return ["mr", "create", "--yes", *branches, *fork, f"--description={request.body}"]


FORGES = (Forge("GitHub", "gh", _gh), Forge("GitLab", "glab", _glab))


def choose_forge(program: str | None, remote: str, target: ForgeRepo | None) -> Forge:
    """By the program asked for, else by the host's name, else the only one installed."""
    host = target.host.lower() if target else ""
    fitting = (
        [forge for forge in FORGES if forge.program == program]
        or [forge for forge in FORGES if forge.name.lower() in host]
        or [forge for forge in FORGES if shutil.which(forge.program)]
    )
    if len(fitting) != 1:
        raise Refusal(
            f"The address of {remote} does not say whether it is on GitHub or GitLab.",
            "Add --with gh or --with glab.",
        )
    [forge] = fitting
    if not shutil.which(forge.program):
        raise Refusal(
            f"A request on {forge.name} is opened with `{forge.program}`, which is not on PATH.",
            f"Install it and run `{forge.program} auth login`, then run the command again.",
        )
    return forge


def create_request(forge: Forge, request: PullRequest, cwd: Path) -> OpenRequest:
    """Open the request for a branch that is already pushed, or find it open."""
    argv = [forge.program, *forge.create_arguments(request), f"--title={request.title}"]
    if request.target:
        argv.append(f"--repo={request.target}")
    if request.draft:
        argv.append("--draft")
    done = subprocess.run(
        argv,
        cwd=cwd,
        env=clean_env() | _NO_QUESTIONS,
        input=request.body,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    output = f"{done.stderr}\n{done.stdout}".strip()
    urls = re.findall(r"(?m)^\s*(https?://\S+)\s*$", output)
    if done.returncode == 0 or re.search(r"request .*already\s+exists", " ".join(output.split())):
        return OpenRequest(urls[-1] if urls else None, is_new=done.returncode == 0)
    raise CdgError(
        f"{request.head} was pushed, but {forge.program} did not open a request:\n{output}",
        f"Fix that (`{forge.program} auth status` checks your login), then run the command again.",
    )
