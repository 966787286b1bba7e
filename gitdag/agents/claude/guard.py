"""Keeps the agent from the stash and the git config, which all worktrees share with the user.

Permission rules cannot tell `git config user.name` from a write, so the command is read here.
This catches a common mistake; it is not a sandbox.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby

_HINTS = {
    "stash": "Commit your changes or copy the files instead.",
    "config": "Use `git -c name=value ...` for a single command instead.",
}
_HERE_DOCUMENT = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$", re.DOTALL | re.MULTILINE)
_REDIRECTION = re.compile(r"\d*[<>]+&?\s*[\w./-]+")
_SEPARATORS = "();|&`\n"
_LEAD_INS = {"!", "{", "if", "then", "else", "do", "while", "env", "command", "time", "sudo"}
_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}
_CONFIG_HARMLESS = ("--get", "--list", "-l", "--file", "-f", "--default")
_CONFIG_CHANGES = ("--unset", "--remove-section", "--edit", "-e")


def objection(command: str, allowed: Iterable[str]) -> str | None:
    """Why the command may not run. A rule that names the git command lifts the guard for it."""
    for name, arguments in _git_calls(command):
        if _writes(name, arguments) and not any(f"git {name}" in rule for rule in allowed):
            return (
                f"`git {name}` is denied: this worktree shares its {name} with the user's "
                f"checkout. {_HINTS[name]}"
            )
    return None


def _writes(name: str, arguments: list[str]) -> bool:
    if name == "stash":
        return arguments[:1] not in (["list"], ["show"], ["create"])
    if name != "config" or any(word.startswith(_CONFIG_HARMLESS) for word in arguments):
        return False
    words = [word for word in arguments if not word.startswith("-")]
    if any(word.startswith(_CONFIG_CHANGES) for word in arguments) or words == ["edit"]:
        return True
    return len(words) > 1 and words[0] not in ("get", "list")


def _git_calls(command: str) -> Iterator[tuple[str, list[str]]]:
    if "stash" not in command and "config" not in command:
        return
    script = _REDIRECTION.sub(" ", _HERE_DOCUMENT.sub(r"\3", command)).replace("\\\n", " ")
    lexer = shlex.shlex(re.sub(r"(?m)^\s*#.*$", "", script), None, True, _SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    tokens = []
    try:
        for token in lexer:
            tokens.append(token)
    except ValueError:  # An open quote: judge what came before it.
        pass
    for _, simple in groupby(tokens, lambda token: bool(token) and not token.strip(_SEPARATORS)):
        words = list(dropwhile(lambda word: word in _LEAD_INS or "=" in word, simple))
        if words and os.path.basename(words.pop(0)) == "git":
            while words and words[0].startswith("-"):
                del words[: 2 if words[0] in _OPTIONS_WITH_VALUE else 1]
            if words:
                yield words[0], words[1:]
