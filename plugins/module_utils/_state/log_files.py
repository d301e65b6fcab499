"""Root-only log files of bounded size, for systems without a journal. Each line is JSON with a time and a message."""

from __future__ import annotations

import collections
import contextlib
import datetime
import json
import os
import re
import sys
import time
from collections.abc import Iterator

from .._model import layout
from .._model.errors import SandboxError
from .._model.printable import printable
from .._model.results import FORMAT_VERSION, TIME_FORMAT

# The size at which a log is rotated. One earlier file is kept.
MOST_BYTES = 8 << 20
LONGEST_LINE = 1 << 16
SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
SECONDS |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400, "week": 604800}


def service_log(agent: str) -> str:
    return f"{layout.agent_folder(agent)}/service.log"


def gateway_log(instance: str) -> str:
    return f"{layout.agent_folder(layout.agent_of(instance))}/gateway-{instance}.log"


def parse_since(text: str, now: float) -> float:
    """Parse the common forms of journalctl's --since. Dates are in local time."""
    span = re.fullmatch(r"-([0-9]{1,9}) ?([a-z]+?)s?|([0-9]{1,9}) ?([a-z]+?)s? ago", text.strip())
    if span and (unit := span[2] or span[4]) in SECONDS:
        return max(0, now - int(span[1] or span[3]) * SECONDS[unit])
    if text in ("today", "yesterday"):
        text = str(datetime.date.fromtimestamp(now) - datetime.timedelta(days=text == "yesterday"))
    try:
        return max(0, datetime.datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError, OSError):
        message = f"--since: {text!r} is not a time. Write it as '2 hours ago' or '2025-01-31 09:00'."
        raise SandboxError(message, "usage") from None


class LogWriter:
    """Appends to a log that has no other writer. On a full disk it drops lines, and the process goes on."""

    def __init__(self, path: str) -> None:
        self._path, self._unfinished = path, b""

    def feed(self, data: bytes) -> None:
        """Log the complete lines of some output. Empty `data` marks its end."""
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if self._unfinished and (not data or len(self._unfinished) > LONGEST_LINE):
            lines.append(self._unfinished)
            self._unfinished = b""
        self.write(*(line.decode(errors="replace") for line in lines))

    def write(self, *messages: str) -> None:
        now = time.strftime(TIME_FORMAT, time.gmtime())
        text = "".join(
            json.dumps({"version": FORMAT_VERSION, "time": now, "message": message}) + "\n" for message in messages
        )
        with contextlib.suppress(OSError):
            with open(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
                file.write(text.encode())
                is_full = file.tell() > MOST_BYTES
            if is_full:
                os.replace(self._path, f"{self._path}.1")


def _entries(lines: Iterator[bytes]) -> Iterator[tuple[str, str]]:
    for line in lines:
        with contextlib.suppress(ValueError, KeyError, TypeError):
            entry = json.loads(line)
            yield entry["time"], entry["message"]


def _lines(path: str, start: int = 0) -> Iterator[bytes]:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(start)
        yield from (line for line in file if line.endswith(b"\n"))


def read_log(path: str, since: float = 0) -> Iterator[tuple[str, str]]:
    earliest = time.strftime(TIME_FORMAT, time.gmtime(since))
    return (entry for each in (f"{path}.1", path) for entry in _entries(_lines(each)) if entry[0] >= earliest)


def show_log(path: str, count: int, follow: bool, as_json: bool) -> None:
    def show(lines: list[bytes]) -> None:
        if as_json:
            text = b"".join(lines).decode()
        else:
            text = "".join(f"{when}  {printable(message)}".rstrip() + "\n" for when, message in _entries(iter(lines)))
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()

    current = list(_lines(path))
    show(list(collections.deque([*_lines(f"{path}.1"), *current], max(count, 0))))
    position = sum(map(len, current))
    while follow:
        time.sleep(0.2)
        if (os.path.getsize(path) if os.path.exists(path) else 0) < position:
            show(list(_lines(f"{path}.1", position)))
            position = 0
        show(fresh := list(_lines(path, position)))
        position += sum(map(len, fresh))


def show_logs(name: str, lines: int, follow: bool, as_json: bool) -> None:
    show_log(service_log(name), lines, follow, as_json)


def service_lines(name: str, since: float, count: int) -> list[str]:
    return [message for _time, message in collections.deque(read_log(service_log(name), since), count)]


def gateway_lines(instances: list[str], since: str) -> Iterator[tuple[str, str]]:
    earliest = parse_since(since, time.time())
    return iter(sorted(entry for instance in instances for entry in read_log(gateway_log(instance), earliest)))
