"""The built-in agents' programs: where they are, and what to say when they cannot run."""

import os
import re
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from gitdag.model.definition import AgentSetup


class Program(NamedTuple):
    name: str
    title: str
    minimum: str
    install: str
    update: str
    login: str
    login_check: tuple[str, ...]

    def executable(self, setups: Mapping[str, AgentSetup]) -> str:
        return os.path.expanduser(setups.get(self.name, AgentSetup()).executable or self.name)

    def missing(self, executable: str) -> str:
        return (
            f"{self.title} was not found as `{executable}`. Install it with `{self.install}`, "
            f"or set `executable` under [agents.{self.name}] in .cdg/config.toml."
        )

    def is_too_old(self, version: str) -> bool:
        return () < _numbers(version) < _numbers(self.minimum)

    def too_old(self, evidence: str) -> str:
        return (
            f"{self.title} is too old ({evidence}); {self.minimum} or later is needed. "
            f"Run `{self.update}`."
        )

    def logged_out(self, evidence: str = "") -> str:
        said = f" ({evidence})" if evidence else ""
        return f"{self.title} is not logged in{said}. Run `{self.login}`, or set a valid API key."


CLAUDE = Program(
    name="claude",
    title="Claude Code",
    minimum="2.1.281",  # Before it, a resumed session reports its cost from zero again.
    install="npm install -g @anthropic-ai/claude-code",
    update="claude update",
    login="claude auth login",
    login_check=("auth", "status"),
)
CODEX = Program(
    name="codex",
    title="Codex",
    minimum="0.134.0",
    install="npm install -g @openai/codex",
    update="npm install -g @openai/codex@latest",
    login="codex login",
    login_check=("login", "status"),
)
PROGRAMS = {program.name: program for program in (CLAUDE, CODEX)}


def locate(executable: str, env: Mapping[str, str]) -> str | None:
    found = shutil.which(executable, path=env.get("PATH", os.defpath))
    return found and os.path.abspath(found)


def _numbers(version: str) -> tuple[int, ...]:
    match = re.search(r"(\d+)\.(\d+)\.(\d+)", version)
    return tuple(map(int, match.groups())) if match else ()
