"""Admits an agent's service or gateway. This runs as root, in a child that the launcher forks for the connection."""

from __future__ import annotations

import fcntl
import os
import re
import select
import signal
import socket

from ..._broker.run import require_confined
from ..._model import layout
from ..._model.audit import RunDetails
from ..._model.errors import SandboxError
from ..._model.launch import SERVICE_VARIABLES
from ..._model.plan import Plan, linux_launch
from ..._model.results import CheckResult
from ..._state import audit
from ..._state.gateway_config import gateway_config_for
from ..._state.manifest import Manifest, runtime_folder
from ..._state.secrets import private_variables
from ..._state.service_record import config_hash_of, record_path, start_times
from ..._state.state_file import read_record, write_record
from ..._state.stores import Stores
from ..._system.exits import exit_status, print_error
from ..._system.posix import wire
from ..posix.privileged.accounts import find_user
from .network import gateway_profile
from .privileged.confinement_check import check_disk, check_filter, check_isolation, check_profile
from .privileged.mask_watcher import MaskWatcher
from .privileged.mounting import OpenMounts
from .privileged.sandbox import Sandbox
from .privileged.tiers.hooks import hooks_for
from .resources.units import own_drop_ins


def admit(channel: socket.socket) -> None:
    if not (sandbox := Sandbox.await_report(channel)):
        return  # systemd has logged why.
    unit = re.fullmatch(r"(agent-sandbox.*?[-@]([\w-]+(?:\.[0-9]+|\.install)?)\.service)", sandbox.unit)
    if unit and unit[1] == layout.service_unit(unit[2]):
        _admit_service(sandbox, unit[2])
    elif unit and unit[1] == layout.gateway_unit(unit[2]):
        _admit_gateway(sandbox, unit[2])
    else:
        sandbox.refuse("refusing to start: this unit is not an agent's service or gateway.")


def _admit_gateway(sandbox: Sandbox, instance: str) -> None:
    name = layout.agent_of(instance)
    try:
        account = find_user(layout.GATEWAY_ACCOUNT)
        is_own = bool(account and sandbox.process.ids() == {account.pw_uid})
        claim, problem = "it runs as the gateways' account", "it does not run as the gateways' account"
        as_own = CheckResult("account.unprivileged", is_own, claim, problem)
        profile = [gateway_profile.check_label(sandbox.process)] if gateway_profile.is_deployed() else []
        require_confined([as_own, *profile, *check_isolation(sandbox.process), check_filter(sandbox.is_filtered)])
        # The lock goes to the gateway with the descriptor. It is taken before the plan is read, so a deploy that finds
        # no lock knows that the next gateway will get its new plan.
        fake_ips = os.open(layout.fake_ips_file(instance), os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(fake_ips, fcntl.LOCK_EX)
        refusals = os.open(layout.refusals_file(instance), os.O_RDWR | os.O_CREAT, 0o600)
        if instance == layout.install_instance(name):
            # It gets nothing of the agent's plan or stores. Outside an install there is no file, so it refuses all.
            settings = read_record(layout.install_gateway_file(instance)).get("settings", {})
            start = {"agent": name, "settings": settings, "stamp": "", "personal": {}}
            wire.send(sandbox.channel, start, [fake_ips, refusals])
            return
        config, stores = gateway_config_for(name, Manifest.of_deployed(name).current), Stores.of_instance(instance)
        descriptors = [fake_ips, refusals, *stores.open_records().values()]
        wire.send(sandbox.channel, {**config, "personal": stores.personal_settings()}, descriptors)
    except (SandboxError, OSError) as error:
        sandbox.refuse(f"refusing to start the gateway of {name}: {error}")


def _admit_service(sandbox: Sandbox, name: str) -> None:
    """Stay for as long as the service does, to watch its hidden paths and to record its end."""
    runtime_folder("admitted")
    details = RunDetails()
    try:
        plan = Manifest.of_deployed(name).startable_plan()
        with audit.recording(plan, "service", [], None, details):
            masks = _start_service(sandbox, plan)
            # At shutdown the service needs its time to stop.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            details["status"] = _attend_service(name, sandbox, masks)
    except (SandboxError, OSError) as error:
        write_record(record_path(name), {"refused": str(error)})
        sandbox.refuse(f"refusing to start {name}: {error}")
    audit.seal(audit.chain_of(name, None))


def _start_service(sandbox: Sandbox, plan: Plan) -> MaskWatcher:
    """A service with hidden paths is killed when this process ends, however that happens."""
    name = plan["name"]
    if not plan["service"]:
        raise SandboxError("its policy has no service.")
    if drop_ins := own_drop_ins(layout.service_unit(name)):
        remedy = "Remove it, or deploy again."
        raise SandboxError(f"{drop_ins[0]} changes its unit in ways that were never proved. {remedy}")
    launch, started_with = linux_launch(plan), config_hash_of(plan)
    tier = hooks_for(launch)
    require_confined([*sandbox.check_for_admission(launch), *check_profile(launch), *check_disk(launch)])
    with OpenMounts(launch["view"], launch["id"]) as mounts:
        mounts.attach(sandbox.pid, tier)
    variables = {**SERVICE_VARIABLES, **tier.environment(launch), **private_variables(plan)}
    write_record(record_path(name), {"stamp": started_with, "starts": start_times(name)})
    masks = MaskWatcher(sandbox.pid, launch["view"], launch["id"])
    machine, has_masks = tier.machine(launch), bool(masks.guarded)
    sandbox.release(launch["command"], variables, launch["directory"], machine=machine, ends_with_us=has_masks)
    return masks


def _attend_service(name: str, sandbox: Sandbox, masks: MaskWatcher) -> int | None:
    """Return the service's exit status, or None if it was killed."""
    try:
        while True:
            watched, timeout = (masks.tables, masks.timeout) if masks.guarded else ([], None)
            has_exited, _writable, changed = select.select([sandbox.pidfd], [], watched, timeout)
            if has_exited:
                break
            masks.check(mounts_changed=bool(changed))
    except (SandboxError, OSError) as error:
        if sandbox.is_alive():
            print_error(f"ending the service of {name}: {error}")
            sandbox.kill()
    sandbox.channel.setblocking(False)
    return exit_status(wire.next_status(sandbox.channel))
