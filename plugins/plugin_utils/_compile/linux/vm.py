"""The tier `vm`: a native sandbox, with QEMU in it and the agent in QEMU."""

from __future__ import annotations

import math
import os

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.launch import LinuxLaunch, Machine
from ....module_utils._model.linux import qemu, vm_layout
from ....module_utils._model.linux.images import folder_of
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ....module_utils._model.paths import folders_above
from ....module_utils._model.tiers import TIERS
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled
from ..network import Network
from . import backend, units
from .inside_command import IN_IMAGE
from .isolation import IsolationBackend, build_tools, image_resources, image_source

PROGRAMS = (qemu.PROGRAM, "mke2fs", "insmod")
MIB = 1 << 20
DEFAULT_MEMORY = 2048 * MIB
# What the stub, the monitor and QEMU itself may take of an agent's limits.
OWN_MEMORY = 192 * MIB
LEAST = {"memory": (512 * MIB, "512M"), "tasks": (128, "128")}
MOST_PROCESSORS = 8


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: LinuxFacts, problems: Problems
) -> Compiled[LinuxLaunch]:
    _check(policy, facts, problems)
    without_kvm = facts["machines"]["without_kvm"]
    source, image_format = image_source(policy, problems), TIERS["vm"].image_format
    programs = [*PROGRAMS, "qemu-img"] if "file" in source else [*PROGRAMS, *build_tools(source, facts)]
    for_qemu: list[MountSpec] = [{"kind": "own", "path": vm_layout.IMAGE, "source": folder_of(image_format, source)}]
    if not without_kvm:
        for_qemu.append({"kind": "device", "path": vm_layout.KVM})
    machine = _machine(policy, network, emulate=bool(without_kvm))
    isolation = IsolationBackend(
        resources=image_resources(policy.name, image_format, source, programs),
        launch={"machine": machine},
        mounts=lambda native: native + for_qemu,
        has_hosts_etc=False,
        profile_rules=_profile_rules(facts["ca_bundle"]),
    )
    compiled = backend.compile_agent(policy, code_digest, network, facts, problems, isolation)
    launch = compiled.launch
    machine.update({"id": launch["id"], "view": _guest_mounts(launch["view"], facts["ca_bundle"])})
    return compiled


def _check(policy: Policy, facts: LinuxFacts, problems: Problems) -> None:
    settings, where = policy.settings, policy.where
    if settings["users"]:
        problems.add(f"{where}.users", "isolation: vm cannot be run by users yet. Remove users, or choose another tier")
    if settings.get("gpu"):
        problems.add(f"{where}.gpu", "isolation: vm cannot show a GPU. Remove gpu, or choose another tier")
    for limit, (least, text) in LEAST.items():
        if settings["limits"].get(limit, least) < least:
            problem = f"this is too little for a virtual machine, since QEMU counts too. Give at least {text}"
            problems.add(f"{where}.limits.{limit}", problem)
    for typed, found in facts["agents"][policy.name]["paths"].items():
        if found["type"] == "file" and os.path.dirname(found["path"]) == "/" and typed not in policy.host_paths["hide"]:
            problem = "lies directly in /, which a virtual machine is never given. Move it to a folder"
            problems.add_value(f"{where}.files", typed, problem)


def _profile_rules(ca_bundle: str | None) -> tuple[str, ...]:
    # QEMU opens every folder on the way to a file that it shares.
    on_the_way = (f"{folder}/ r" for folder in folders_above([ca_bundle] if ca_bundle else []))
    return (f"{vm_layout.IMAGE}/{{,*}} rk", f"{os.path.dirname(vm_layout.IMAGE)}/{{,**/}} r", *on_the_way)


def _machine(policy: Policy, network: Network, emulate: bool) -> Machine:
    limits, gateway = policy.settings["limits"], network.gateway
    default_processors = 1 if emulate else MOST_PROCESSORS
    ports = {PROXY_PORT, CANARY_CREDENTIAL_PORT, *gateway["host_ports"], *map(int, gateway["credentials"])}
    return {
        "emulate": emulate,
        "memory": limits["memory"] - OWN_MEMORY if "memory" in limits else DEFAULT_MEMORY,
        "processors": math.ceil(limits["cpu"] / 100) if "cpu" in limits else default_processors,
        "tasks": limits.get("tasks", int(units.DEFAULT_LIMITS["tasks"][1])),
        "local_ports": sorted(ports),
        "published": gateway["publish"],
    }


def _guest_mounts(outer: list[MountSpec], ca_bundle: str | None) -> list[MountSpec]:
    resolver = f"nameserver {vm_layout.RESOLVER}\noptions attempts:5\nsearch .\n"
    mounts: list[MountSpec] = [
        {"kind": "image", "path": "/", "source": None},
        *vm_layout.guest_mounts(outer),
        {"kind": "text", "path": "/etc/resolv.conf", "content": resolver},
        {**IN_IMAGE, "source": layout.INSIDE_COMMAND},
    ]
    # These come from the /sys of the guest's own kernel.
    for path in backend.SYS_PATHS:
        mounts.append({"kind": "system", "path": path, "optional": True})
    if ca_bundle:
        mounts.append({"kind": "own", "path": ca_bundle, "source": ca_bundle})
    return [*mounts, {"kind": "hide", "path": "/proc/kallsyms", "optional": True}]
