"""Agents by name, and whether they can run here."""

import os
import subprocess
from collections.abc import Mapping

from gitdag.agents.command import CommandAgent
from gitdag.agents.output import describe_exit, last_line
from gitdag.agents.programs import CLAUDE, CODEX, PROGRAMS, locate
from gitdag.agents.protocol import Agent
from gitdag.errors import CdgError
from gitdag.model.definition import AgentSetup

# In the order in which each CLI prefers them to a login.
_KEY_VARIABLES = {
    "claude": ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"),
    "codex": ("CODEX_API_KEY",),
}


def agent_for(name: str, setups: Mapping[str, AgentSetup]) -> Agent:
    if name == "claude":
        from gitdag.agents.claude.driver import ClaudeAgent

        return ClaudeAgent(CLAUDE.executable(setups))
    if name == "codex":
        from gitdag.agents.codex.driver import CodexAgent

        return CodexAgent(CODEX.executable(setups))
    if command := setups.get(name, AgentSetup()).command:
        return CommandAgent(command)
    raise CdgError(f"No agent is named `{name}`.", _how_to_define(name))


def unavailable(name: str, setups: Mapping[str, AgentSetup]) -> str | None:
    """Why the agent cannot start, with the fix. Runs nothing."""
    if program := PROGRAMS.get(name):
        executable = program.executable(setups)
        return None if locate(executable, os.environ) else program.missing(executable)
    if name == "manual" or setups.get(name, AgentSetup()).command:
        return None
    return f"No agent is named `{name}`. {_how_to_define(name)}"


def diagnose(name: str, setups: Mapping[str, AgentSetup]) -> str | None:
    """Like `unavailable`, and also asks the CLI for its version and login."""
    if (problem := unavailable(name, setups)) or name not in PROGRAMS:
        return problem
    program = PROGRAMS[name]
    executable = program.executable(setups)
    broken = f"`{executable}` does not run (%s). Install it again with `{program.install}`."
    try:
        version = _ask(executable, "--version")
        if version.returncode:
            return broken % describe_exit(version.returncode, version.stderr)
        if program.is_too_old(version.stdout):
            return program.too_old(last_line(version.stdout))
        if _ask(executable, *program.login_check).returncode and _needs_login(name):
            return program.logged_out()
    except (OSError, subprocess.TimeoutExpired) as error:
        return broken % error
    return None


def billing_notice(name: str, env: Mapping[str, str]) -> str | None:
    for variable in _KEY_VARIABLES.get(name, ()):
        if env.get(variable):
            return (
                f"{variable} is set, so {PROGRAMS[name].title} bills that key and not a "
                "subscription. Unset it to use your login."
            )
    return None


def _needs_login(name: str) -> bool:
    """`codex login status` knows nothing of a key in the environment or of other providers."""
    from gitdag.agents.codex.options import needs_login

    return name != "codex" or needs_login(os.environ)


def _ask(*argv: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=30
    )


def _how_to_define(name: str) -> str:
    return f"Give it a `command` under [agents.{name}] in .cdg/config.toml."
