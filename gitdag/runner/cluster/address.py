"""A scheduler's address, and what can be known about it without the second that Dask loads in."""

import socket
from importlib.util import find_spec
from urllib.parse import urlsplit

from gitdag.model.errors import Refusal

LOCAL = "local"
NONE = "none"
CONNECT_SECONDS = 10
_DEFAULT_PORT = 8786


def require_dask() -> None:
    if not find_spec("distributed"):
        raise Refusal(
            "Running on a cluster needs Dask, which is not installed.",
            "Install the extra where git cdg is: pip install 'gitdag[cluster]'",
        )


def normalized(given: str) -> str | None:
    """The address as it is stored. None stands for this machine."""
    text = given.strip()
    if text.lower() in ("", NONE, LOCAL):
        return LOCAL if text.lower() == LOCAL else None
    try:
        url = urlsplit(text if "://" in text else f"tcp://{text}")
        host, port = url.hostname, url.port or _DEFAULT_PORT
        plain = not (url.path.strip("/") or url.query or url.username) and text.isprintable()
        if host and plain and url.scheme in ("tcp", "tls") and " " not in text:
            return f"{url.scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    except ValueError:
        pass
    raise Refusal(
        f"{given[:200]!r} is not the address of a Dask scheduler.",
        "Give tcp://HOST:PORT or tls://HOST:PORT, as `dask scheduler` prints it; "
        f"`{LOCAL}` for a cluster on this machine; or `{NONE}` for no cluster.",
    )


def require_listener(address: str) -> None:
    if address == LOCAL:
        return
    url = urlsplit(address)
    try:
        socket.create_connection((url.hostname, url.port or 0), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise unreachable(address, getattr(error, "strerror", None) or str(error)) from None


def unreachable(address: str, why: str) -> Refusal:
    return Refusal(
        f"The Dask scheduler at {address} cannot be reached ({why}).",
        f"Start it, or give `git cdg run` another --cluster ADDRESS, or --cluster {NONE}.",
    )
