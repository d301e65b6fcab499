"""Starts and tracks the sandboxes of services, people's runs and probes. Their jobs end with the helper."""

from __future__ import annotations

import itertools
import threading
import time
from contextlib import ExitStack, closing
from typing import NamedTuple

from ...._engine.program import installed_digest
from ...._model.layout import agent_of
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...._model.stores import PersonalSettings
from ...._model.windows import layout, sddl
from ...._model.windows.calls import RunInfo, RunRecord, Snapshot, WindowsInstance
from ...._model.windows.launch import windows_launch
from ...._state.manifest import Manifest
from ...._system.windows import security
from ...._system.windows.processes import Job
from ...._system.windows.tokens import Token
from .accounts import KEPT_PRIVILEGE, sign_in
from .callers import Caller
from .child_process import Child
from .gateways import Gateway

BUILT_IN_GROUPS = "S-1-5-32-"
END_SECONDS = 120


class Sandbox(NamedTuple):
    """All that confines a run, before it has a process."""

    plan: Plan
    instance: WindowsInstance
    purpose: str
    gateway: Gateway
    token: Token
    job: Job
    checks: list[CheckResult]


def _check_token(token: Token, agent: str) -> list[CheckResult]:
    groups, own_group = token.groups(enabled_only=False), layout.group(agent)
    built_in = [security.name_of(sid) for sid in groups if sid.startswith(BUILT_IN_GROUPS) and sid != sddl.USERS]
    privileges = sorted(set(token.privileges()) - {KEPT_PRIVILEGE})
    return [
        CheckResult(
            "account.unprivileged",
            not built_in,
            "its token has no built-in group but Users",
            f"its token has the built-in group {' and '.join(built_in)}",
        ),
        # Every denial names this group.
        CheckResult(
            "account.unprivileged",
            security.local_sid_of(own_group) in groups,
            f"its token has the group {own_group}",
            f"its token lacks the group {own_group}",
        ),
        CheckResult(
            "process.privileges",
            not privileges,
            f"its token has no privilege but {KEPT_PRIVILEGE}",
            f"its token has the privilege {' and '.join(privileges)}",
        ),
    ]


def _check_job(job: Job, limits: dict[str, int]) -> list[CheckResult]:
    found = job.limits()
    results = []
    for name, value in limits.items():
        claim, problem = f"its job object's limit is {value}", f"its job object has no limit of {value} or less"
        results.append(CheckResult(f"limits.{name}", 0 < found.get(name, 0) <= value, claim, problem))
    return results


class Launcher:
    def __init__(self) -> None:
        self._program = installed_digest()
        self._runs: dict[str, tuple[RunInfo, Child]] = {}  # By unit.
        self._gateways: dict[str, Gateway] = {}  # By instance.
        self._jobs: dict[str, Job] = {}  # By agent.
        self._lock, self._serials = threading.Lock(), itertools.count(1)

    def new_sandbox(self, plan: Plan, instance: WindowsInstance, purpose: str, cleanup: ExitStack) -> Sandbox:
        limits, gateway = windows_launch(plan)["limits"], self._gateway(instance)
        cleanup.enter_context(gateway.in_use())
        token = cleanup.enter_context(sign_in(instance.account))
        token.load_profile(instance.account)
        if purpose == "probe":
            # In the agent's own job, the probe could push a running agent over its limits.
            job = cleanup.enter_context(closing(Job()))
            job.set_limits(limits)
        else:
            job = self._job(plan["name"])
        checks = _check_token(token, plan["name"]) + _check_job(job, limits)
        return Sandbox(plan, instance, purpose, gateway, token, job, checks)

    def start_stub(self, sandbox: Sandbox, record: RunRecord, caller: Caller, cleanup: ExitStack) -> Child:
        """Start the stub, which waits for its config. From here on, a deploy or a stop finds the run."""
        plan, instance = sandbox.plan, sandbox.instance
        argv = ["_contain", plan["name"], instance.account] if windows_launch(plan)["contained"] else ["_stub"]
        stub = Child(sandbox.token, argv, caller.output, caller.errors, [sandbox.job])
        run = RunInfo(
            unit=f"{instance.name}.{sandbox.purpose}.{next(self._serials)}",
            agent=plan["name"],
            purpose=sandbox.purpose,
            generation=plan["generation"],
            seat=instance.name,
            record=record,
            facts=sandbox.checks,
        )
        self._runs[run["unit"]] = run, stub
        cleanup.callback(self._runs.pop, run["unit"])
        cleanup.callback(stub.end)
        return stub

    def _gateway(self, instance: WindowsInstance) -> Gateway:
        with self._lock:
            # An agent that is removed and deployed again has the same name and another number.
            if instance.name not in self._gateways or self._gateways[instance.name].number != instance.number:
                self._gateways[instance.name] = Gateway(instance.name, instance.number)
            return self._gateways[instance.name]

    def _job(self, agent: str) -> Job:
        """Return the agent's job with the limits in force. A run's own plan may be outdated, and would loosen them."""
        with self._lock:
            if agent not in self._jobs:
                self._jobs[agent] = Job()
            if plan := Manifest(agent).current:
                self._jobs[agent].set_limits(windows_launch(plan)["limits"])
            return self._jobs[agent]

    def apply_current_plan(self, agent: str) -> None:
        if agent in self._jobs:
            self._job(agent)
        for instance, gateway in list(self._gateways.items()):
            if agent_of(instance) == agent:
                gateway.apply_current_plan()

    def update_gateway(self, instance: str, personal: PersonalSettings) -> None:
        if gateway := self._gateways.get(instance):
            gateway.update(personal)

    def end_runs(self, units: list[str]) -> None:
        stubs = {unit: stub for unit, (_run, stub) in list(self._runs.items()) if unit in units}
        for stub in stubs.values():
            stub.kill()
        deadline = time.monotonic() + END_SECONDS
        while any(unit in self._runs for unit in stubs) and time.monotonic() < deadline:
            time.sleep(0.02)

    def snapshot(self) -> Snapshot:
        hashes = {instance: gateway.config_hash for instance, gateway in list(self._gateways.items())}
        return {
            "program": self._program,
            "runs": [run for run, _stub in list(self._runs.values())],
            "gateways": {instance: config_hash for instance, config_hash in hashes.items() if config_hash},
        }
