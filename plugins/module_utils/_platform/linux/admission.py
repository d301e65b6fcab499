"""Admits an agent's service or gateway. systemd starts this, as root, for each connection to the launcher's socket."""

from __future__ import annotations

import os
import re
import select
import signal
import socket

from ..._broker.run import require_confined
from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.results import CheckResult
from ..._state.gateway_config import gateway_config_for
from ..._state.manifest import Manifest, runtime_folder
from ..._state.secrets import private_variables
from ..._state.service_record import SERVICE_VARIABLES, record_path, stamp, start_times
from ..._state.state_file import write_record
from ..._system.exits import print_error
from ..._system.posix import wire
from ..posix.privileged.accounts import find_user
from .network import gateway_control
from .privileged import confinement_check
from .privileged.mask_watcher import MaskWatcher
from .privileged.mounting import OpenMounts
from .privileged.sandbox import Sandbox
from .privileged.tiers.hooks import hooks_for
from .resources.units import own_drop_ins


def admit() -> int:
    sandbox = Sandbox(socket.socket(fileno=os.dup(0)))
    if not sandbox.greet():
        return 0  # systemd has logged why.
    unit = re.fullmatch(r"(agent-sandbox.*?[-@]([\w-]+(?:\.[0-9]+)?)\.service)", sandbox.unit)
    if unit and unit[1] == layout.service_unit(unit[2]):
        _admit_service(sandbox, unit[2])
    elif unit and unit[1] == layout.gateway_unit(unit[2]):
        _admit_gateway(sandbox, unit[2])
    else:
        sandbox.refuse("refusing to start: this unit is no agent's service or gateway.")
    return 0


def _admit_gateway(sandbox: Sandbox, instance: str) -> None:
    name = layout.agent_of(instance)
    try:
        account = find_user(layout.GATEWAY_ACCOUNT)
        is_own = CheckResult(
            "account.unprivileged",
            bool(account and sandbox.process.ids() == {account.pw_uid}),
            "it runs as the gateways' account",
        )
        require_confined(
            [
                is_own,
                *confinement_check.check_isolation(sandbox.process),
                confinement_check.check_filter(sandbox.is_filtered),
            ]
        )
        # In this order: a deploy that finds no lock knows that these orders will come from its new plan.
        stand_ins = gateway_control.open_stand_ins(instance)
        wire.send(sandbox.channel, gateway_config_for(name, Manifest.of_deployed(name).current), [stand_ins])
    except (SandboxError, OSError) as error:
        sandbox.refuse(f"refusing to start the gateway of {name}: {error}")


def _admit_service(sandbox: Sandbox, name: str) -> None:
    runtime_folder("admitted")
    try:
        plan = Manifest.of_deployed(name).startable_plan()
        if not plan["service"]:
            raise SandboxError("its policy has no service.")
        if drop_ins := own_drop_ins(layout.service_unit(name)):
            raise SandboxError(
                f"{drop_ins[0]} changes its unit in ways that were never proved. Remove it, or deploy again."
            )
        launch, started_with = plan["launch"], stamp(plan)
        tier = hooks_for(launch)
        require_confined(sandbox.check_for_admission(launch))
        require_confined([*confinement_check.check_profile(launch), *confinement_check.check_disk(launch)])
        with OpenMounts(launch["view"], launch["id"]) as view:
            view.attach(sandbox.pid, tier)
        variables = {**SERVICE_VARIABLES, **tier.environment(launch), **private_variables(plan)}
        write_record(record_path(name), {"stamp": started_with, "starts": start_times(name)})
        covers, exit_handle = MaskWatcher(sandbox.pid, launch["view"], launch["id"]), os.pidfd_open(sandbox.pid)
        sandbox.release(
            launch["command"],
            variables,
            launch["directory"],
            machine=tier.machine(launch),
            ends_with_us=bool(covers.guarded),
        )
    except (SandboxError, OSError) as error:
        write_record(record_path(name), {"refused": str(error)})
        sandbox.refuse(f"refusing to start {name}: {error}")
        return
    if covers.guarded:
        _keep_covered(name, sandbox, covers, exit_handle)


def _keep_covered(name: str, sandbox: Sandbox, covers: MaskWatcher, exit_handle: int) -> None:
    """Stay for as long as the service does. However this process ends, the service is killed with it."""
    # At shutdown the service needs its time to stop.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        while True:
            has_exited, _writable, changed = select.select([exit_handle], [], [covers], covers.timeout)
            if has_exited:
                return
            covers.check(mounts_changed=bool(changed))
    except (SandboxError, OSError) as error:
        if sandbox.is_alive():
            print_error(f"ending the service of {name}: {error}")
