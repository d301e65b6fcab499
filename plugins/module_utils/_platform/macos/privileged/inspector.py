"""Provides what `_status/inspector.py` lists, on macOS."""

from __future__ import annotations

from ...._model.layout import account_name
from ...._state.log_files import gateway_lines, service_lines
from .denials import file_refusals
from .running import ProcessSnapshot, gateway_is_running

process_snapshot = ProcessSnapshot

__all__ = ["account_name", "file_refusals", "gateway_is_running", "gateway_lines", "process_snapshot", "service_lines"]
