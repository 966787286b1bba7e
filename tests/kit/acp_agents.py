"""How to start each real agent against the scripted API, with a scratch HOME and a dummy key."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.kit.acp_api import Call, ScriptedAPI
from tests.kit.project import missing
from tests.kit.user import PROJECT


@dataclass(frozen=True)
class Agent:
    name: str
    configure: Callable[[Path, str | None], dict[str, str]]  # No URL: no login either.
    write: Callable[[Path], Call]
    shell: Callable[[str], Call]


def _gemini(home: Path, url: str | None) -> dict[str, str]:
    settings = {
        "general": {"enableAutoUpdate": False, "maxAttempts": 2},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"name": "gemini-2.5-flash"},  # "auto" first asks a model which to use.
        "security": {"auth": {"selectedType": "gemini-api-key"}} if url else {},
    }
    (home / ".gemini").mkdir(exist_ok=True)
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url} if url else {}


def _opencode(home: Path, url: str | None) -> dict[str, str]:
    model = {"cost": {"input": 1, "output": 10}, "limit": {"context": 200_000, "output": 8000}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"one": model, "two": model},
    }
    config = {
        "provider": {"scripted": provider} if url else {},
        "enabled_providers": ["scripted"],  # Otherwise it falls back on a hosted free model.
        "permission": {"bash": "ask"},  # By default it asks for nothing inside the project.
    }
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    }


GEMINI = Agent(
    "gemini",
    _gemini,
    lambda path: Call("write_file", {"file_path": str(path), "content": "hello\n"}),
    lambda command: Call("run_shell_command", {"command": command}),
)
OPENCODE = Agent(
    "opencode",
    _opencode,
    lambda path: Call("write", {"filePath": str(path), "content": "hello\n"}),
    lambda command: Call("bash", {"command": command, "description": "Run it"}),
)


def install(user, agent, *, login=True):
    """Put the agent on the user's PATH, with a scripted API, which it returns."""
    programs = {agent.name: PROJECT / ".tools/agents/node_modules/.bin" / agent.name}
    programs["node"] = PROJECT / ".tools/node/bin/node"
    for name, program in programs.items():
        if not program.exists():
            missing(f"{name} in .tools, where .ci/run puts it")
        (user.bin / name).symlink_to(program)
    api = user.stack.enter_context(ScriptedAPI())
    user.env |= agent.configure(user.home, api.base_url if login else None)
    return api
