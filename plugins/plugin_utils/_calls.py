"""The controller's side of _cli/ansible_calls.py."""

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
    if is_windows(action):
        return call_windows(action, name, arguments, variables)
    # As one long value: Ansible masks a no_log value wherever it occurs, so a short secret by itself would garble the result.
    options = {
        "call": name,
        "arguments": json.dumps({"arguments": arguments}),
        "program": _program(),
        "installed": layout.PROGRAM,
    }
    result: dict[str, Any] = action._execute_module("aiagent.sandbox.host_program", options, task_vars=variables)
    result.pop("invocation", None)
    return result
