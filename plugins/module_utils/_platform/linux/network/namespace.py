"""The network namespace that an instance's service and runs share.

It has a loopback interface and nothing else. Every address is local there, and nftables redirects each connection
to the gateway's socket. Without those rules, connections simply have nowhere to go.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os

from ...._model import layout
from ...._model.network.addresses import PRIVATE_FAKE_IPS
from ...._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ...._model.plan import Plan
from ...._state.manifest import Manifest, runtime_folder
from ...._state.state_file import read_record, write_record
from ...._system.commands import run
from ...._system.files import unlink
from ...._system.linux import kernel

# Resolvers leave out a family for which the host has no address but loopback's. Programs find these on the
# interface and expect to reach themselves there, so the rules treat them as loopback.
OWN_V4, OWN_V6 = PRIVATE_FAKE_IPS[4][1], PRIVATE_FAKE_IPS[6][1]
ROUTES_V4 = f"link set lo up\naddress add {OWN_V4}/32 dev lo\nroute add local 0.0.0.0/0 dev lo src {OWN_V4}\n"
ROUTES_V6 = f"address add {OWN_V6}/128 dev lo nodad\nroute add local ::/0 dev lo\n"
RULES = """table inet gateway
delete table inet gateway
table inet gateway {{
  chain steer {{
    type nat hook output priority -100
    ip daddr 127.0.0.1 tcp dport {{ {ports} }} redirect to :{gateway}
    ip6 daddr ::1 tcp dport {{ {ports} }} redirect to :{gateway}
    ip daddr {{ 127.0.0.0/8, {own_v4} }} return
    ip6 daddr {{ ::1, {own_v6} }} return
    meta l4proto tcp redirect to :{gateway}
  }}
  chain shut {{
    type filter hook output priority 0; policy drop
    meta l4proto tcp accept
    ip daddr {{ 127.0.0.0/8, {own_v4} }} accept
    ip6 daddr {{ ::1, {own_v6} }} accept
  }}
}}
"""


def create(instance: str) -> None:
    destroy(instance)
    runtime_folder("network")
    kernel.call("unshare", kernel.CLONE_NEWNET)
    run("ip", "-batch", "-", data=ROUTES_V4.encode())
    run("ip", "-6", "-batch", "-", data=ROUTES_V6.encode(), check=False)  # The host may have IPv6 off.
    place = os.open(layout.network_namespace(instance), os.O_CREAT | os.O_EXCL, 0o600)
    kernel.attach(kernel.clone_mount(os.open("/proc/self/ns/net", os.O_PATH)), place)
    load_rules(instance, Manifest(layout.agent_of(instance)).current)


def destroy(instance: str) -> None:
    path = layout.network_namespace(instance)
    with contextlib.suppress(OSError):
        kernel.detach(path)
    for file_of in (_record_path, layout.fake_ips_file, layout.refusals_file, layout.pause_pid_file):
        unlink(file_of(instance))
    unlink(path)


def instances(agent: str) -> list[str]:
    """Return the service's instance, and those of the people who have run the agent since the host started."""
    paths = glob.glob(layout.network_namespace(layout.instance_name(agent, "*[0-9]")))
    return [agent, *sorted(map(os.path.basename, paths))]


def load_rules(instance: str, plan: Plan | None) -> None:
    load_ports(instance, _local_ports(plan))


def load_ports(instance: str, ports: list[int]) -> None:
    """Replace the rules in one transaction, which open connections survive. `ports` of loopback lead to the gateway."""
    rules = _rules(ports)
    _nft(instance, "--file", "-", data=rules.encode())
    write_record(_record_path(instance), {"rules": rules, "loaded": _loaded_digest(instance)})


def has_wrong_rules(instance: str, plan: Plan | None) -> bool:
    """Return True if the namespace exists, and its rules are not the plan's or were changed after they were loaded."""
    if not os.path.ismount(layout.network_namespace(instance)):
        return False
    record = read_record(_record_path(instance))
    return record.get("rules") != _rules(_local_ports(plan)) or record.get("loaded") != _loaded_digest(instance)


def _local_ports(plan: Plan | None) -> list[int]:
    return [*plan["network"]["host_ports"], *map(int, plan["network"]["credentials"])] if plan else []


def _rules(ports: list[int]) -> str:
    listed = ", ".join(f"{port:d}" for port in [CANARY_CREDENTIAL_PORT, *ports])
    return RULES.format(ports=listed, gateway=PROXY_PORT, own_v4=OWN_V4, own_v6=OWN_V6)


def _record_path(instance: str) -> str:
    return f"{layout.network_namespace(instance)}.rules"


def _loaded_digest(instance: str) -> str:
    return hashlib.sha256(_nft(instance, "list", "ruleset")).hexdigest()


def _nft(instance: str, *arguments: str, data: bytes = b"") -> bytes:
    return run("nsenter", f"--net={layout.network_namespace(instance)}", "nft", *arguments, data=data).stdout
