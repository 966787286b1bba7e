"""How a turn of Codex ended. Its errors come only as sentences."""

import re

from gitdag.agents.codex.options import CODEX
from gitdag.agents.output import describe_exit, excerpt, last_line
from gitdag.model.turns import Ended, How

_STATUS = re.compile(r"status:? (\d{3})")
_LOGGED_OUT = re.compile(r"status:? 401|(log|sign) in again|refresh token|Missing environment var")
_PASSING = re.compile(
    r"high demand|at capacity|overloaded|stream disconnected|connection failed|timed out"
    r"|rate limit",
    re.I,
)


def from_error(text: str) -> Ended:
    if re.search("(?i)usage limit|out of credits|spend cap", text):
        return Ended(How.USAGE_LIMIT, text)
    if _LOGGED_OUT.search(text):
        return Ended(How.UNAVAILABLE, CODEX.logged_out(excerpt(text)))
    if match := _STATUS.search(text):
        status = int(match[1])
        return Ended(How.API_ERROR, text, passing=status in (408, 409, 429) or status >= 500)
    return Ended(How.API_ERROR, text, passing=bool(_PASSING.search(text)))


def without_result(code: int, output: str, started: bool) -> Ended:
    if not started:
        if "thread/resume" in output:
            return Ended(How.SESSION_LOST, excerpt(last_line(output)))
        if unknown := re.search(r"(unexpected argument|unrecognized subcommand) '.*?'", output):
            return Ended(How.UNAVAILABLE, CODEX.too_old(unknown[0]))
        if "Error loading config" in output:
            fix = "Correct the task's `mode`, or Codex's config.toml."
            return Ended(How.UNAVAILABLE, f"{excerpt(output)}. {fix}")
    return Ended(How.CRASHED, f"Codex gave no result and {describe_exit(code, output)}")
