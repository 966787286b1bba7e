"""A scripted stand-in for the OpenAI Responses API, served on loopback.

    scripts = {"[task-a]": [shell("echo a > a"), Say("done")]}
    with ScriptedAPI(scripts) as api:
        subprocess.run([find_cli(), "exec", "[task-a] go"], env=cli_env(home, api.base_url))

scripted.py says how a step is chosen.
"""

import json
import re
import subprocess
import uuid
from pathlib import Path

import codex_cli_bin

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
    "sandbox_problem",
    "shell",
    "usage_limit",
]

CWD_LINE = re.compile(r"<cwd>(.+?)</cwd>")
RESET_HEADER = "x-codex-primary-reset-at"
USAGE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
allow_login_shell = false

[model_providers.scripted]
name = "Scripted"
base_url = "{base_url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[features]
apps = false
plugins = false
shell_snapshot = false
daemon_auto_start = false
"""


def shell(command: str) -> Call:
    return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})


def usage_limit(resets_at: int) -> dict[str, str]:
    """Headers that make a 429 a subscription limit ending at a Unix time."""
    return {
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        RESET_HEADER: str(resets_at),
    }


def find_cli() -> str:
    """The binary in the openai-codex-cli-bin wheel. Never one found on PATH."""
    return str(codex_cli_bin.bundled_codex_path())


def cli_env(home: Path, base_url: str) -> dict[str, str]:
    """The CLI's whole environment. It merges with the Claude kit's for the same `home`."""
    for name in (".codex", "tmp"):
        (home / name).mkdir(parents=True, exist_ok=True)
    (home / ".codex" / "config.toml").write_text(CONFIG.format(base_url=base_url))
    return {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "CODEX_HOME": str(home / ".codex"),
    }


def sandbox_problem(env: dict[str, str]) -> str | None:
    """Why the sandbox cannot start here: some systems forbid user namespaces."""
    argv = [find_cli(), "sandbox", "--", "true"]
    tried = subprocess.run(argv, env=env, cwd=env["HOME"], capture_output=True, text=True)
    return f"Codex cannot start its sandbox: {tried.stderr}" if tried.returncode else None


def _said(body: Json) -> str:
    messages = (item for item in body.get("input", []) if item.get("role") == "user")
    return "\n".join(part.get("text", "") for item in messages for part in item["content"])


class ScriptedAPI(ScriptedServer):
    endpoint = "/v1/responses"

    def progress(self, body: Json) -> tuple[str, int]:
        items = body.get("input", [])
        replies = [i for i in items if i.get("role") == "assistant" or i["type"] == "function_call"]
        return _said(body), len(replies)

    def reply(self, step: Say | Call, body: Json) -> Reply:
        name = uuid.uuid4().hex
        if isinstance(step, Say):
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content}
        else:
            arguments = json.dumps(with_cwd(step.input, CWD_LINE.findall(_said(body))))
            item = {
                "type": "function_call",
                "call_id": name,
                "name": step.tool,
                "arguments": arguments,
            }
        return event_stream(
            [
                {"type": "response.created", "response": {"id": name}},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": name, "usage": USAGE}},
            ]
        )

    def error(self, step: Fail, text: str) -> Reply:
        error: Json = {"type": "api_error", "message": text}
        if reset := step.headers.get(RESET_HEADER):
            error |= {"type": "usage_limit_reached", "resets_at": int(reset)}
        return Reply(step.status, json.dumps({"error": error}), step.headers)
