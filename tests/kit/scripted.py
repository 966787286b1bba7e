"""What the scripted model APIs share: the steps of a script, and a server that plays them.

A marker in the user text picks the script, and the number of replies already in the
conversation picks the step. So tasks can share one server, and a resumed session goes on
where it stopped, whether or not the new prompt repeats the marker. The marker seen last wins,
and the count does not restart under it. A step that was interrupted or failed plays again.
"""

from __future__ import annotations

import json
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

CWD = "<<cwd>>"  # In a tool input, stands for the session's working directory.


@dataclass(frozen=True)
class Say:
    """Answer with text and end the turn."""

    text: str


@dataclass(frozen=True)
class Call:
    """Call one tool."""

    tool: str
    input: Json


@dataclass(frozen=True)
class Delay:
    """Wait, then play `then`."""

    seconds: float
    then: Step


@dataclass(frozen=True)
class Fail:
    """Return an HTTP error `times` times (None: always), then play `then`."""

    status: int
    times: int | None = None
    then: Step = Say("recovered")
    headers: Mapping[str, str] = field(default_factory=dict)


class Gate:
    """Hold the reply until the test calls `open`, then play `then`. It stays open."""

    def __init__(self, then: Step) -> None:
        self.then = then
        self.reached = threading.Event()
        self.opened = threading.Event()

    def wait_until_reached(self, timeout: float = 120) -> None:
        assert self.reached.wait(timeout), "the agent never reached the gate"

    def open(self) -> None:
        self.opened.set()


Step = Say | Call | Delay | Fail | Gate


@dataclass(frozen=True)
class Request:
    """One request seen. `marker` is None when no script applies."""

    path: str
    headers: dict[str, str]
    body: Json
    marker: str | None
    step: int


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    headers: Mapping[str, str] = field(default_factory=dict)


def event_stream(events: Iterable[Json]) -> Reply:
    text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
    return Reply(200, text, {"content-type": "text/event-stream"})


def with_cwd(tool_input: Json, named: Sequence[str]) -> Json:
    """`named` holds the working directories that the request names, oldest first."""
    encoded = json.dumps(tool_input)
    if CWD not in encoded:
        return tool_input
    if not named:
        raise LookupError("the request names no working directory")
    return json.loads(encoded.replace(CWD, json.dumps(named[-1])[1:-1]))


class ScriptedServer(ThreadingHTTPServer):
    """Serves inside a `with` block, at `base_url`, and logs to `requests`."""

    endpoint: str
    request_queue_size = 64

    def __init__(self, scripts: Mapping[str, Sequence[Step]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts = scripts
        self.base_url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self._failed: Counter[tuple[str | None, int, int]] = Counter()
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self._closing.set()
        self.shutdown()
        self.server_close()

    def progress(self, body: Json) -> tuple[str, int]:
        """All that the user has said, and how many replies the conversation holds."""
        raise NotImplementedError

    def reply(self, step: Say | Call, body: Json) -> Reply:
        raise NotImplementedError

    def error(self, step: Fail, text: str) -> Reply:
        raise NotImplementedError

    def answer(self, path: str, headers: dict[str, str], body: Json) -> Reply:
        try:
            step = self.play(path, headers, body)
            if isinstance(step, Fail):
                return self.error(step, f"scripted {step.status}")
            return self.reply(step, body)
        except LookupError as gap:  # A gap in a script fails the turn, loudly.
            final = Fail(400, headers={"x-should-retry": "false"})
            return self.error(final, f"scripted API: {gap}")

    def play(self, path: str, headers: dict[str, str], body: Json) -> Say | Call | Fail:
        said, index = self.progress(body)
        marker = max((m for m in self.scripts if m in said), key=said.rfind, default=None)
        self.requests.append(Request(path, headers, body, marker, index))
        if path != self.endpoint:
            raise LookupError(f"{path} is not served")
        if marker is None or index >= len(self.scripts[marker]):
            raise LookupError(f"no step {index} for marker {marker}")
        step = self.scripts[marker][index]
        while not isinstance(step, Say | Call):
            if isinstance(step, Delay):
                self._closing.wait(step.seconds)
            elif isinstance(step, Gate):
                step.reached.set()
                while not (step.opened.wait(0.2) or self._closing.is_set()):
                    pass
            else:
                with self._lock:
                    key = (marker, index, id(step))
                    self._failed[key] += 1
                    if step.times is None or self._failed[key] <= step.times:
                        return step
            step = step.then
        return step


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedServer

    def do_POST(self) -> None:
        size = int(self.headers["content-length"])
        with suppress(ConnectionError):  # An interrupted CLI hangs up first.
            if len(data := self.rfile.read(size)) < size:
                return
            headers = {name.lower(): value for name, value in self.headers.items()}
            self._send(self.server.answer(self.path.partition("?")[0], headers, json.loads(data)))

    def _send(self, reply: Reply) -> None:
        data = reply.text.encode()
        basics = {"content-type": "application/json", "content-length": str(len(data))}
        self.send_response(reply.status)
        for name, value in {**basics, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """Keep quiet."""
