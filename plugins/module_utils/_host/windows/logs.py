"""Where the output of services and gateways lies. Only administrators can read it."""

from __future__ import annotations

import time
from collections.abc import Iterator

from .. import layout
from ..logfiles import parse_since, read_log, show_log


def service_log(agent: str) -> str:
    return f"{layout.agent_folder(agent)}/service.log"


def gateway_log(instance: str) -> str:
    return f"{layout.agent_folder(layout.agent_of(instance))}/gateway.{instance}.log"


def gateway_lines(instances: list[str], since: str) -> Iterator[tuple[str, str]]:
    earliest = parse_since(since, time.time())
    return iter(sorted(entry for instance in instances for entry in read_log(gateway_log(instance), earliest)))


def show_logs(name: str, lines: int, follow: bool, as_json: bool) -> None:
    show_log(service_log(name), lines, follow, as_json)
