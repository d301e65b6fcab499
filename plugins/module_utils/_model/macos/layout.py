"""Where things lie on a Mac, and the launchd jobs. The controller uses this too."""

from __future__ import annotations

import plistlib

from .. import layout
from ..host import HOST_PATHS
from ..network.port_block import BLOCKS, LOCAL, PortBlock
from ..resources import ResourceSpec

STATE, RUNTIME, PROGRAM = HOST_PATHS["Darwin"].state, HOST_PATHS["Darwin"].runtime, HOST_PATHS["Darwin"].program
RUNS, SOCKETS, LAUNCHD_LOG = f"{STATE}/runs", f"{STATE}/sockets", f"{STATE}/launchd.log"
CA_BUNDLE = "/private/etc/ssl/cert.pem"
DAEMONS = "/Library/LaunchDaemons"
PREFIX = "aiagent.sandbox"
HELPER, BOOT, DAILY = f"{PREFIX}.helper", f"{PREFIX}.boot", f"{PREFIX}.verify"
# Stands for a run's folder of settings files, as /sandbox/home does for its home.
INSIDE_CONFIG = f"{layout.INSIDE}/config"

# Apple has moved its own ranges up to here. An account's id also chooses its block of ports.
IDS = range(600, 600 + BLOCKS)


def real(path: str) -> str:
    """Return the real form of one of our own paths. Seatbelt follows no links, and /var is one."""
    return f"/private{path}"


def ports_of(number: int) -> PortBlock:
    return PortBlock(IDS.index(number))


def log_tag(instance: str) -> str:
    return f"agent-sandbox.{instance}"


def service_label(agent: str) -> str:
    return f"{PREFIX}.agent.{agent}"


def gateway_label(instance: str) -> str:
    return f"{PREFIX}.gateway.{instance}"


def gateway_socket(instance: str) -> str:
    return f"{SOCKETS}/{instance}"


def refusals_file(instance: str) -> str:
    return f"{RUNTIME}/{instance}.refusals"


def plist_path(label: str) -> str:
    return f"{DAEMONS}/{label}.plist"


def _job(label: str, control: str, words: list[str], loaded: bool = True, **keys: object) -> ResourceSpec:
    """Every job is root's, and starts what is confined itself. Without `loaded`, only a boot or a restart loads it."""
    # Jobs of the default type are throttled, and so would be all that they start.
    job = {"Label": label, "ProgramArguments": [layout.PYTHON, "-IS", PROGRAM, *words], "ProcessType": "Interactive"}
    content = plistlib.dumps({**job, "StandardErrorPath": LAUNCHD_LOG, **keys}).decode()
    return {"kind": "launchd_job", "label": label, "content": content, "loaded": loaded, "control": control}


def shared_jobs() -> list[ResourceSpec]:
    calls = {"Calls": {"SockPathName": f"{RUNTIME}.sock", "SockPathMode": 0o666}}
    return [
        # Runs that are under way outlive an upgrade of the helper.
        _job(HELPER, "process.launch", ["_help"], Sockets=calls, AbandonProcessGroup=True, ThrottleInterval=1),
        _job(BOOT, "proof.schedule", ["_boot"], loaded=False, RunAtLoad=True),
        _job(DAILY, "proof.schedule", ["verify"], StartCalendarInterval={"Hour": 3, "Minute": 0}),
    ]


def service_job(agent: str) -> ResourceSpec:
    keys = {"KeepAlive": {"SuccessfulExit": False}, "ExitTimeOut": 20}
    return _job(service_label(agent), "service.fence", ["_serve", agent], False, **keys)


def _gateway_job(instance: str, number: int) -> ResourceSpec:
    """launchd holds the ports from boot on, so that no other account can take them while the gateway sleeps."""
    block = ports_of(number).ports
    ports = [{"SockFamily": "IPv4", "SockNodeName": LOCAL, "SockServiceName": str(port)} for port in block]
    sockets = {"Calls": {"SockPathName": gateway_socket(instance), "SockPathMode": 0o600}, "Ports": ports}
    words = ["_gateway", instance, str(number)]
    return _job(gateway_label(instance), "network.gateway", words, Sockets=sockets, ThrottleInterval=1)


def instance_resources(instance: str, account: str, number: int, folder: str) -> list[ResourceSpec]:
    home, data = f"{folder}/home", f"{folder}/data"
    return [
        {"kind": "account", "name": account, "number": number, "home": home, "control": "account.unprivileged"},
        {"kind": "gate", "path": folder, "gid": number, "control": "files.private"},
        {"kind": "agent_directory", "path": home, "uid": number, "gid": number, "control": "files.private"},
        {"kind": "agent_directory", "path": data, "uid": number, "gid": number, "control": "files.private"},
        _gateway_job(instance, number),
    ]
