"""A shell command as an agent."""

from gitdag.agents.output import describe_exit, last_line
from gitdag.agents.protocol import Emit, Ended, Running, Turn
from gitdag.agents.turn import ProcessTurn
from gitdag.model.turns import How

QUESTION_EXIT_CODE = 75
_ENDINGS = {0: How.FINISHED, QUESTION_EXIT_CODE: How.QUESTION}


class CommandAgent:
    def __init__(self, command: str) -> None:
        self.command = command

    def start(self, turn: Turn, emit: Emit) -> Running:
        return _CommandTurn(self.command, turn, emit).begin()


class _CommandTurn(ProcessTurn):
    def __init__(self, command: str, turn: Turn, emit: Emit) -> None:
        super().__init__(turn, emit)
        self._command = command

    def run(self) -> Ended:
        # Output goes through a pipe: given the file itself, `echo >/dev/stderr` would empty it.
        argv = ["/bin/sh", "-c", "--", self._command]
        prompt = self.turn.prompt.encode(errors="replace")
        self.spawn(argv, self.turn.env, prompt, merge_output=True)
        self.child.close_input()
        code = self.child.follow(self.log.write, self.log.write)
        if self.interrupted:
            return Ended(How.INTERRUPTED, exit_code=code)
        if code in _ENDINGS:
            return Ended(_ENDINGS[code], last_line(self.log.tail), exit_code=code)
        return Ended(How.CRASHED, describe_exit(code, self.log.tail), exit_code=code)

    def stop(self) -> None:
        self.child.end_after(0)
