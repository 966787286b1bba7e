"""Who mends a landing that conflicts or is red."""

from typing import NamedTuple

from msgspec.structs import replace

from gitdag.model.definition import MANUAL_AGENT, ConflictAgent, Settings
from gitdag.model.names import WORKFLOW_ITSELF
from gitdag.model.records import State
from gitdag.model.schedule import agent_name


class Mender(NamedTuple):
    settings: Settings
    command: str | None


def mender(state: State, task_id: str) -> Mender | None:
    """The task's own agent with the task's own permissions, unless the file names another."""
    spec = state.spec(task_id)
    chosen = state.definition.merge_conflict_agent or ConflictAgent()
    settings = spec.settings
    if chosen.command:
        return Mender(settings, chosen.command)
    agent = chosen.agent or agent_name(spec)
    if agent in ("command", MANUAL_AGENT):
        return None
    if task_id == WORKFLOW_ITSELF and not chosen.agent:
        if all(agent_name(other) != agent for other in state.specs.values()):
            return None
    if agent != settings.agent:  # One agent's mode and model mean nothing to another.
        settings = replace(settings, agent=agent, mode=None, model=None, effort=None)
    mode, model = chosen.mode or settings.mode, chosen.model or settings.model
    return Mender(replace(settings, mode=mode, model=model), None)
