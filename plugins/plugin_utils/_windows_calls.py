"""Calls a Windows host, where Ansible cannot run Python modules. win_host_program pipes the call to our program."""

from __future__ import annotations

import base64
import json
import os
import tempfile
import zipfile
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.selection import parse_names
from ..module_utils._model.windows.calls import ModuleRequest
from ._compile.program import program_archive
from ._policy.templating import LEFT_OUT, templater

Result = dict[str, Any]

PYTHON_VARIABLE = "sandbox_windows_python"
NO_PYTHON = (
    "This host has no Python 3.9 or later under Program Files. Install one for all users, or download "
    f"python.org's embeddable zip for 64-bit Windows to the controller and set {PYTHON_VARIABLE} to its path."
)
NOT_RECEIVED = (
    "Nothing was done: the agent-sandbox program or its Python was gone just after it was sent. "
    "See whether a virus scanner took it."
)
# These must run the controller's own release. The others ask the installed one, since that is what agents run under.
NEED_THIS_RELEASE = ("facts", "apply", "names", "compare", "stop", "resume")
WITHOUT_AGENTS: dict[str, Result] = {
    "verify": {
        "agents": {},
        "summary": [],
        "deployed": [],
        "notices": ["This host has no agents, so nothing was proved."],
    },
    "agent_sandbox_info": {"agents": {}, "platform": "Windows", "host_halt": None},
    "names": {"names": []},
    "compare": {"deployed": [], "differences": {}},
    **{name: {"agents": {}, "changes": []} for name in ("stop", "resume", "remove")},
}


def is_windows(action: ActionBase) -> bool:
    return bool(getattr(action._connection._shell, "_IS_WINDOWS", False))


def call_windows(action: ActionBase, name: str, arguments: dict[str, Any], variables: dict[str, Any]) -> Result:
    if action._connection.become and action._connection.become.name != "runas":
        # The playbooks ask for sudo. An administrator's remote session is elevated as it is.
        action._connection.set_become_plugin(None)
    result = _ask(action, name, arguments, variables)
    if "needs" in result:
        # An installed program of another release asks for this one too, and does not say what the host holds.
        if "kept" in result and not _has_work(name, arguments, result["kept"]):
            result = dict(WITHOUT_AGENTS[name])
        elif "python" in result["needs"] and (error := _send_python(action, variables)):
            result = {"failed": True, "msg": error}
        else:
            with tempfile.NamedTemporaryFile() as file:
                program_archive(for_windows=True).write(file)
                file.flush()
                _send(action, file.name, "agent-sandbox.pyz")
            result = _ask(action, name, arguments, variables)
            if "needs" in result:
                result = {"failed": True, "msg": NOT_RECEIVED}
    for notice in result.pop("notices", []):
        action._display.warning(f"{variables.get('inventory_hostname')}: {notice}")
    return {"changed": False, **result}


def _has_work(name: str, arguments: dict[str, Any], kept: list[str]) -> bool:
    """Return True if the call needs the program on a host whose state folder holds `kept`."""
    if name not in WITHOUT_AGENTS or "agents" in kept:
        return True
    if name == "stop":
        # A stop of all agents holds even a host that has none yet.
        return parse_names(arguments["only"]) is None
    if name in ("resume", "agent_sandbox_info"):
        return "halt.json" in kept
    return "data" in kept and (name == "names" or bool(arguments.get("purge")))


def _ask(action: ActionBase, name: str, arguments: dict[str, Any], variables: dict[str, Any]) -> Result:
    request: ModuleRequest = {
        "call": name,
        "arguments": arguments,
        "check_mode": bool(action._task.check_mode),
        "diff": bool(action._task.diff),
        "digest": program_archive(for_windows=True).digest if name in NEED_THIS_RELEASE else None,
    }
    # Base64 survives any code page. It is also one long word, so Ansible's no_log masking hits nothing else.
    options = {
        "request": base64.b64encode(json.dumps(request).encode()).decode(),
        "sent": action._connection._shell.tmpdir,
    }
    result: Result = action._execute_module("aiagent.sandbox.win_host_program", options, task_vars=variables)
    result.pop("invocation", None)
    return json.loads(result["answer"]) if "answer" in result else result


def _send_python(action: ActionBase, variables: dict[str, Any]) -> str | None:
    """Send the Python that the inventory names, or return why that is not possible."""
    if not (typed := templater(action._templar)(variables.get(PYTHON_VARIABLE))) or typed is LEFT_OUT:
        return NO_PYTHON
    path = os.path.join(variables.get("inventory_dir") or "", os.path.expanduser(str(typed)))
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo("python.exe")
    except (OSError, KeyError, zipfile.BadZipFile):
        remedy = "Use python.org's embeddable zip for 64-bit Windows."
        return f"{PYTHON_VARIABLE}: {path} is not a zip file with python.exe at its top. {remedy}"
    _send(action, path, "python.zip")
    return None


def _send(action: ActionBase, path: str, name: str) -> None:
    shell = action._connection._shell
    action._transfer_file(path, shell.join_path(shell.tmpdir or action._make_tmp_path(), name))
