"""The agent's pipes as the SDK wants them. Its own reader hides a line that is not JSON."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from gitdag.agents.child import Child
from gitdag.agents.output import JsonLines, Log

Json = dict[str, Any]


class ChildTransport:
    def __init__(self, child: Child, log: Log, on_stray: Callable[[str | None], None]) -> None:
        """`on_stray` hears of each line that is no message, and with None of each that is."""
        self._child, self._log, self._on_stray = child, log, on_stray
        self._loop = asyncio.get_running_loop()
        self._lines = asyncio.Queue[Json | str | None]()
        self.exit_code = self._loop.create_task(asyncio.to_thread(self._follow))

    def _follow(self) -> int:
        def put(line: Json | str | None) -> None:
            self._loop.call_soon_threadsafe(self._lines.put_nowait, line)

        lines = JsonLines(Json, put, self._log, put)
        try:
            return self._child.follow(lines.feed, self._log.write)
        finally:
            lines.flush()
            put(None)

    async def receive(self) -> Json | None:
        while isinstance(line := await self._lines.get(), str):
            self._on_stray(line)
        self._on_stray(None)
        return line

    async def send(self, message: Json) -> None:
        self._child.send(json.dumps(message).encode() + b"\n")

    async def close(self) -> None:
        self._child.close_input()
