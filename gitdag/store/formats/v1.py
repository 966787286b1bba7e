"""Format 1, whose task record is flat, and whose update is a task with the id `workflow`."""

from copy import deepcopy
from functools import reduce
from typing import Any

from gitdag.errors import Refusal

Fields = dict[str, Any]

_WORKFLOW = {"verdict": "pendingReview", "heededAt": "upstreamSeenAt"}
# Where each field of a task went. `attempt` is the last of its attempts.
_TASK = {
    "verdict": "pendingReview",
    "run": "generation",
    "brief": "nextPrompt",
    "side": "sideRef",
    "step": "attempt.step",
    "round": "attempt.round",
    "firstRound": "attempt.firstRound",
    "allDenied": "attempt.allDenied",
    "session": "attempt.session.id",
    "sessionCostUsd": "attempt.session.costUsd",
    "claim": "job.claim",
    "order": "job.order",
    "retry": "job.retry",
    "grantedUsd": "job.grantedUsd",
    "commit": "result.commit",
    "zeroOutput": "result.zeroOutput",
    "verified": "result.verified",
    "landedOn": "landed.before",
    "landed": "landed.after",
}
# Those that kept their name and place. Any other is new, and an older runner knows nothing of it.
_SAME_IN_TASK = """
    attempts ask base branchName cause dependencies disposition guidance id inPerson lastMessage
    leftFrom notices position reply review situation snapshots startedAt stoppedAt title waived
    work workspace"""
_SAME_IN_WORKFLOW = """
    allowed base baseRef begun checkout cluster costUsd epoch format hold integration merged name
    notices owner phase queue result review serial snapshots source submittedAt tally update"""
_AS_TASK = {"id": "workflow", "position": -1, "attempts": [{"history": ["committed"]}]}


def upgrade_task(old: Fields) -> Fields:
    old = dict(old)
    if "session" not in old:
        old.pop("sessionCostUsd", None)
    if old.get("step") == "seal":
        old["step"] = "commit"
    *earlier, last = old.pop("attempts", [{}])
    new = _moved({**old, "attempt": dict(last)}, _TASK)
    new["attempts"] = [*earlier, new.pop("attempt")]
    return new


def upgrade_workflow(old: Fields) -> Fields:
    new = _moved(old, _WORKFLOW)
    if "update" in new:
        new["update"] = upgrade_task(new["update"])
    return new


def downgrade_task(new: Fields) -> Fields:
    new = dict(new)
    *earlier, last = new.pop("attempts", [{}])
    old = _moved({**new, "attempt": last}, {path: key for key, path in _TASK.items()})
    if old.get("step") == "commit":
        old["step"] = "seal"
    old["attempts"] = [*earlier, old.pop("attempt")]
    return _only(old, [*_TASK, *_SAME_IN_TASK.split()])


def downgrade_workflow(new: Fields) -> Fields:
    # That runner would merge in the user's checkout, or bring back what the base has dropped.
    is_shared = new.get("checkout") and new.get("tally", {}).get("landing")
    if is_shared or "onto" in new.get("update", {}):
        what = "what this one accepts in a shared workspace" if is_shared else "a replay"
        raise Refusal(
            f"An older git cdg is still running {new['name']}, and cannot land {what}.",
            f"Nothing was changed. Run the command again after: git cdg wait {new['name']}",
        )
    old = _moved(new, {path: key for key, path in _WORKFLOW.items()})
    if "update" in old:
        update = downgrade_task(old["update"])
        old["update"] = update | _AS_TASK | {"work": update["commit"]}
    return _only(old, [*_WORKFLOW, *_SAME_IN_WORKFLOW.split()])


def _only(fields: Fields, known: list[str]) -> Fields:
    return {key: value for key, value in fields.items() if key in known}


def _moved(fields: Fields, moves: dict[str, str]) -> Fields:
    """A copy with the value at each dotted path moved to another."""
    fields = deepcopy(fields)
    taken = {target: _take(fields, source) for source, target in moves.items()}
    for target, value in taken.items():
        if value is not None:
            *tables, key = target.split(".")
            reduce(lambda table, name: table.setdefault(name, {}), tables, fields)[key] = value
    return fields


def _take(fields: Fields, path: str) -> Any:
    name, _, rest = path.partition(".")
    return _take(fields.get(name, {}), rest) if rest else fields.pop(name, None)
