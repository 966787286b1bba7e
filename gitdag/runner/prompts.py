"""What agents are told."""

from collections.abc import Sequence

from gitdag.agents.registry import adapter_for
from gitdag.model.records import Task
from gitdag.model.turns import GIVE_UP
from gitdag.runner.state_client import JobInput, TaskInput
from gitdag.text import listing, one_line

MAX_DIFF = 100_000
_INTERRUPTED = (
    "You were interrupted, and whatever you had running was ended. "
    "Go on with the task where you left off."
)
_GIVE_UP = (
    "If it cannot honestly be done, end your reply with one line that starts with "
    f"`{GIVE_UP}` and gives the reason."
)
_KEEP_THE_CHECKS = (
    "Do not weaken the checks: do not delete, skip or loosen a test, special-case its input, or "
    "change what is checked."
)


def fix_it(on_base: str | None) -> str:
    base = (
        f"This check is red on the base too, without your work: {on_base}\n"
        "Fix that if it is part of your task. If not, leave it alone, and say so."
    )
    return _paragraphs(
        base if on_base else "",
        "Your work cannot land as it is. Fix the cause, and it will be checked again.",
        f"{_KEEP_THE_CHECKS} {_GIVE_UP}",
    )


def opening(inputs: TaskInput, task: Task, told: str) -> str:
    """For an agent that knows nothing of the task yet. `told` is its next prompt, in full."""
    spec = inputs.spec
    earlier = [words for words in task.guidance if words not in (task.next_prompt or "")]
    request = _paragraphs(spec.prompt, *earlier, told or task.next_prompt or "", _reply(task))
    if spec.command:
        return request
    place = (
        "You work in the user's own checkout, so commit nothing."
        if inputs.checkout
        else "You work in a git worktree of your own. Stay inside it. "
        "What you leave there is committed for you, so you need not commit."
    )
    preamble = [
        f"You are doing task {spec.id} ({one_line(spec.title)}) of the workflow {inputs.workflow}.",
        place,
        f"You start in its folder {cwd}, and checks run there. Paths below start at the root."
        if (cwd := spec.settings.cwd) not in (None, ".")
        else "",
        *map(_upstream_line, inputs.upstream),
        f"Change only: {', '.join(spec.paths)}" if spec.paths else "",
        _protected(spec.settings.protect),
        f"These must pass afterwards: {'; '.join(spec.settings.verify)}"
        if spec.settings.verify
        else "",
        f"A reviewer will judge the result by: {spec.acceptance}" if spec.acceptance else "",
        "Earlier work on this task is in the files already."
        if task.work not in (None, task.base)
        else "",
        adapter_for(spec.settings.agent).how_to_ask,
        "" if spec.is_manual else _GIVE_UP,
    ]
    return _paragraphs("\n".join(filter(None, preamble)), request)


def continuation(task: Task, told: str, moved_to: str | None) -> str:
    """For the session that has been working on it."""
    # A session that came to ask for an approval has had its prompt.
    news = _reply(task) or told or _INTERRUPTED
    moved = f"Your files are now in {moved_to}. Use no earlier path." if moved_to else ""
    return _paragraphs(moved, news)


def _reply(task: Task) -> str:
    if not (reply := task.reply):
        return ""
    verdict = "approved, so make that call again" if reply.allow else "denied, so do without it"
    return f"Your request ({reply.to.summary}) was {verdict}. {reply.message}".strip()


def failure_note(output: str, left_out: str = "", request: str = "") -> str:
    """What follows the one line that tells of a failure."""
    return _paragraphs(
        output.strip() and f"The output:\n{output.rstrip()}",
        left_out,
        request,
    )


def undone(paths: Sequence[str], protected: Sequence[str]) -> str:
    outside = [path for path in paths if path not in protected]
    return _paragraphs(
        f"Changes outside the allowed paths were undone: {listing(outside)}" if outside else "",
        "These files are protected, so your changes to them were undone before the checks ran: "
        f"{listing(protected)}"
        if protected
        else "",
    )


def _protected(globs: Sequence[str]) -> str:
    words = "You may add files here, and may not change or delete those that exist"
    return f"{words}: {', '.join(globs)}" if globs else ""


def _upstream_line(task: Task) -> str:
    name = f"Task {task.id} ({one_line(task.title)})"
    if not task.review or not task.review.result.accepts:
        return f"{name} came before this one and was dropped, so its work is not here."
    said = f" It reported: {one_line(task.last_message, 400)}" if task.last_message else ""
    return f"{name} came before this one, and its result is in your files.{said}"


def judging(inputs: TaskInput, task: Task, diff: str) -> str:
    cut = "\n[The diff is cut here. Read the files for the rest.]" if len(diff) > MAX_DIFF else ""
    return _paragraphs(
        "You are reviewing a finished change against its acceptance criteria. The files around "
        "you hold the result. Read what you need, and change nothing.",
        f"The task was: {one_line(inputs.spec.title)}\n{inputs.spec.prompt}",
        _paragraphs("Its author was later told this:", *task.guidance) if task.guidance else "",
        f"The change:\n{diff[:MAX_DIFF]}{cut}",
        f"The criteria:\n{inputs.spec.acceptance}",
        "If any criterion is not met, say what must change. End with one line that reads "
        "`VERDICT: PASS` or `VERDICT: FAIL`.",
    )


def resolving(inputs: JobInput, problem: str, remedy: str) -> str:
    prompt = inputs.spec.prompt if isinstance(inputs, TaskInput) else ""
    paths = inputs.limits.paths
    return _paragraphs(
        f"Finished work ({one_line(inputs.entry.title)}) is being merged into the integration "
        f"branch of the workflow {inputs.workflow}, which holds the results of other tasks.",
        prompt and f"That work was asked for as follows:\n{prompt}",
        f"It cannot land yet: {problem}",
        f"{remedy} Keep the intent of both sides.",
        f"Beyond conflicted files, change only: {', '.join(paths)}" if paths else "",
        _protected(inputs.settings.protect),
        f"{_KEEP_THE_CHECKS} {_GIVE_UP}",
        f"`verify` runs in the folder {inputs.settings.cwd}." if inputs.settings.cwd else "",
        f"Leave conflicts in {listing(list(generated))} alone: a command settles them afterwards."
        if (generated := inputs.settings.regenerate)
        else "",
        "Do not commit and do not abort the merge; what you leave is committed for you.",
    )


def rewording(inputs: JobInput, message: str, answer: str, subjects: Sequence[str]) -> str:
    prompt = inputs.spec.prompt if isinstance(inputs, TaskInput) else ""
    return _paragraphs(
        "A commit hook of this repository took some finished work, and refused its commit "
        "message. Write a message that it will take. Change no file, and do not commit.",
        prompt and f"The work, which is done, was asked for as follows:\n{prompt[:MAX_DIFF]}",
        f"The refused message:\n{message.strip()}",
        f"The hook's answer:\n{answer.strip()[-8000:]}",
        "\n".join(["The repository's recent subjects:", *subjects]) if subjects else "",
        "End your reply with a line that starts with `MESSAGE:`, followed by the subject and, on "
        "further lines, any body. Leave out Cdg-Task and Signed-off-by lines. If the hook wants "
        "a sign-off, or a fact that you do not have, such as a ticket number, give no message.",
    )


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
