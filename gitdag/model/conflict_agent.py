"""Who resolves a merge that conflicts or fails its checks."""

from typing import NamedTuple

from gitdag.model.definition import MANUAL_AGENT, AgentChoice, ConflictAgent, Settings
from gitdag.model.records import Entry, State, Update
from gitdag.model.schedule import agent_name, own_agent


class Resolver(NamedTuple):
    settings: Settings
    command: str | None


def resolver(state: State, entry: Entry) -> Resolver | None:
    """The task's own agent with the task's own permissions, unless the file names another."""
    chosen = state.definition.merge_conflict_agent or ConflictAgent()
    settings = state.settings(entry)
    if asked := entry.job.chosen:
        agent = asked.agent or chosen.agent or own_agent(state, entry)
        is_agent = agent not in ("command", MANUAL_AGENT)
        return Resolver(settings.using(AgentChoice(agent, asked.model)), None) if is_agent else None
    if chosen.command:
        return Resolver(settings, chosen.command)
    agent = chosen.agent or own_agent(state, entry)
    if agent in ("command", MANUAL_AGENT):
        return None
    if isinstance(entry, Update) and not chosen.agent:
        if all(agent_name(other) != agent for other in state.specs.values()):
            return None
    return Resolver(settings.using(AgentChoice(agent, chosen.model, chosen.mode)), None)
