"""Admits an agent's service or gateway. systemd starts this, as root, for each connection to the launcher's socket."""

from __future__ import annotations

import os
import re
import signal
import socket

from ..._engine.accounts import find_user
from ..._engine.errors import SandboxError
from ..._engine.systemd import own_drop_ins
from .. import layout
from ..ledger import write_record
from ..manifest import Manifest, runtime_folder
from ..mechanism import Fact
from ..network import control
from ..network.orders import orders_for
from ..secrets import private_variables
from ..stamps import SERVICE_VARIABLES, record_path, stamp, start_times
from ..tiers.interface import environment
from . import guard, wire
from .cover_keeper import CoverKeeper
from .sandbox import Sandbox, require
from .view import View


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
        is_own = Fact("account.unprivileged", bool(account and sandbox.process.ids() == {account.pw_uid}), "it runs as the gateways' account")
        require([is_own, *guard.confinement_facts(sandbox.process, {}), guard.filter_fact(sandbox.is_filtered)])
        # In this order: a deploy that finds no lock knows that these orders will come from its new plan.
        stand_ins = control.open_stand_ins(instance)
        wire.send(sandbox.channel, orders_for(name, Manifest.of_deployed(name).current), [stand_ins])
    except (SandboxError, OSError) as error:
        sandbox.refuse(f"refusing to start the gateway of {name}: {error}")


def _admit_service(sandbox: Sandbox, name: str) -> None:
    runtime_folder("admitted")
    try:
        plan = Manifest.of_deployed(name).startable_plan()
        if not plan["service"]:
            raise SandboxError("its policy has no service.")
        if drop_ins := own_drop_ins(layout.service_unit(name)):
            raise SandboxError(f"{drop_ins[0]} changes its unit in ways that were never proved. Remove it, or deploy again.")
        launch, started_with = plan["launch"], stamp(plan)
        sandbox.require_fence(launch)
        require([*guard.profile_facts(launch), *guard.disk_facts(launch)])
        with View(launch["view"], launch["id"]) as view:
            view.attach(sandbox.pid)
        variables = {**SERVICE_VARIABLES, **environment(launch), **private_variables(plan)}
        write_record(record_path(name), {"stamp": started_with, "starts": start_times(name)})
        covers, exit_handle = CoverKeeper(sandbox.pid, launch["view"], launch["id"]), os.pidfd_open(sandbox.pid)
        sandbox.release(launch["command"], variables, launch["directory"], machine=launch.get("machine"), ends_with_us=bool(covers.guarded))
    except (SandboxError, OSError) as error:
        write_record(record_path(name), {"refused": str(error)})
        sandbox.refuse(f"refusing to start {name}: {error}")
        return
    if covers.guarded:
        _keep_covered(name, sandbox, covers, exit_handle)


def _keep_covered(name: str, sandbox: Sandbox, covers: CoverKeeper, exit_handle: int) -> None:
    """Stay for as long as the service does. However this process ends, the service is killed with it."""
    # At shutdown the service needs its time to stop.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        covers.keep_until(exit_handle)
    except (SandboxError, OSError) as error:
        if sandbox.is_alive():
            wire.complain(f"ending the service of {name}: {error}")
