"""What Claude Code's hooks and transcript say about a session. Imported on every hook call."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from gitdag.agents.output import decode

HookKind = Literal["prompted", "waiting", "proceeding", "stopped", "failed"]

_TAIL_BYTES = 512 * 1024
_WAITING = ("permission_prompt", "elicitation_dialog")
_INTERRUPT = "[Request interrupted by user"
_REJECTION = "The user doesn't want to proceed with this tool use"
_LOCAL = ("<command-", "<local-command-", "<bash-")  # A person's /command or !command.


class HookReport(Struct):
    kind: HookKind
    session: str
    message: str
    transcript: str | None


class _Payload(Struct):
    hook_event_name: str
    session_id: str
    transcript_path: str | None = None
    cwd: str = ""
    agent_id: str | None = None
    notification_type: str = ""
    message: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    error: str = ""
    last_assistant_message: str | None = None
    background_tasks: list[Any] = []


class _TranscriptBlock(Struct):
    type: str = ""
    text: str = ""
    content: Any = None


class _TranscriptMessage(Struct):
    content: str | list[_TranscriptBlock] = ""
    model: str = ""
    stop_reason: str | None = None


class _TranscriptEntry(Struct, rename="camel"):
    type: str
    message: _TranscriptMessage
    uuid: str = ""
    is_meta: bool = False
    is_sidechain: bool = False
    is_api_error_message: bool = False


class _LiveSession(Struct, rename="camel"):
    session_id: str
    status: str = ""
    prompted_at: float = 0
    status_updated_at: float = 0


def parse_hook(payload: bytes) -> HookReport | None:
    """None for an event that changes nothing for a task."""
    hook = decode(payload, _Payload)
    if not hook or hook.agent_id:
        return None
    meaning = _meaning(hook)
    return meaning and HookReport(meaning[0], hook.session_id, meaning[1], hook.transcript_path)


def interruption(transcript: Path) -> str | None:
    """The id of the interrupt or rejected tool that the transcript ends in. No hook tells of it."""
    entry = _last_entry(transcript)
    if not entry or entry.type != "user":
        return None
    return entry.uuid if _is_interrupt(_text(entry)) or _took_prompt_back(transcript) else None


def _meaning(hook: _Payload) -> tuple[HookKind, str] | None:
    match hook.hook_event_name:
        case "UserPromptSubmit":
            return "prompted", ""
        case "PermissionRequest":
            from gitdag.agents.claude.tools import summarize

            return "waiting", summarize(hook.tool_name, hook.tool_input, hook.cwd)
        case "Notification" if hook.notification_type in _WAITING:
            return "waiting", hook.message
        case "PostToolUse" | "PostToolUseFailure":
            return "proceeding", ""
        case "Stop" if not hook.background_tasks:
            return "stopped", hook.last_assistant_message or ""
        case "StopFailure":
            return "failed", hook.last_assistant_message or hook.error
        case "SessionEnd" if hook.transcript_path and _is_mid_turn(Path(hook.transcript_path)):
            return "failed", "The session was closed before its turn ended."
    return None


def _is_mid_turn(transcript: Path) -> bool:
    entry = _last_entry(transcript)
    return bool(entry and (entry.type == "user" or entry.message.stop_reason == "tool_use"))


def _took_prompt_back(transcript: Path) -> bool:
    """Escape before the reply begins is not in the transcript, only in the CLI's live record."""
    for path in transcript.parent.parent.parent.glob("sessions/*.json"):
        with suppress(OSError):
            live = decode(path.read_bytes(), _LiveSession)
            if live and live.session_id == transcript.stem and live.status == "idle":
                return 0 < live.prompted_at < live.status_updated_at
    return False


def _is_interrupt(text: str) -> bool:
    # A rejection that comes with advice does not stop the agent.
    return text.startswith(_INTERRUPT) or (text.startswith(_REJECTION) and "STOP what" in text)


def _text(entry: _TranscriptEntry) -> str:
    content = entry.message.content
    if isinstance(content, str):
        return content
    return (content[-1].text or str(content[-1].content)) if content else ""


def _last_entry(transcript: Path) -> _TranscriptEntry | None:
    """The last thing said in the main conversation, bookkeeping aside."""
    try:
        with transcript.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().splitlines()
    except OSError:
        return None
    for line in reversed(lines):
        if not (entry := decode(line, _TranscriptEntry)):
            continue
        filler = entry.message.model == "<synthetic>" and not entry.is_api_error_message
        if not (entry.is_meta or entry.is_sidechain or filler or _text(entry).startswith(_LOCAL)):
            return entry
    return None
