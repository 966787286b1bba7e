"""A scripted stand-in for the Anthropic Messages API, served on loopback.

    scripts = {"[task-a]": [Call("Write", {"file_path": f"{CWD}/a", "content": "a"}),
                            Say("done")]}
    with ScriptedAPI(scripts) as api:
        subprocess.run([find_cli(), "-p", "[task-a] go"], env=cli_env(home, api.base_url))

scripted.py says how a step is chosen. `CWD_LINE` and `FILLER` are the CLI's own wording:
check them first when a new version breaks this kit.
"""

import importlib.util
import json
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from tests.kit.scripted import (
    CWD,
    Call,
    Delay,
    Fail,
    Gate,
    Json,
    Reply,
    Say,
    ScriptedServer,
    Step,
    event_stream,
    with_cwd,
)

__all__ = [
    "CWD",
    "Call",
    "Delay",
    "Fail",
    "Gate",
    "Say",
    "ScriptedAPI",
    "Step",
    "cli_env",
    "find_cli",
    "prepare_interactive",
    "usage_limit",
]

CWD_LINE = re.compile(r"Primary working directory: (.+?)(?: \(was .*)?$", re.MULTILINE)
FILLER = "No response requested."  # An assistant turn the CLI adds by itself.
USAGE = {"input_tokens": 1000, "output_tokens": 100}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def usage_limit(resets_at: int, window: str = "five_hour") -> dict[str, str]:
    """Headers that make a 429 a subscription limit ending at a Unix time."""
    return {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(resets_at),
        "anthropic-ratelimit-unified-representative-claim": window,
    }


def find_cli() -> str:
    """The binary bundled with claude-agent-sdk. Never one found on PATH."""
    spec = importlib.util.find_spec("claude_agent_sdk")  # Does not import it.
    if spec and spec.origin:
        binary = Path(spec.origin).parent / "_bundled" / "claude"
        if binary.is_file():
            return str(binary)
    raise FileNotFoundError("no bundled CLI: install the claude-agent-sdk wheel")


def cli_env(home: Path, base_url: str, auth: str = "ANTHROPIC_API_KEY") -> dict[str, str]:
    """The CLI's whole environment. `auth` names the variable with the dummy secret."""
    for name in (".claude", "tmp"):
        (home / name).mkdir(parents=True, exist_ok=True)
    return {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": base_url,
        auth: "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }


def prepare_interactive(home: Path, *trusted: Path) -> None:
    """Let the interactive CLI start with no onboarding, key or trust dialog.

    A linked worktree is trusted through its repository, so name the repository.
    """
    config = home / ".claude" / ".claude.json"
    config.parent.mkdir(parents=True, exist_ok=True)
    known = json.loads(config.read_text()) if config.exists() else {}
    projects = {str(path.resolve()): {"hasTrustDialogAccepted": True} for path in trusted}
    known |= {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
        "projects": known.get("projects", {}) | projects,
    }
    config.write_text(json.dumps(known))


def _text(content: str | list[Json]) -> str:
    """The text blocks of a message. Tool results are left out."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _block(step: Say | Call, body: Json) -> Json:
    if isinstance(step, Say):
        return {"type": "text", "text": step.text}
    parts = [body.get("system", ""), *(m["content"] for m in body["messages"])]
    tool_input = with_cwd(step.input, CWD_LINE.findall("\n".join(map(_text, parts))))
    call_id = f"toolu_{uuid.uuid4().hex[:24]}"
    return {"type": "tool_use", "id": call_id, "name": step.tool, "input": tool_input}


def _events(message: Json) -> Iterator[Json]:
    """A one-block message as the events of a stream."""
    block = message["content"][0]
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": ending, "usage": USAGE}
    yield {"type": "message_stop"}


class ScriptedAPI(ScriptedServer):
    endpoint = "/v1/messages"

    def progress(self, body: Json) -> tuple[str, int]:
        turns = [(m["role"], _text(m["content"])) for m in body.get("messages", [])]
        said = "\n".join(text for role, text in turns if role == "user")
        return said, sum(role == "assistant" and text != FILLER for role, text in turns)

    def reply(self, step: Say | Call, body: Json) -> Reply:
        message = {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model"),
            "content": [_block(step, body)],
            "stop_reason": "end_turn" if isinstance(step, Say) else "tool_use",
            "stop_sequence": None,
            "usage": USAGE,
        }
        if body.get("stream"):
            return event_stream(_events(message))
        return Reply(200, json.dumps(message))

    def error(self, step: Fail, text: str) -> Reply:
        error = {"type": ERROR_TYPES.get(step.status, "api_error"), "message": text}
        return Reply(step.status, json.dumps({"type": "error", "error": error}), step.headers)
