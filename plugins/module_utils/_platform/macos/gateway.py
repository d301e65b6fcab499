"""An instance's gateway on a Mac: root's process under launchd, which hands the sockets to a confined one."""

from __future__ import annotations

import os
import select

from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.macos import layout as names
from ..._model.macos import seatbelt
from ..._state.gateway_config import loopback_gateway_config
from ..._state.log_files import LogWriter, gateway_log
from ..._state.manifest import HostManifest, Manifest
from ..._system.macos.libsystem import launchd_sockets
from .output import drain, keep_log
from .privileged.sandbox import Sandbox


def serve(instance: str, number: int) -> int:
    agent, log = layout.agent_of(instance), LogWriter(gateway_log(instance))
    listeners = [listener for name in ("Calls", "Ports") for listener in launchd_sockets(name)]
    sockets = [listener.fileno() for listener in listeners]
    output, theirs = os.pipe()
    try:
        if len(sockets) != 1 + len(ports := names.ports_of(number).ports):
            raise SandboxError(f"another program holds one of its ports, {ports[0]} to {ports[-1]}.")
        # In this order: a deploy that finds no record knows that these orders will come from its new plan.
        with Sandbox(agent=agent, purpose="gateway", serves=instance) as sandbox:
            manifest, account = Manifest.of_deployed(agent), HostManifest().gateway_id
            if not account or not manifest.plans:
                raise SandboxError("it is not deployed.")
            launch = manifest.plans[-1]["launch"]
            rules = [
                *launch["system_rules"],
                ("internet", "*:*"),
                ("calls", names.real(names.gateway_socket(instance))),
            ]
            profile = seatbelt.profile_text("agent-sandbox-gateway", rules)
            sandbox.start(
                profile, rules, launch["python"], [account], [os.open(os.devnull, os.O_RDONLY), theirs, theirs], sockets
            )
            sandbox.require_fence()
            sandbox.release(gateway=loopback_gateway_config(instance, manifest.current), sockets=sockets, number=number)
            keep_log(sandbox, output, log)
    except (SandboxError, OSError) as error:
        log.write(f"refusing to start the gateway of {instance}: {error}")
        # Or those who wait would hang, and have launchd start this again and again.
        for listener in select.select(listeners, [], [], 0)[0]:
            listener.accept()[0].close()
        return 1
    finally:
        drain(output, log)
    return 0
