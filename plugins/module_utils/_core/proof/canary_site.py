"""The canary that stands for the internet: a server on the host's loopback, under names that exist for one proof."""

from __future__ import annotations

import contextlib
import os
import socket
from typing import Any

from ..._gateway.tls import HANDSHAKE
from ..._model.network.settings import CANARY_CREDENTIAL_PORT

# The site answers this only if it arrives whole, with the real key in place of the placeholder.
KEY_TARGET = "/key?sort_key=name"


def _field(data: bytes, length_bytes: int) -> bytes:
    return len(data).to_bytes(length_bytes, "big") + data


def client_hello(name: str) -> str:
    extension = bytes(2) + _field(_field(b"\0" + _field(name.encode(), 2), 2), 2)
    hello = b"\3\3" + bytes(32) + _field(b"", 1) + _field(b"\x13\1", 2) + _field(b"\0", 1) + _field(extension, 2)
    return (b"\x16\3\1" + _field(b"\1" + _field(hello, 3), 2)).decode("latin-1")


def http_get(host: str, headers: str = "", path: str = "/") -> str:
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n"


class Site:
    def __init__(self, listeners: list[socket.socket]) -> None:
        self.listeners = listeners
        self.port, self.other_port = (listener.getsockname()[1] for listener in listeners)
        names = (f"{role}-{os.urandom(8).hex()}.invalid" for role in ("listed", "inward", "unlisted", "upstream"))
        self.listed, self.inward, self.unlisted, self.upstream = names
        self.placeholder, self._key = os.urandom(8).hex(), os.urandom(8).hex()

    def gateway_settings(self) -> dict[str, Any]:
        """Three names are allowed, and lead to loopback. `inward` is not excused for that, and `upstream` has a key."""
        credential = {
            "variable": "CANARY",
            "host": self.upstream,
            "port": self.port,
            "path": "",
            "header": "Canary",
            "prefix": "",
        }
        return {
            "allow": [f"{name}:{self.port}" for name in (self.listed, self.inward, self.upstream)],
            "canaries": {self.listed: True, self.inward: False, self.upstream: True},
            "marks": [self.listed, self.inward, self.unlisted, self.upstream, self.port],
            "upstreams": {f"{self.upstream}:{self.port}": "CANARY"},
            "credentials": {CANARY_CREDENTIAL_PORT: {**credential, "placeholder": self.placeholder, "key": self._key}},
        }

    def answer(self, listener: socket.socket) -> None:
        """Any whole request or hello gets 200, but for one to /key that was not brokered as it should be."""
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            client.settimeout(5)
            received = b""
            while b"\r\n\r\n" not in received and received[:1] != bytes([HANDSHAKE]):
                if len(received) > 8192 or not (chunk := client.recv(4096)):
                    return
                received += chunk
            text = received.decode("latin-1")
            is_brokered = self._key in text and self.placeholder not in text and f" {KEY_TARGET} " in text
            client.sendall(
                b"HTTP/1.1 200 OK\r\n\r\n"
                if is_brokered or " /key" not in text
                else b"HTTP/1.1 401 Not swapped\r\n\r\n"
            )
