"""The tier windows-sandbox on the host: a file that the caller's own desktop opens."""

from __future__ import annotations

import glob

from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.plan import Plan
from ...._system.windows.host import FOLDERS
from ..resources import new_builder
from . import powershell

STILL_OPEN = "A Windows Sandbox window is open, and may be this agent's. Close it, and try again."


def may_be_open(agent: str) -> bool:
    """Nothing says whose a window is, and closing a person's own would lose their work. So it is only reported."""
    has_file = glob.glob(f"{glob.escape(FOLDERS.programs)}\\{agent}.*.wsb")
    return bool(has_file and powershell.ask("Test-AgentSandboxWindow"))


def _fault(plan: Plan) -> str | None:
    if powershell.ask("Get-AgentFeatureStatus") != "Enabled":
        return "Windows Sandbox is not ready before the host has restarted, which is left to you. Restart it, and deploy again"
    builder = new_builder()
    return next(
        filter(None, (builder.build(spec).drift() for spec in plan["prepare"] if spec["kind"] == "sandbox_file")), None
    )


def checked_file(plan: Plan, how: str, words: list[str]) -> str:
    if how != "run" or words:
        raise SandboxError(
            f"{plan['name']} runs in Windows Sandbox, which takes only the policy's command. Use: agent-sandbox run {plan['name']}"
        )
    if fault := _fault(plan):
        raise SandboxError(f"{plan['name']} is not started: {fault}.")
    return str(plan["launch"]["sandbox_file"])


def inspect(evidence: Evidence) -> None:
    """It needs a desktop to start, so nothing is attempted."""
    fault = _fault(evidence.plan)
    evidence.add("process.launch", not fault, "inspected", fault or "the feature is enabled")
    for control, claim in evidence.plan["launch"]["claims"].items():
        evidence.add(control, True, "inspected", f"its .wsb file {claim}")
    if evidence.plan["policy"].get("command"):
        evidence.excuse("process.command", "Windows Sandbox needs a desktop, so it is checked only at a run")
    evidence.probed = not fault
