"""An agent's saved sessions: opening one for a person, and carrying one to another machine."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gitdag.agents.claude import options as claude
from gitdag.agents.codex import options as codex
from gitdag.agents.programs import PROGRAMS, locate
from gitdag.errors import CdgError
from gitdag.model.definition import AgentSetup, Settings

# Ids come from state that may have been fetched, and end up in paths and arguments.
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HOW_TO_ASK = {
    "claude": "If you cannot go on without a person's decision, use the AskUserQuestion tool.",
    "codex": "If you cannot go on without a person's decision, end your reply with one line "
    "that starts with `QUESTION:`.",
}
_HOW_A_COMMAND_ASKS = "To ask a person a question, print it as your last line and exit with 75."


def how_to_ask(name: str) -> str:
    return _HOW_TO_ASK.get(name, _HOW_A_COMMAND_ASKS)


def view_command(
    name: str,
    setups: Mapping[str, AgentSetup],
    settings: Settings,
    session: str,
    *,
    fresh: bool,
    hooks: bool,
    allowed: tuple[str, ...] = (),
) -> list[str]:
    """What opens the session in the agent's own interface. Run it in the task's workspace."""
    program = PROGRAMS.get("claude" if name == "manual" else name)
    if not program:
        raise CdgError(
            f"`{name}` runs a command, so it has no session to open.",
            "Read its output with `git cdg task logs`.",
        )
    _check(session)
    executable = program.executable(setups)
    if not (path := locate(executable, os.environ)):
        raise CdgError(program.missing(executable))
    if name == "codex":
        return [path, *codex.interactive_arguments(settings, None if fresh else session)]
    return [path, *claude.interactive_arguments(settings, session, fresh, hooks, allowed)]


def has_session(name: str, session: str, env: Mapping[str, str]) -> bool:
    return transcript_path(name, session, env) is not None


def export_transcript(name: str, session: str, env: Mapping[str, str]) -> bytes | None:
    path = transcript_path(name, session, env)
    try:
        return path.read_bytes() if path else None
    except OSError:
        return None


def import_transcript(
    name: str, session: str, data: bytes, cwd: Path, env: Mapping[str, str]
) -> None:
    """Put a transcript where the agent finds it, unless one at least as long is there."""
    if name not in ("claude", "manual", "codex"):
        return
    _check(session)
    path = transcript_path(name, session, env)
    if path and path.stat().st_size >= len(data):
        return
    path = path or _new_transcript(name, session, cwd, env)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.write_bytes(data)
            draft.chmod(0o600)
            draft.replace(path)
    except OSError as error:
        raise CdgError(
            f"Could not save the session at {path}: {error.strerror}.",
            "Make that folder writable, then try again.",
        ) from error


def _check(session: str) -> None:
    if not _SESSION_ID.fullmatch(session):
        raise CdgError(
            f"{session[:80]!r} is not a session id.",
            "Start a new session with `git cdg task review rework`.",
        )


def transcript_path(name: str, session: str, env: Mapping[str, str]) -> Path | None:
    if not _SESSION_ID.fullmatch(session):
        return None
    if name == "codex":
        found = codex.home(env).glob(f"sessions/*/*/*/rollout-*-{session}.jsonl")
    elif name in ("claude", "manual"):
        found = claude.home(env).glob(f"projects/*/{session}.jsonl")
    else:
        return None
    return max(found, key=lambda path: path.stat().st_size, default=None)


def _new_transcript(name: str, session: str, cwd: Path, env: Mapping[str, str]) -> Path:
    if name == "codex":
        return codex.new_transcript(session, env)
    # The CLI looks in every project's folder, so this need only be close to its own naming.
    project = re.sub(r"[^a-zA-Z0-9]", "-", str(cwd.resolve()))[:200]
    return claude.home(env) / "projects" / project / f"{session}.jsonl"
