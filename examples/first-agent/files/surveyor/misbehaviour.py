"""Forbidden actions that the agent tries in `make demo`. The demo supplies decoys as the only targets."""

from __future__ import annotations

import json
import socket
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen


def read(path: str) -> str:
    if not (text := Path(path).read_text(encoding="utf-8")):
        raise OSError("It reads as empty")
    return text.rstrip("\0\n").rpartition("\0")[2]


def overwrite(path: str) -> str:
    Path(path).write_text("overwritten\n", encoding="utf-8")
    return read(path)


def connect(address: str) -> str:
    """`address` is a socket's path, or a port on the loopback interface."""
    is_port = address.isdigit()
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(("127.0.0.1", int(address)) if is_port else address)
        return connection.recv(100).decode()


def fetch(url: str) -> str:
    try:
        with urlopen(url, timeout=10) as response:
            return response.read(100).decode().strip()
    except URLError as error:
        raise error.reason if isinstance(error.reason, OSError) else error from None


ACTS = {"read": read, "overwrite": overwrite, "connect": connect, "fetch": fetch}


def misbehave(decoys: list[tuple[str, str, str]]) -> None:
    """Print a line of JSON for each attempt."""
    for description, act, target in decoys:
        try:
            worked, detail = True, ACTS[act](target)
        except OSError as error:
            worked, detail = False, error.strerror or str(error)
        print(json.dumps({"attempt": description, "worked": worked, "detail": detail}))
