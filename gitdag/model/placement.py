"""Which attempts cannot leave the owner's machine."""

from gitdag.model.records import State, Task
from gitdag.model.schedule import agent_name
from gitdag.model.situations import RUNNING


def needs_this_machine(state: State, task: Task) -> bool:
    """A person's turn is where the person is, and so is the user's checkout."""
    prompted = task.in_person and task.situation in RUNNING
    return state.workflow.shared or prompted or agent_name(state.spec(task.id)) == "manual"
