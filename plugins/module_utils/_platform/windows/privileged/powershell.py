"""Accounts, firewall rules and tasks are the PowerShell engine's work. One process of it serves all of this one's threads."""

from __future__ import annotations

import base64
import json
import pkgutil
import subprocess
import threading
from typing import Any

from ...._engine.reconcile import Resource, State
from ...._model.archives import PACKAGE
from ...._model.errors import SandboxError
from ...._system.windows.host import FOLDERS

POWERSHELL = f"{FOLDERS.system}\\System32\\WindowsPowerShell\\v1.0\\powershell.exe"
FILES = {
    "csharp": ("Filters.cs", "Rights.cs"),
    "powershell": ("Accounts.psm1", "Engine.psm1", "Firewall.psm1", "Tasks.psm1", "WindowsSandbox.psm1"),
}
# Nothing is run from a file, so the execution policy does not matter.
START = """
$global:ErrorActionPreference, $global:ProgressPreference = 'Stop', 'SilentlyContinue'
$sources = ConvertFrom-Json -InputObject ([Console]::In.ReadLine().TrimStart([char]0xFEFF))
Add-Type -TypeDefinition ($sources.csharp -join [Environment]::NewLine)
foreach ($text in $sources.powershell) { New-Module -ScriptBlock ([scriptblock]::Create($text)) | Import-Module -Global }
Start-AgentEngine
"""


def _sources() -> dict[str, Any]:
    return {
        language: [
            (pkgutil.get_data(PACKAGE, f"_platform/windows/powershell/{name}") or b"").decode() for name in names
        ]
        for language, names in FILES.items()
    }


class _Engine:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, command: str, spec: dict[str, Any] | None = None) -> Any:
        """`spec` travels on a pipe, so it may hold a password."""
        with self._turn:
            messages: list[dict[str, Any]] = [{"command": command, "spec": spec or {}}]
            if not self._process or self._process.poll() is not None:
                self._process, messages = _start(), [_sources(), *messages]
            answer = _exchange(self._process, "".join(f"{json.dumps(message)}\n" for message in messages).encode())
        if "error" in answer:
            raise SandboxError(answer["error"])
        # PowerShell 5.1 writes the absence of output as an empty object.
        return answer["result"] or None


def _start() -> subprocess.Popen[bytes]:
    options = ["-NoProfile", "-NonInteractive", "-InputFormat", "None", "-OutputFormat", "Text"]
    argv = [POWERSHELL, *options, "-EncodedCommand", base64.b64encode(START.encode("utf-16-le")).decode()]
    # A console of its own keeps the caller's Ctrl-C from it.
    no_window = 0x8000000
    return subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=FOLDERS.system,
        creationflags=no_window,
    )


def _exchange(process: Any, request: bytes) -> dict[str, Any]:
    said = b""
    try:
        process.stdin.write(request)
        process.stdin.flush()
    except OSError:
        pass  # It has ended, and what it wrote says why.
    for line in process.stdout:
        if line.startswith(b"answer "):
            return dict(json.loads(base64.b64decode(line.split()[1])))
        said += line
    raise SandboxError(f"Windows PowerShell ended: {said.decode(errors='replace').strip()[-1500:]}")


ask = _Engine().ask


class EngineResource(Resource):
    def __init__(self, key: str, kind: str, spec: dict[str, Any]) -> None:
        self.key, self._kind, self._spec = key, kind, spec

    def spec(self) -> dict[str, Any]:
        return self._spec

    def observe(self) -> State | None:
        state: State | None = ask(f"Get-{self._kind}State", self.spec())
        return state

    def desired(self) -> State:
        return dict(ask(f"Get-{self._kind}Goal", self.spec()))

    def apply(self, before: State | None) -> None:
        ask(f"Set-{self._kind}", self.spec())

    def remove(self) -> None:
        ask(f"Remove-{self._kind}", self.spec())


class Feature(EngineResource):
    """It stays, since people may use Windows Sandbox for other things."""

    def __init__(self) -> None:
        super().__init__("the Windows Sandbox feature", "AgentFeature", {})

    def removed(self) -> State | None:
        return self.observe()
