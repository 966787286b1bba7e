"""The command line that Codex is started with, and where it keeps its files."""

import json
import re
import time
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gitdag.agents.protocol import Turn
from gitdag.errors import CdgError
from gitdag.model.definition import Settings

_AUTO = {"sandbox_mode": "workspace-write", "approval_policy": "never"}
_MODES = {"auto": _AUTO, "yolo": _AUTO | {"sandbox_mode": "danger-full-access"}}
_READ_ONLY = _AUTO | {"sandbox_mode": "read-only"}
# The names of Codex's flags, which people know better than those of its config keys.
_ALIASES = {"sandbox": "sandbox_mode", "ask-for-approval": "approval_policy"}
_PAIR = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^]]*]|\{[^}]*}|[^\s,])+""")


def headless_arguments(turn: Turn) -> list[str]:
    arguments = ["exec", "--json", "--skip-git-repo-check", *_config(turn.settings, turn.read_only)]
    # Otherwise it waits for the network without end, and the task times out instead of holding.
    arguments.append("--config=features.unbounded_connection_retries=false")
    if turn.read_only:
        arguments += _nothing_outside_the_sandbox(turn.env)
    return [*arguments, "resume", "--", turn.session, "-"] if turn.session else [*arguments, "-"]


def interactive_arguments(settings: Settings, session: str | None) -> list[str]:
    config = _config(settings, read_only=False)
    return ["resume", *config, session] if session else config


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))


def new_transcript(session: str, env: Mapping[str, str]) -> Path:
    return home(env) / time.strftime(f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{session}.jsonl")


def needs_login(env: Mapping[str, str]) -> bool:
    provider = _user_config(env).get("model_provider", "openai")
    return provider == "openai" and not env.get("CODEX_API_KEY")


def _nothing_outside_the_sandbox(env: Mapping[str, str]) -> list[str]:
    servers = _user_config(env).get("mcp_servers", {})
    return [
        "--ignore-rules",
        "--config=notify=[]",
        *(f"--config=features.{name}=false" for name in ("hooks", "apps", "plugins")),
        *(f"--config=mcp_servers.{name}.enabled=false" for name in servers),
    ]


def _user_config(env: Mapping[str, str]) -> dict[str, Any]:
    try:
        return tomllib.loads((home(env) / "config.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):  # Codex itself reports a broken file.
        return {}


def _config(settings: Settings, read_only: bool) -> list[str]:
    config = _mode(settings.mode or "auto") if not read_only else dict(_READ_ONLY)
    chosen = {"model": settings.model, "model_reasoning_effort": settings.effort}
    config |= {key: json.dumps(value, ensure_ascii=False) for key, value in chosen.items() if value}
    return [f"--config={key}={value}" for key, value in config.items()]


def _mode(mode: str) -> dict[str, str]:
    if mode in _MODES:
        return dict(_MODES[mode])
    # A pair ends at a space or a comma that is outside quotes and brackets.
    pairs = [pair.partition("=") for pair in _PAIR.findall(re.sub(r"\s*=\s*", "=", mode))]
    if not pairs or not all(key and value for key, _, value in pairs):
        raise CdgError(
            f"`{mode}` is not a mode of Codex.",
            "Set `mode` to auto, yolo, or pairs such as `sandbox_mode=read-only`.",
        )
    return _AUTO | {_ALIASES.get(key, key): value for key, _, value in pairs}
