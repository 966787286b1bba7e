"""What agents are told, and what result commits say."""

import re
from collections.abc import Sequence

from gitdag.agents.sessions import how_to_ask
from gitdag.model.records import Task
from gitdag.runner.link import Brief

_VERDICT = re.compile(r"^\W*VERDICT\W*(PASS|FAIL)\b", re.IGNORECASE | re.MULTILINE)
MAX_DIFF = 100_000


def one_line(text: str, width: int = 72) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def commit_message(brief: Brief, lead: str = "") -> str:
    subject = one_line(lead + brief.spec.title) or f"Task {brief.spec.id}"
    return f"{subject}\n\nCdg-Task: {brief.workflow}/{brief.spec.id}\n"


def opening(brief: Brief, task: Task, output: str) -> str:
    """For an agent that knows nothing of the task yet."""
    spec = brief.spec
    if spec.command:
        return _paragraphs(spec.prompt, *_news(task, output))
    place = (
        "You work in the user's own checkout, so commit nothing."
        if brief.checkout
        else "You work in a git worktree of your own. Stay inside it. "
        "What you leave there is committed for you, so you need not commit."
    )
    preamble = [
        f"You are doing task {spec.id} ({one_line(spec.title)}) of the workflow {brief.workflow}.",
        place,
        *map(_upstream_line, brief.upstream),
        f"Change only: {', '.join(spec.paths)}" if spec.paths else "",
        f"These must pass afterwards: {'; '.join(spec.settings.verify)}"
        if spec.settings.verify
        else "",
        f"A reviewer will judge the result by: {spec.acceptance}" if spec.acceptance else "",
        "Earlier work on this task is in the files already."
        if task.work not in (None, task.base)
        else "",
        how_to_ask(spec.settings.agent),
    ]
    return _paragraphs("\n".join(filter(None, preamble)), spec.prompt, *_news(task, output))


def continuation(task: Task, output: str, moved_to: str | None) -> str:
    """For the session that has been working on it."""
    news = _news(task, output) or ["You were interrupted. Go on with the task where you left off."]
    moved = f"Your files are now in {moved_to}. Use no earlier path." if moved_to else ""
    return _paragraphs(moved, *news)


def _news(task: Task, output: str) -> list[str]:
    news = [task.brief, output and f"The output:\n{output}"] if task.brief else []
    if reply := task.reply:
        verdict = "approved, so make that call again" if reply.allow else "denied, so do without it"
        news.append(f"Your request ({reply.to.summary}) was {verdict}. {reply.message}".strip())
    return [item for item in news if item]


def _upstream_line(task: Task) -> str:
    name = f"Task {task.id} ({one_line(task.title)})"
    if not task.review or not task.review.result.accepts:
        return f"{name} came before this one and was dropped, so its work is not here."
    said = f" It reported: {one_line(task.last_message, 400)}" if task.last_message else ""
    return f"{name} came before this one, and its result is in your files.{said}"


def judging(brief: Brief, diff: str) -> str:
    cut = "\n[The diff is cut here. Read the files for the rest.]" if len(diff) > MAX_DIFF else ""
    return _paragraphs(
        "You are reviewing a finished change against its acceptance criteria. The files around "
        "you hold the result. Read what you need, and change nothing.",
        f"The task was: {one_line(brief.spec.title)}\n{brief.spec.prompt}",
        f"The change:\n{diff[:MAX_DIFF]}{cut}",
        f"The criteria:\n{brief.spec.acceptance}",
        "If any criterion is not met, say what must change. End with one line that reads "
        "`VERDICT: PASS` or `VERDICT: FAIL`.",
    )


def verdict(said: str) -> bool | None:
    words = _VERDICT.findall(said)
    return words[-1].upper() == "PASS" if words else None


def without_verdict(said: str) -> str:
    return _VERDICT.sub("", said).strip()


def resolving(brief: Brief, conflicts: Sequence[str]) -> str:
    return _mending(
        brief,
        "The merge has conflicts in:\n" + "\n".join(conflicts),
        "Edit the files so that both sides' intent is kept and no conflict marker remains.",
    )


def repairing(brief: Brief, failure: str, output: str) -> str:
    return _mending(
        brief,
        f"The two merged, but a check fails on the result: {failure}\n{output}",
        "Fix the code so that the check passes and both sides' intent is kept.",
    )


def _mending(brief: Brief, problem: str, request: str) -> str:
    return _paragraphs(
        f"Finished work ({one_line(brief.spec.title)}) is being merged into the integration "
        f"branch of the workflow {brief.workflow}, which holds the results of other tasks.",
        brief.spec.prompt and f"That work was asked for as follows:\n{brief.spec.prompt}",
        problem,
        f"{request} Do not commit and do not abort the merge; what you leave is committed for you.",
    )


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
