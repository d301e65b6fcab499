"""Makes a host run one of the calls in _cli/ansible_calls.py, by sending it the program and the arguments."""

from __future__ import annotations

import base64
import functools
import json
import zipfile
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model import layout
from ..module_utils._model.archives import pack_sources
from ._compile.program import program_sources
from ._windows_calls import call_windows, is_windows


@functools.cache
def _program() -> str:
    return base64.b64encode(pack_sources(program_sources(for_windows=False), zipfile.ZIP_DEFLATED)).decode()


def call_host(action: ActionBase, name: str, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    result = (call_windows if is_windows(action) else _call_posix)(action, name, arguments, variables)
    if result.get("failed"):
        # The program gives no code if it could not start, or if it crashed.
        result.setdefault("error_code", "failed")
    return result


def _call_posix(action: ActionBase, name: str, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    options = {
        "call": name,
        # One long string: Ansible masks a no_log value wherever it occurs, so a short secret would garble the result.
        "arguments": json.dumps({"arguments": arguments}),
        "program": _program(),
        "installed": layout.PROGRAM,
    }
    result: dict[str, Any] = action._execute_module("aiagent.sandbox.host_program", options, task_vars=variables)
    result.pop("invocation", None)
    return result
