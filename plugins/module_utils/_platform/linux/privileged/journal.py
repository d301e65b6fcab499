"""Reads systemd's journal: services' output, gateways' decisions and AppArmor's refusals."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from ...._model import jobs, layout
from ...._model.results import TIME_FORMAT
from ...._system.commands import find_program, output_lines


def _entries(*options: str) -> Iterator[dict[str, Any]]:
    return map(json.loads, output_lines("journalctl", "--quiet", "--all", "--output=json", *options))


def _messages(since: str, *matches: str) -> Iterator[tuple[str, str]]:
    for entry in _entries("--output-fields=MESSAGE", f"--since={since}", *matches):
        if isinstance(entry.get("MESSAGE"), str):
            yield time.strftime(TIME_FORMAT, time.gmtime(int(entry["__REALTIME_TIMESTAMP"]) // 10**6)), entry["MESSAGE"]


def _service_options(name: str, count: int) -> list[str]:
    # The + adds the host's own journal, which has systemd's lines and those from before a limits.disk.
    return [f"--unit={layout.service_unit(name)}", f"--namespace=+{layout.log_namespace(name)}", f"--lines={count}"]


def show_logs(name: str, lines: int, follow: bool, as_json: bool) -> None:
    options = ["--no-pager", "--no-hostname", f"--unit={jobs.service_unit(name)}", *_service_options(name, lines)]
    if follow:
        options.append("--follow")
    if as_json:
        options.append("--output=json")
    os.execv(find_program("journalctl") or "journalctl", ["journalctl", *options])


def service_lines(name: str, since: float, count: int) -> list[str]:
    """Return the service's own last lines, and of systemd's only those that say how it ended."""
    lines = []
    # Not with --since, beside which older versions take --lines to mean the first lines.
    for entry in _entries(*_service_options(name, count)):
        is_wanted = entry.get("_PID") != "1" or "EXIT_STATUS" in entry
        if is_wanted and int(entry["__REALTIME_TIMESTAMP"]) >= since * 10**6:
            # A message with control characters or invalid UTF-8 comes as a list of bytes.
            message = entry.get("MESSAGE") or ""
            lines.append(message if isinstance(message, str) else bytes(message).decode(errors="replace"))
    return lines


def gateway_lines(instances: list[str], since: str) -> Iterator[tuple[str, str]]:
    return _messages(since, *(f"_SYSTEMD_UNIT={layout.gateway_unit(instance)}" for instance in instances))


def parse_apparmor(message: str, name: str) -> dict[str, str] | None:
    """Return the path and the access that a line of the kernel's log denies to the agent `name`, or None."""
    # The kernel writes a value with odd characters in hexadecimal, so none can pass for another field.
    fields = dict(re.findall(r'(\w+)=("[^"]*"|\S+)', message))
    is_ours = fields.get("profile", "").startswith(f'"agent-sandbox.{name}.')
    if fields.get("apparmor") != '"DENIED"' or not is_ours or not (path := fields.get("name")):
        return None
    try:
        path = path[1:-1] if path.startswith('"') else bytes.fromhex(path).decode(errors="replace")
    except ValueError:
        return None
    if path.startswith(layout.INSIDE_CANARIES):
        return None
    return {"path": path, "access": "write" if set(fields.get("denied_mask", "")) & set("wacdl") else "read"}


def file_refusals(instance: str, since: str) -> Iterator[tuple[str, dict[str, str]]]:
    # With journald listening to the audit system, the kernel's own log has the same lines or none.
    for transport in ("audit", "kernel"):
        is_found = False
        for when, message in _messages(since, f"_TRANSPORT={transport}"):
            if denial := parse_apparmor(message, instance):
                is_found = True
                yield when, denial
        if is_found:
            return
