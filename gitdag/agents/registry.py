"""The table of agents. A new one is an adapter and a row here."""

from collections.abc import Mapping

from gitdag.agents.adapter import Adapter
from gitdag.agents.claude.adapter import ClaudeAdapter, ManualAdapter
from gitdag.agents.codex.adapter import CodexAdapter
from gitdag.agents.command import CommandAdapter
from gitdag.model.definition import AgentSetup

BUILT_IN = {
    adapter.name: adapter
    for adapter in (
        ClaudeAdapter,
        CodexAdapter,
        ManualAdapter,
    )
}


def adapter_for(name: str, setups: Mapping[str, AgentSetup] = {}) -> Adapter:
    """`setups` are the `[agents.NAME]` tables, which matter only for running it."""
    if name in BUILT_IN:
        return BUILT_IN[name](setups)
    return CommandAdapter(setups.get(name, AgentSetup()).command, name)
