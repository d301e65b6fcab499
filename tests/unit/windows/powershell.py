"""Runs PowerShell 7 on this machine, with the fakes of Windows' cmdlets. Those write only to a temporary folder."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings

from tests.lab.conda import find_program

ROOT = Path(__file__).resolve().parents[3]
UTILS = ROOT / "plugins/module_utils/_platform/windows/powershell"


def powershell(script, data):
    """Run `script` with `data` in $given, and return its output as a list."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "given").write_text(json.dumps(data))
        Path(folder, "script.ps1").write_text(
            "$ErrorActionPreference = 'Stop'; $given = Get-Content -Raw given | ConvertFrom-Json -AsHashtable\n"
            f"ConvertTo-Json -Depth 9 -EscapeHandling EscapeNonAscii @(& {{ {script} }})"
        )
        variables = {
            "PSModulePath": str(ROOT / "tests/lab/windows/fakes/Modules"),
            "FAKE_WINDOWS_STATE": folder,
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
        }
        argv = [find_program("powershell", "pwsh"), "-NoProfile", "-NonInteractive", "-File", "script.ps1"]
        done = subprocess.run(
            argv, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True, timeout=300, check=False
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def examples(strategy, count):
    """Draw all examples first, so that one start of PowerShell serves them all."""
    drawn = []

    @settings(max_examples=count)
    @given(strategy)
    def draw(value):
        drawn.append(value)

    draw()
    return drawn
