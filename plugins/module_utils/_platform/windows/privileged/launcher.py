"""The one launcher, for the service, people's runs and the probe. It lives in the helper, which holds every job."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.paths import is_within
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...._model.windows import layout as names
from ...._state.manifest import Manifest
from ...._system.windows import messages, security
from ...._system.windows.processes import Job
from ...._system.windows.tokens import Token
from ..resources import new_builder
from .accounts import KEPT_PRIVILEGE, sign_in
from .child_process import Child, Sink
from .firewall import firewall_error
from .gateways import Gateway
from .people import WindowsInstance

# What the fence consists of. Code is only looked at by a proof, since that takes time.
GUARDED_KINDS = ("local_user", "firewall", "access", "agent_directory")
BUILT_IN, USERS = "S-1-5-32-", "S-1-5-32-545"


class Run(NamedTuple):
    unit: str
    agent: str
    purpose: str
    instance: WindowsInstance
    generation: str
    # As a census shows it.
    record: dict[str, Any]
    facts: list[CheckResult]
    child: Child


def token_facts(token: Token, agent: str) -> list[CheckResult]:
    groups = token.groups(enabled_only=False)
    strong = [security.name_of(sid) for sid in groups if sid.startswith(BUILT_IN) and sid != USERS]
    return [
        CheckResult(
            "account.unprivileged",
            not strong,
            f"its token has no built-in group but Users{''.join(f', yet it has {name}' for name in strong)}",
        ),
        # Every denial names this group.
        CheckResult(
            "account.unprivileged",
            security.sid_of(names.group(agent)) in groups,
            f"its token has the group {names.group(agent)}",
        ),
        CheckResult(
            "process.privileges",
            set(token.privileges()) <= {KEPT_PRIVILEGE},
            f"its token has no privilege but {KEPT_PRIVILEGE}",
        ),
    ]


def limit_facts(job: Job, limits: dict[str, int]) -> list[CheckResult]:
    found = job.limits()
    return [
        CheckResult(f"limits.{name}", 0 < found.get(name, 0) <= value, f"its job object's limit is {value}")
        for name, value in limits.items()
    ]


def fence_fault(plan: Plan, instance: WindowsInstance) -> str | None:
    if not plan["launch"]["firewall_waived"] and (fault := firewall_error()):
        return f"its egress is not enforced, because {fault}"
    builder = new_builder()
    specs = [spec for spec in plan["prepare"] + instance.resources if spec["kind"] in GUARDED_KINDS]
    # Of the instances, only its own matters.
    specs = [spec for spec in specs if spec["kind"] != "agent_directory" or is_within(spec["path"], instance.folder)]
    specs = [spec for spec in specs if spec.get("account", spec.get("name", instance.account)) == instance.account]
    return next(filter(None, (builder.build(spec).drift() for spec in specs)), None)


class Launcher:
    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.gateways: dict[str, Gateway] = {}
        self._jobs: dict[str, Job] = {}
        self._turn, self._serials = threading.Lock(), itertools.count(1)

    @contextlib.contextmanager
    def launch(
        self,
        plan: Plan,
        instance: WindowsInstance,
        purpose: str,
        orders: dict[str, Any],
        record: dict[str, Any],
        output: Sink,
        errors: Sink,
    ) -> Iterator[Run]:
        """Unlike an agent, the probe is let into a faulty fence, to show what the fault allows."""
        name, launch, is_probe = plan["name"], plan["launch"], purpose == "probe"
        if not is_probe and (fault := fence_fault(plan, instance)):
            raise SandboxError(f"{name} is not started: {fault}. Mend that, and deploy again.")
        with contextlib.ExitStack() as stack:
            gateway = self._gateway(instance)
            stack.enter_context(gateway.in_use())
            if is_probe:
                gateway.tell({"canary": orders.pop("canary")})
                stack.callback(gateway.tell, {"canary": {}})
            token = stack.enter_context(sign_in(instance.account))
            token.load_profile(instance.account)
            if is_probe:
                # Beside the agent's job: inside it, the probe could push a running agent over its limits.
                job = stack.enter_context(contextlib.closing(Job()))
                job.set_limits(launch["limits"])
            else:
                job = self._job(name)
            facts = token_facts(token, name) + limit_facts(job, launch["limits"])
            if not is_probe and (broken := [str(fact) for fact in facts if not fact.holds]):
                raise SandboxError(f"{name} is not started: {'; '.join(broken)}. Deploy again.")
            child = Child(
                token, ["_contain", name, instance.account] if launch["contained"] else ["_stub"], output, errors, [job]
            )
            run = Run(
                f"{instance.name}.{purpose}.{next(self._serials)}",
                name,
                purpose,
                instance,
                plan["generation"],
                record,
                facts,
                child,
            )
            self.runs[run.unit] = run
            stack.callback(self.runs.pop, run.unit)
            try:
                # A stop or a deploy either finds the run, or is found here.
                if not is_probe and Manifest(name).startable_plan() != plan:
                    raise SandboxError(f"{name} was deployed again just now. Start it again.")
                child.tell(messages.encode(messages.ORDERS, orders))
            except (SandboxError, OSError):
                child.kill()
                child.wait()
                raise
            yield run

    def _gateway(self, instance: WindowsInstance) -> Gateway:
        # An agent that is removed and deployed again has the same name and another number.
        with self._turn:
            if instance.name not in self.gateways or self.gateways[instance.name].number != instance.number:
                self.gateways[instance.name] = Gateway(instance.name, instance.number)
            return self.gateways[instance.name]

    def _job(self, agent: str) -> Job:
        """With the limits in force. A start's own plan may be outdated by now, and must not loosen those of what runs."""
        with self._turn:
            job = self._jobs.get(agent) or self._jobs.setdefault(agent, Job())
            if plan := Manifest(agent).current:
                job.set_limits(plan["launch"]["limits"])
            return job

    def bring_into_line(self, agent: str) -> None:
        if agent in self._jobs:
            self._job(agent)
        for instance, gateway in list(self.gateways.items()):
            if layout.agent_of(instance) == agent:
                gateway.bring_into_line()
