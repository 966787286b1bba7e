"""Who resolves a merge that conflicts or fails its checks."""

from typing import NamedTuple

from gitdag.model.definition import MANUAL_AGENT, ConflictAgent, Settings
from gitdag.model.records import Entry, State, Update
from gitdag.model.schedule import agent_name, own_agent
from gitdag.structs import replace


class Resolver(NamedTuple):
    settings: Settings
    command: str | None


def resolver(state: State, entry: Entry) -> Resolver | None:
    """The task's own agent with the task's own permissions, unless the file names another."""
    chosen = state.definition.merge_conflict_agent or ConflictAgent()
    settings = state.settings(entry)
    if chosen.command:
        return Resolver(settings, chosen.command)
    agent = chosen.agent or own_agent(state, entry)
    if agent in ("command", MANUAL_AGENT):
        return None
    if isinstance(entry, Update) and not chosen.agent:
        if all(agent_name(other) != agent for other in state.specs.values()):
            return None
    if agent != settings.agent:  # One agent's mode and model mean nothing to another.
        settings = replace(settings, agent=agent, mode=None, model=None, effort=None)
    mode, model = chosen.mode or settings.mode, chosen.model or settings.model
    return Resolver(replace(settings, mode=mode, model=model), None)
