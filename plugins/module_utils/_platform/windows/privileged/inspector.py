"""Provides what `_status/inspector.py` lists, on Windows."""

from __future__ import annotations

from ...._model.windows.layout import account as account_name
from ...._state.log_files import gateway_lines, service_lines
from ..network import gateway_is_running
from ..path_access import file_refusals
from ..running import ProcessSnapshot as process_snapshot

__all__ = ["account_name", "file_refusals", "gateway_is_running", "gateway_lines", "process_snapshot", "service_lines"]
