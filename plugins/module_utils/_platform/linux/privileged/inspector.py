"""Provides what `_status/inspector.py` lists, on Linux."""

from __future__ import annotations

from ...._model.layout import account_name
from .journal import file_refusals, gateway_lines, service_lines
from .running import ProcessSnapshot, gateway_is_running

__all__ = ["account_name", "file_refusals", "gateway_is_running", "gateway_lines", "process_snapshot", "service_lines"]


def process_snapshot(names: list[str]) -> ProcessSnapshot:
    return ProcessSnapshot(names)
