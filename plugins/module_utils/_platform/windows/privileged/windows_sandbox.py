"""Checks an agent of the tier windows-sandbox before the caller's own desktop opens its .wsb file."""

from __future__ import annotations

from ...._model.errors import SandboxError
from ...._model.plan import Plan
from ...._model.windows.calls import RunCall
from . import powershell
from .instances import first_drift


def readiness_error(plan: Plan) -> str | None:
    if powershell.ask("Get-AgentFeatureStatus") != "Enabled":
        return "Windows Sandbox is not ready before the host has restarted. Restart it yourself, and deploy again"
    return first_drift(spec for spec in plan["prepare"] if spec["kind"] == "sandbox_file")


def require_startable(plan: Plan, call: RunCall) -> None:
    name = plan["name"]
    if call["verb"] != "run" or call["argv"]:
        refusal = f"{name} runs in Windows Sandbox, which takes only the policy's command."
        raise SandboxError(f"{refusal} Use: agent-sandbox run {name}", "usage")
    if error := readiness_error(plan):
        raise SandboxError(f"refusing to start {name}: {error}.")
