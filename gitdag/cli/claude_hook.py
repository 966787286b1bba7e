"""What Claude Code's hooks call."""

import os
import sys


def answer_claude_hook() -> int:
    """Exit 2 makes Claude Code block the prompt. No fault of ours may disturb its session."""
    try:
        if "CDG_HOOK_SOCKET" in os.environ:
            from gitdag.workspace.sandbox.relay import report
        else:
            from gitdag.ops.hooks.claude import claude_hook as report

        objection = report(sys.stdin.buffer.read())
    except Exception:
        if os.environ.get("CDG_DEBUG") == "1":
            raise
        return 0
    if objection is None:
        return 0
    print(objection, file=sys.stderr)
    return 2
