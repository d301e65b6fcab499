"""Provides what `_status/inspector.py` lists, on Linux."""

from __future__ import annotations

from ...._model.layout import account_name, fake_ips_file
from ...._system.posix.locks import is_locked
from .journal import file_refusals, gateway_lines, service_lines
from .running import ProcessSnapshot

__all__ = ["account_name", "file_refusals", "gateway_is_running", "gateway_lines", "process_snapshot", "service_lines"]


def gateway_is_running(instance: str) -> bool:
    """A gateway holds the lock on its file of fake IPs from the moment that it is given its config."""
    return is_locked(fake_ips_file(instance))


def process_snapshot(names: list[str]) -> ProcessSnapshot:
    return ProcessSnapshot(names)
