"""Does the work of the Python modules, which Ansible cannot run on Windows. win_host_program pipes the request in."""

from __future__ import annotations

import base64
import json
import sys
import zipfile
from collections.abc import Callable
from typing import Any

from .._core.platform import Platform
from .._engine import program
from .._engine.reconcile import Reconciler
from .._model.archives import sources_digest
from .._model.errors import SandboxError, failed_result
from .._model.windows.calls import ModuleRequest
from .._system.windows.host import begin_privileged_work, is_root
from . import commands, installed_program, platforms
from .ansible_calls import CALLS

Fields = dict[str, Any]


def _ask(command: str, *argv: str) -> Fields:
    """Answer in this process. On other platforms the module starts the installed program, which this already is."""
    try:
        return commands.data_for(platforms.load_platform(), command, *argv)
    except OSError as error:
        raise SandboxError(str(error)) from None


MODULES: dict[str, Callable[[Platform, Fields, Reconciler], Fields]] = {
    **CALLS,
    "verify": lambda _platform, options, _reconciler: installed_program.prove_agents(options["only"], _ask),
    "agent_sandbox_info": lambda _platform, options, _reconciler: installed_program.describe_agents(
        options["only"], options["prove"], options["denials"], options["usage"], _ask, activity=options["activity"]
    ),
}


def _own_digest() -> str:
    with zipfile.ZipFile(sys.argv[0]) as archive:
        return sources_digest(program.sources_of(archive))


def _work(request: ModuleRequest) -> Fields:
    if request["digest"] and request["digest"] != _own_digest():
        return {"needs": ["program"]}
    reconciler = Reconciler(request["check_mode"])
    try:
        if not is_root():
            raise SandboxError("This needs an administrator. Connect as a member of Administrators.", "needs-root")
        # Loaded now, since a removal deletes this file before it has ended.
        platform = platforms.load_platform()
        writes = request["call"] in ("apply", "remove", "resume", "stop") and not request["check_mode"]
        begin_privileged_work(create_state=writes)
        fields = MODULES[request["call"]](platform, request["arguments"], reconciler)
    except (SandboxError, OSError) as error:
        fields = failed_result(error)
    return {**reconciler.result(request["diff"]), **fields}


def main() -> int:
    json.dump(_work(json.loads(base64.b64decode(sys.stdin.buffer.read()))), sys.stdout)
    return 0
