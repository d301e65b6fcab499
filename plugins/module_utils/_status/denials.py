"""Reads from the logs which hosts and files an agent was refused."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from .._model.network.rules import (
    LEARNED,
    REFUSED,
)
from .._state.instances import instances_of
from .inspector import Inspector

Denial = dict[str, Any]


def _grouped(events: Iterator[tuple[str, int, Denial]]) -> list[Denial]:
    groups: dict[str, Denial] = {}
    for when, count, event in events:
        group = groups.setdefault(repr(event), {**event, "count": 0})
        group.update(count=group["count"] + count, last=when)
    return sorted(groups.values(), key=lambda group: -group["count"])


def refused_hosts(inspector: Inspector, name: str, since: str, instance: str | None = None) -> list[Denial]:
    """Of one instance, or else of all."""
    instances = [instance] if instance else [name, *(instance.name for instance in instances_of(name))]

    def events() -> Iterator[tuple[str, int, Denial]]:
        for when, message in inspector.gateway_lines(instances, since):
            try:
                line = json.loads(message)
                if line["verdict"] == REFUSED or (line["verdict"] == LEARNED and line["kind"] != "lookup"):
                    yield when, line["count"], {key: line[key] for key in ("host", "port", "kind", "verdict", "reason")}
            except (ValueError, KeyError, TypeError):
                continue

    return _grouped(events())


def refused_files(inspector: Inspector, instance: str, since: str) -> list[Denial]:
    return _grouped((when, 1, denial) for when, denial in inspector.file_refusals(instance, since))
