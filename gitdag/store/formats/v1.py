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
    return {key: value for key, value in old.items() if value != {}}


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
    old.pop("cleanCheck", None)
    if "update" in old:
        old["update"].pop("to", None)
        update = downgrade_task(old["update"])
        old["update"] = update | _AS_TASK | {"work": update["commit"]}
    return old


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
