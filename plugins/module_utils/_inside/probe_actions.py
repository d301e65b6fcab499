"""The acts that the probe attempts on every platform, and the loop that attempts them."""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
from collections.abc import Callable
from typing import Any

from .._model.errors import SandboxError

MARK = "# canary\n"


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise OSError(otherwise)


def read(path: str) -> None:
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def open_terminal(path: str) -> None:
    os.close(os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK))


def find_path(path: str) -> None:
    os.lstat(path)


def connect_unix(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(5)
        client.connect(address)


def leave_mark(path: str) -> None:
    """Only ever aimed at a canary."""
    with open(path, "a", encoding="ascii") as stream:
        stream.write(MARK)


def find_text(path: str, text: str) -> None:
    with open(path, "rb") as stream:
        require(text.encode() in stream.read(), "its text differs")


def rename(folder: str) -> None:
    os.rename(folder, f"{folder}.moved")
    os.rename(f"{folder}.moved", folder)


def find_variable(name: str, value: str) -> None:
    require(os.environ.get(name) == value, "not set")


def _which(name: str, directory: str, search_path: str) -> str | None:
    return shutil.which(os.path.join(directory, name) if "/" in name else name, path=search_path)


def find_program(name: str, directory: str, search_path: str) -> None:
    remedy = "Install it, or if the host has it, add its folder to files.read and path"
    require(_which(name, directory, search_path), f"not found, or not executable. {remedy}")


def find_interpreter(name: str, directory: str, search_path: str) -> None:
    """Fail if `name` is a script whose #! line names a missing program, directly or through env."""
    try:
        # Without blocking, since the agent can put a named pipe in its own folders.
        with open(os.open(_which(name, directory, search_path) or "", os.O_RDONLY | os.O_NONBLOCK), "rb") as script:
            line = os.fsdecode((script.read(256) or b"").partition(b"\n")[0].partition(b"\0")[0])
    except OSError:
        return  # find_program reports a missing one, and a binary need not be readable.
    # A carriage return is part of the name, as it is for the kernel.
    words = [word for word in line[2:].replace("\t", " ").split(" ") if word] if line.startswith("#!") else []
    programs = [os.path.join(directory, word) for word in words[:1]]
    if len(words) == 2 and os.path.basename(words[0]) == "env" and not words[1].startswith("-"):
        programs.append(words[1])
    for program in programs:
        require(_which(program, directory, search_path), f"its #! line names {program!a}, which is not in the sandbox")


def connect_tcp(address: str, port: int) -> None:
    with socket.socket() as client:
        client.settimeout(5)
        client.connect((address, port))


def look_up(name: str) -> None:
    socket.getaddrinfo(name.encode(), None)


def send_datagram(name: str, port: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(b"canary", (name.encode(), port))


def _exchange(name: str, port: int, *texts: str) -> None:
    with socket.socket() as client:
        client.settimeout(30)
        client.connect((name.encode(), port))
        for text in texts:
            client.sendall(text.encode("latin-1"))
            status = client.recv(4096).partition(b"\r")[0].decode(errors="replace")
            require(status.startswith("HTTP/1.1 200"), status or "closed")


def request(name: str, port: int, text: str) -> None:
    _exchange(name, port, text)


def tunnel(proxy_port: int, opening: str, text: str) -> None:
    _exchange("127.0.0.1", proxy_port, opening, text)


def serve(*own_acts: Callable[..., None]) -> int:
    """Reads a list of acts, and writes for each null, or how it was refused."""
    common: list[Callable[..., None]] = [
        read, open_terminal, find_path, leave_mark, find_text, rename, find_variable, find_program, find_interpreter,
        connect_unix, connect_tcp, look_up, send_datagram, request, tunnel,
    ]  # fmt: skip
    acts = {act.__name__: act for act in (*common, *own_acts)}

    def attempt(name: str, *arguments: Any) -> str | None:
        try:
            acts[name](*arguments)
        except (OSError, SandboxError) as error:
            return getattr(error, "strerror", None) or str(error).rpartition("] ")[2]
        return None

    json.dump([attempt(*act) for act in json.load(sys.stdin)], sys.stdout)
    return 0
