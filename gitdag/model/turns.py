"""What follows a turn of an agent or a command."""

from enum import Enum, auto

from msgspec import Struct


class How(Enum):
    FINISHED = auto()
    QUESTION = auto()
    INTERRUPTED = auto()
    API_ERROR = auto()
    USAGE_LIMIT = auto()
    BUDGET = auto()
    UNAVAILABLE = auto()  # Missing, logged out or too old.
    SESSION_LOST = auto()  # `Turn.session` cannot be resumed.
    CRASHED = auto()


class Failure(Struct, frozen=True):
    """Something that did not pass. Only `detail` is fit for the state."""

    detail: str
    output: str
