"""Starts the probe's sandboxes. While one agent is proved, systemd builds those of the next few."""

from __future__ import annotations

import contextlib
import os

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._model.plan import Plan, linux_launch
from ...._model.tiers import tier_of
from ..privileged.sandbox import Sandbox
from ..privileged.sandbox_start import SandboxStart
from ..privileged.tiers.hooks import hooks_for

MOST_AHEAD = min(os.cpu_count() or 1, 8)


class ProbeSandboxes:
    def __init__(self, plans: list[Plan]) -> None:
        # A container's engine gives up on a sandbox that waits for long, and a machine is proved with other settings.
        self._to_start = [plan for plan in plans if tier_of(linux_launch(plan)).kind == "host"]
        self._ahead: dict[str, SandboxStart] = {}

    def take(self, plan: Plan, launch: LinuxLaunch) -> Sandbox:
        """Only the sandbox that the plan itself describes is built ahead, and not a person's."""
        ahead = self._ahead.pop(plan["name"], None) if launch == plan["launch"] else None
        start = ahead or _start(plan, launch)
        self._to_start = [other for other in self._to_start if other["name"] != plan["name"]]
        self._start_next()
        if not ahead:
            return start.wait()
        try:
            return ahead.wait()
        except (SandboxError, OSError):
            # It has waited under the account of an agent that may be running, and may have run `pkill python`.
            return _start(plan, launch).wait()

    def _start_next(self) -> None:
        while self._to_start and len(self._ahead) < MOST_AHEAD:
            plan = self._to_start.pop(0)
            # If this fails, that agent's own proof tries again and names the cause.
            with contextlib.suppress(SandboxError, OSError):
                self._ahead[plan["name"]] = _start(plan, _with_gateway(linux_launch(plan)))

    def close(self) -> None:
        """End the sandboxes of proofs that failed before they needed one."""
        for start in self._ahead.values():
            with contextlib.suppress(SandboxError, OSError):
                start.wait().refuse(None)


def _start(plan: Plan, launch: LinuxLaunch) -> SandboxStart:
    # Beside the agent's slice: inside it, the probe could push a running agent over its limits.
    return SandboxStart(plan["generation"], launch, "probe", layout.PARENT_SLICE, hooks_for(launch))


def _with_gateway(launch: LinuxLaunch) -> LinuxLaunch:
    return {**launch, "needs": [*launch["needs"], ("Wants", layout.gateway_unit(launch["agent"]))]}
