"""Text for a terminal. Whatever a user, an agent or a remote wrote goes through `safe` first."""

import os
import re
import sys
from collections.abc import Iterable
from unicodedata import combining, east_asian_width

# Control characters but tab and newline, and the marks that reorder or break a line.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
_STYLE = "\x1b\\[[0-9;]*m"
_COLOURS = {"dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}


def safe(text: str) -> str:
    """The text with its control characters spelt out, so that nothing in it acts or hides."""
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(safe(text).split())


def escape_in_json(document: str) -> str:
    """JSON allows some of these characters bare, and a terminal would obey them."""
    return re.sub(_UNSAFE, lambda found: f"\\u{ord(found[0]):04x}", document)


def paint(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """`echo` takes the colour off where it is not wanted."""
    if not text or not (colour or bold):
        return text
    start = (f"\x1b[{_COLOURS[colour]}m" if colour else "") + "\x1b[1m" * bold
    return f"{start}{text}\x1b[0m"


def unpainted(text: str) -> str:
    return re.sub(_STYLE, "", text) if "\x1b" in text else text


def is_terminal(*, err: bool = False) -> bool:
    """Whether the output is a terminal that can show colour and redraw."""
    stream = sys.stderr if err else sys.stdout
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def echo(text: str = "", *, err: bool = False, nl: bool = True) -> None:
    """Print text that is already safe."""
    colour = is_terminal(err=err) and not os.environ.get("NO_COLOR")
    if stream := sys.stderr if err else sys.stdout:
        stream.write((text if colour else unpainted(text)) + "\n" * nl)
        stream.flush()


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines that are already safe, in one write."""
    if text := "\n".join(lines):
        echo(text, err=err)


def print_json(value: object, *, compact: bool = False) -> None:
    """Views become objects with camel-case keys. JSON is UTF-8 whatever the locale."""
    from msgspec import json

    document = json.format(json.encode(value), indent=-1 if compact else 2)
    if sys.stdout:
        sys.stdout.buffer.write(escape_in_json(document.decode()).encode() + b"\n")
        sys.stdout.flush()


def warn_once(warnings: list[str]) -> None:
    for warning in dict.fromkeys(warnings):
        warn(warning)
    warnings.clear()


def warn(text: str) -> None:
    echo("\n".join(labelled("warning", text, colour="yellow")), err=True)


def labelled(label: str, text: str, indent: int = 0, colour: str | None = "dim") -> list[str]:
    """`Label: text`, made safe. Further lines are indented, so that none can pass for ours."""
    first, *rest = safe(text).strip("\n").split("\n")
    margin = " " * indent
    under = margin + " " * (len(label) + 2)
    head = f"{margin}{paint(label + ':', colour)} {first}"
    return [head, *((under + line).rstrip() for line in rest)]


def width(text: str) -> int:
    """How many columns it fills."""
    plain = unpainted(text)
    if plain.isascii():
        return len(plain)
    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in plain)


def pad(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    minutes, second = divmod(max(0, round(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minute:02}m"
    return f"{minute}m{second:02}s" if minute else f"{second}s"
