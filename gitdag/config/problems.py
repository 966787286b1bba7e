"""What is wrong with a file, where, and how to fix it."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from msgspec import Struct

from gitdag.errors import CdgError

MAX_PRINTED = 50


class Problem(Struct, frozen=True):
    file: str
    place: str  # Such as "line 12, task 3, dependencies"; empty for the file as a whole.
    message: str
    fix: str

    def __str__(self) -> str:
        heading = ": ".join(part for part in (self.file, self.place, self.message) if part)
        return f"{_printable(heading)}\n  fix: {_printable(self.fix)}"


class Invalid(CdgError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        count = len(self.problems)
        lines = [f"{count} problem{'' if count == 1 else 's'} found:"]
        lines += map(str, self.problems[:MAX_PRINTED])
        if count > MAX_PRINTED:
            lines.append(f"... and {count - MAX_PRINTED:,} more")
        super().__init__("\n".join(lines))


class Fault(Exception):
    """A problem whose file and place the caller knows."""

    def __init__(self, message: str, fix: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.line = line


class Speller:
    """Suggests the nearest word, until a file with thousands of mistakes has used up its effort."""

    def __init__(self) -> None:
        self._comparisons_left = 60_000

    def nearest(self, word: str, choices: Collection[str]) -> str | None:
        if self._comparisons_left <= 0:
            return None
        self._comparisons_left -= len(choices)
        by_case = {choice.casefold(): choice for choice in choices}
        found = get_close_matches(word[:80].casefold(), by_case, n=1)
        return by_case[found[0]] if found else None


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3].rstrip() + "..."


def quote(text: str) -> str:
    return f"'{shorten(text, 80)}'"


def _printable(text: str) -> str:
    """Spell out escape codes and invisible characters, which are often the fault itself."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
