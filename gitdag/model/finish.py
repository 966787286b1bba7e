"""When a workflow's result may leave its integration branch, and the words that go with it."""

import re

from gitdag.errors import Refusal
from gitdag.model.records import Phase, State
from gitdag.model.situations import Outcome, describe
from gitdag.model.summary import Summary

_LISTED = 200  # Lines of tasks or notices. GitHub takes 65,536 characters in a request's body.


def result_to_finish(state: State) -> str:
    """The commit that `finish` delivers."""
    workflow, name = state.workflow, state.name
    if workflow.shared:
        raise Refusal(
            f"{name} ran in a shared workspace, so it has no branch to finish.",
            "Its results are uncommitted changes in the checkout. Commit them with git.",
        )
    if workflow.phase is Phase.PLANNING:
        raise Refusal(f"{name} was cleared and is back in planning.", f"Run it: git cdg run {name}")
    if not workflow.review:
        raise Refusal(
            f"{name} is not accepted yet, and only an accepted workflow can be finished.",
            f"See what is left: git cdg dag status {name}\n"
            f"Or accept it as it stands: git cdg dag review accept {name}",
        )
    if not workflow.review.result.accepts:
        raise Refusal(
            f"{name} was {workflow.review.result}, and only an accepted workflow can be finished.",
            f"See where its work is: git cdg summary {name}",
        )
    if workflow.update:
        raise Refusal(
            f"An update of {name} is {describe(workflow.update)}.",
            f"Let it land: git cdg dag recover {name}\n"
            f"Or give it up: git cdg dag update --abort {name}",
        )
    if not workflow.integration:
        raise Refusal(f"{name} never began, so it has no result.", f"See: git cdg summary {name}")
    return workflow.integration


def title(summary: Summary) -> str:
    done = [task.title for task in summary.tasks if task.outcome is Outcome.DONE]
    name = summary.workflow.name
    if len(done) == 1:
        return _line(done[0], 72) or name
    return _line(f"{name}: {'; '.join(done)}", 72)


def commit_message(summary: Summary, squash: bool, given: str | None) -> str:
    name = summary.workflow.name
    subject = given or (title(summary) if squash else f"Merge workflow {name}")
    return "\n\n".join([subject.strip(), "\n".join(_account(summary)), f"Cdg-Workflow: {name}\n"])


def request_body(summary: Summary) -> str:
    """Fenced, so that no title can mention a person, show an image or act as a GitLab command."""
    notices = _capped([f"- {_line(notice, 120)}" for notice in summary.notices])
    text = "\n".join([*_account(summary), *(["", "Notices:", *notices] if notices else [])])
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}\n"


def _account(summary: Summary) -> list[str]:
    rows = []
    for task in summary.tasks:
        aside = "" if task.outcome is Outcome.DONE else f" ({task.outcome}: {task.reason})"
        rows.append(f"- {_line(f'task {task.id}: {task.title}', 120)}{aside}")
    return [summary.headline, "", *_capped(rows)]


def _capped(rows: list[str]) -> list[str]:
    return rows if len(rows) <= _LISTED else [*rows[:_LISTED], f"and {len(rows) - _LISTED:,} more"]


def _line(text: str, width: int) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= width else line[: width - 1] + "…"
