"""Errors that are meant for a person to read."""


class CdgError(Exception):
    """What happened, and what to do next."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Refusal(CdgError):
    """The request does not fit the state. Nothing was changed."""
