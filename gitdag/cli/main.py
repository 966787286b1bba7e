"""The entry point. It imports nothing until it knows what is asked of it."""

import gc
import sys

from gitdag.cli.claude_hook import answer_claude_hook


def main() -> int:
    # Most of a short command's time is imports. The collector would walk their objects again and
    # again, and once more at exit.
    gc.set_threshold(100_000)
    try:
        return _dispatch(sys.argv[1:])
    finally:
        gc.freeze()


def _dispatch(arguments: list[str]) -> int:
    # Claude Code runs this after every tool call, and it needs no click.
    if arguments == ["hook", "claude"]:
        return answer_claude_hook()

    from gitdag.cli.interrupts import INTERRUPTED, interrupt, on_ctrl_c

    on_ctrl_c(interrupt)
    try:
        from gitdag.cli.exits import exit_code_of
        from gitdag.cli.root import invoke
    except KeyboardInterrupt:
        return INTERRUPTED
    return exit_code_of(lambda: invoke(arguments))
