"""An instance's gateway on a Mac: root's process under launchd, which hands the sockets to a confined one."""

from __future__ import annotations

import os
import select

from ..._broker.run import require_confined
from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.macos import layout as names
from ..._model.macos.launch import mac_launch
from ..._model.network.settings import GatewayStart
from ..._state.gateway_config import loopback_gateway_config
from ..._state.log_files import LogWriter, gateway_log
from ..._state.manifest import HostManifest, Manifest, runtime_folder
from ..._state.stores import Stores
from ..._system.macos.libsystem import launchd_sockets
from .output import drain, keep_log
from .privileged.sandbox import Sandbox, check_seatbelt


def serve(instance: str, number: int) -> int:
    agent, log = layout.agent_of(instance), LogWriter(gateway_log(instance))
    listeners = [listener for name in ("Calls", "Ports") for listener in launchd_sockets(name)]
    sockets = [listener.fileno() for listener in listeners]
    output, theirs = os.pipe()
    try:
        if len(sockets) != 1 + len(ports := names.ports_of(number).ports):
            raise SandboxError(f"another program holds one of its ports, {ports[0]} to {ports[-1]}.")
        # The record comes before the plan is read: if a deploy finds no record, this will read the new plan.
        with Sandbox(agent, "gateway", {"serves": instance}) as sandbox:
            manifest, account = Manifest.of_deployed(agent), HostManifest().gateway_id
            if not account or not manifest.plans:
                raise SandboxError("it is not deployed.")
            launch = mac_launch(manifest.plans[-1])
            control_socket = names.real(names.gateway_socket(instance))
            rules = [*launch["system_rules"], ("internet", "*:*"), ("calls", control_socket)]
            streams = [os.open(os.devnull, os.O_RDONLY), theirs, theirs]
            stores = Stores.of_instance(instance)
            records = stores.open_records()
            runtime_folder()
            refusals = os.open(names.refusals_file(instance), os.O_RDWR | os.O_CREAT, 0o600)
            inherited = [*sockets, *records.values(), refusals]
            sandbox.start("agent-sandbox-gateway", rules, launch["python"], [account], streams, inherited)
            require_confined([check_seatbelt(sandbox.pid)])
            config = loopback_gateway_config(instance, manifest.current)
            start: GatewayStart = {**config, "personal": stores.personal_settings()}
            sandbox.release(
                {"gateway": start, "sockets": sockets, "records": records, "refusals": refusals, "number": number}
            )
            keep_log(sandbox, output, log)
    except (SandboxError, OSError) as error:
        log.write(f"refusing to start the gateway of {instance}: {error}")
        # Otherwise the waiting clients would hang, and launchd would start this again and again.
        for listener in select.select(listeners, [], [], 0)[0]:
            listener.accept()[0].close()
        return 1
    finally:
        drain(output, log)
    return 0
