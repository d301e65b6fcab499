"""Starts the probe on Linux: as the service, as a made-up person, and around and inside a virtual machine."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Generator, Iterator
from functools import partial

from ...._broker.instances import ensure_instance
from ...._core.proof.approvals import approval_checks
from ...._core.proof.canary_site import Site
from ...._core.proof.check import CANARY_SECRET, Action, Check, Refusal, Round
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.launch import LinuxLaunch
from ...._model.linux.vm_layout import guest_mounts
from ...._model.plan import Plan, linux_launch, user_policy
from ...._model.tiers import tier_of
from ...._system.commands import run
from ...._system.linux.processes import Process, start_time
from ...posix.privileged.person import Person
from ...posix.proof.canary_home import CanaryHome
from ...posix.proof.probe_process import attempt_unconfined, nobody, run_probe
from ...posix.proof.signing_checks import signing_checks
from ..network import gateway_control, gateway_profile
from ..privileged import confinement_check, systemd
from ..privileged.fuse_shares import FuseShares
from ..privileged.instances import LinuxInstanceMaker
from ..privileged.mounting import OpenMounts
from ..privileged.shared_mounts import with_shared_mounts
from ..privileged.tiers.hooks import hooks_for, probe_mounts, probe_program
from ..resources import selinux
from .canaries import LinuxCanaries
from .checks import all_checks, around_machine, inside_machine, person_checks
from .forwarding import check_forwarded_port
from .resolver_access import check_resolver_access
from .sandboxes import ProbeSandboxes


class LinuxProber:
    def __init__(self, plans: list[Plan], site: Site, cleanup: contextlib.ExitStack) -> None:
        self._site = site
        self._plans_with_people = [plan for plan in plans if plan.get("people")]
        self._canaries = LinuxCanaries(cleanup, with_home=bool(self._plans_with_people))
        # In one call, so that systemd starts them side by side. What fails here fails the probe, with its cause.
        units = [layout.slice_unit(plan["name"]) for plan in plans]
        units += [layout.gateway_unit(plan["name"], "socket") for plan in plans]
        run("systemctl", "start", "--", *units, check=False)
        self._sandboxes = cleanup.enter_context(contextlib.closing(ProbeSandboxes(plans)))

    def made_up_person(self, name: str) -> Person:
        return Person(name, nobody(), nobody(), [], "/")

    def attempt_outside(self, actions: list[Action]) -> list[Refusal]:
        return attempt_unconfined(self._site, nobody(), actions)

    def early_outside_actions(self) -> list[Action]:
        """These rename .git, which must not happen while a run has the checkout."""
        if not (home := self._canaries.home):
            return []
        checks = [check for plan in self._plans_with_people for check in home.checks(plan, layout.INSIDE_HOME)]
        return [check.outside for check in checks if check.outside]

    def _approval_checks(self, plan: Plan, instance: str) -> Iterator[Check]:
        socket = layout.gateway_socket(instance)
        return approval_checks(plan, instance, self._site, lambda *request: ("request", *request), socket)

    def rounds(self, evidence: Evidence) -> Generator[Round, None, None]:
        plan, launch = evidence.plan, linux_launch(evidence.plan)
        for inspect in (confinement_check.check_profile, confinement_check.check_disk, confinement_check.check_limits):
            evidence.add_results(inspect(launch))
        evidence.add_results(check_resolver_access(plan))
        common = list(all_checks(plan, self._canaries, self._site))
        checks = [*common, *self._approval_checks(plan, plan["name"])]
        if machine := launch.get("machine"):
            around = launch.copy()
            around["machine"] = None
            yield Round(list(around_machine(launch, checks)), partial(self._attempt, evidence, around))
            inside = launch.copy()
            mounts = machine["view"] + guest_mounts(self._canaries.mounts())
            inside["machine"] = {**machine, "is_probe": True, "view": mounts}
            began = time.monotonic()
            yield Round(list(inside_machine(machine, checks)), partial(self._attempt, evidence, inside))
            evidence.boot_seconds = time.monotonic() - began
        else:
            yield Round(checks, partial(self._attempt, evidence, launch))
        if self._canaries.home and plan.get("people"):
            yield from self._as_person(evidence, self._canaries.home, common, through_fuse=False)
            if user_policy(plan).get("fuse"):
                yield from self._as_person(evidence, self._canaries.home, [], through_fuse=True)

    def _as_person(
        self, evidence: Evidence, home: CanaryHome, checks: list[Check], through_fuse: bool
    ) -> Iterator[Round]:
        """Prepare a run as the helper does, except for the host's lock, which the caller holds."""
        plan, worker = evidence.plan, home.start_worker(evidence, layout.INSIDE_GIT)
        try:
            person, maker = home.person, LinuxInstanceMaker(plan, worker.policy, worker.locations)
            instance = ensure_instance(plan["name"], person.name, person.uid, maker, is_locked=True)
            launch = maker.launch_for(instance, person.home)
            ready = worker.wait_until_ready()
            launch["view"] = with_shared_mounts(launch["view"], person, worker.locations, ready)
            run("systemctl", "start", "--", layout.gateway_unit(launch["instance"], "socket"), check=False)
            checks = [*checks, *home.checks(plan, layout.INSIDE_HOME), *person_checks(plan, launch)]
            checks += home.instruction_checks(plan, launch["environment"]["HOME"])
            checks += signing_checks(plan, ready, home.home)
            checks += home.held_file_checks(plan)
            checks += self._approval_checks(plan, launch["instance"])
            fuse = FuseShares(person, launch["id"], takes_all=through_fuse) if worker.policy.get("fuse") else None
            attempt = partial(self._attempt, evidence, launch, fuse=fuse)
            yield Round(checks, attempt, home.git_tampering(plan), is_personal=True)
            home.inspect_held_files(evidence, is_running=True)
        finally:
            worker.finish(killed=False)
            worker.reap()
        home.inspect(evidence, launch["id"])
        home.inspect_held_files(evidence, is_running=False)
        is_shared = os.path.samefile(*map(layout.network_namespace, (plan["name"], launch["instance"])))
        text = "a person's run " + ("shares the service's" if is_shared else "has its own") + " loopback network"
        evidence.add("people.apart", not is_shared, "inspected", text)
        check_forwarded_port(evidence, owner=person.uid, other=launch["id"])

    def _attempt(
        self, evidence: Evidence, launch: LinuxLaunch, actions: list[Action], fuse: FuseShares | None = None
    ) -> list[Refusal]:
        """Unlike an agent, the probe is started in a faulty sandbox too, to show what the fault allows."""
        tier, home = hooks_for(launch), self._canaries.home
        specs = launch["view"] + probe_mounts(launch) + self._canaries.mounts()
        with contextlib.ExitStack() as stack:
            if fuse:
                stack.callback(fuse.close)
            mounts = stack.enter_context(OpenMounts(specs, launch["id"], home.person if home else None, fuse))
            try:
                # First, so that the gateway starts while the sandbox does.
                instance, settings = confinement_check.instance_of(launch), self._site.gateway_settings(evidence.plan)
                await_gateway = stack.enter_context(gateway_control.showing_canaries(instance, settings))
            except OSError as error:
                text = f"the gateway's socket cannot be reached: {error.strerror}"
                evidence.add("network.gateway", False, "attempted", text)
                await_gateway = None
            sandbox = self._sandboxes.take(evidence.plan, launch)
            stack.callback(sandbox.end)
            evidence.add_results(sandbox.check_confinement(launch) + selinux.evidence(sandbox.process))
            if confinement_check.has_own_root(sandbox.process, tier_of(launch)):
                mounts.attach(sandbox.pid, tier)
            try:
                if await_gateway:
                    await_gateway()
                    _inspect_gateway(evidence, instance)
                    evidence.add_results(gateway_control.check_resolver(instance, evidence.plan))
            except SandboxError as error:
                evidence.add("network.gateway", False, "attempted", str(error))
                raise

            def start(stdin: int, output: int) -> None:
                # With none of the policy's variables, which could make Python load a library that the agent wrote.
                command = [*probe_program(launch), "_acts"]
                sandbox.release(command, CANARY_SECRET, "/", [stdin, output, output], machine=tier.machine(launch))

            return run_probe(start, actions, self._site)


def _inspect_gateway(evidence: Evidence, instance: str) -> None:
    """The gateway cannot end meanwhile, since it is showing the canaries."""
    if gateway_profile.is_deployed():
        # After a restart, the unit's main process may only be waiting for an older gateway to end.
        pid = min(systemd.processes_of(layout.gateway_unit(instance)), key=start_time, default=0)
        evidence.add_results([gateway_profile.check_label(Process(pid))])
