"""Calls the PowerShell engine, which manages accounts, firewall rules and tasks. One process serves all threads."""

from __future__ import annotations

import base64
import contextlib
import json
import pkgutil
import subprocess
import threading
from collections.abc import Mapping
from typing import Any

from ...._engine.reconcile import Resource, State
from ...._model.archives import PACKAGE
from ...._model.errors import SandboxError
from ...._system.windows.api import CREATE_NO_WINDOW
from ...._system.windows.host import FOLDERS

# The argument of one of the engine's functions. Each .psm1 file says what its own take.
Spec = Mapping[str, object]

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
foreach ($text in $sources.powershell) {
    New-Module -ScriptBlock ([scriptblock]::Create($text)) | Import-Module -Global
}
Start-AgentEngine
"""


def source_of(name: str) -> str:
    return (pkgutil.get_data(PACKAGE, f"_platform/windows/powershell/{name}") or b"").decode()


class _Engine:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, command: str, spec: Spec | None = None) -> Any:
        """Return the result of one of the engine's functions. `spec` travels on a pipe, so it may hold a password."""
        with self._lock:
            messages: list[Spec] = [{"command": command, "spec": spec or {}}]
            if not self._process or self._process.poll() is not None:
                self._process = _start()
                messages.insert(0, {language: list(map(source_of, names)) for language, names in FILES.items()})
            answer = _exchange(self._process, "".join(f"{json.dumps(message)}\n" for message in messages).encode())
        if "error" in answer:
            raise SandboxError(answer["error"])
        # PowerShell 5.1 writes the absence of output as an empty object.
        return answer["result"] or None


def _start() -> subprocess.Popen[bytes]:
    options = ["-NoProfile", "-NonInteractive", "-InputFormat", "None", "-OutputFormat", "Text"]
    argv = [POWERSHELL, *options, "-EncodedCommand", base64.b64encode(START.encode("utf-16-le")).decode()]
    # With a console of its own, it does not get the caller's Ctrl-C.
    return subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=FOLDERS.system,
        creationflags=CREATE_NO_WINDOW,
    )


def _exchange(process: subprocess.Popen[bytes], request: bytes) -> Any:
    if not process.stdin or not process.stdout:
        raise AssertionError("PowerShell was started without pipes.")
    output = b""
    # If it has ended, its output says why.
    with contextlib.suppress(OSError):
        process.stdin.write(request)
        process.stdin.flush()
    for line in process.stdout:
        if line.startswith(b"answer "):
            return json.loads(base64.b64decode(line.split()[1]))
        output += line
    raise SandboxError(f"Windows PowerShell ended: {output.decode(errors='replace').strip()[-1500:]}")


ask = _Engine().ask


class EngineResource(Resource):
    """A resource that the engine's four functions for `kind` manage. Engine.psm1 describes them."""

    def __init__(self, key: str, kind: str, spec: Spec) -> None:
        self.key, self._kind, self._spec = key, kind, spec

    def spec(self) -> Spec:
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
