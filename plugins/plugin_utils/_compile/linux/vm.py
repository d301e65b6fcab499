"""The tier `vm`: the native fence, with QEMU in it and the agent in QEMU."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from ....module_utils._model.linux import qemu, vm_layout
from ....module_utils._model.linux.apparmor import folders_above
from ....module_utils._model.linux.confinement import Settings
from ....module_utils._model.linux.vm_mounts import guest_view
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._state.image_record import folder_of
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts
from ..network import Network
from . import backend, units
from .backend import check_host, shared_resources
from .images import image_resources
from .isolation import IsolationBackend

__all__ = ["check_host", "compile_agent", "shared_resources"]

PROGRAMS = (qemu.PROGRAM, "mke2fs", "insmod")
MIB = 1 << 20
DEFAULT_MEMORY = 2048 * MIB
# What the stub, the monitor and QEMU itself may take of an agent's limits.
OWN_MEMORY = 192 * MIB
LEAST = {"memory": (512 * MIB, "512M"), "tasks": (128, "128")}
MOST_PROCESSORS = 8


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: Facts, problems: Problems
) -> Compiled:
    _check(policy, facts, problems)
    without_kvm = facts["machines"]["without_kvm"]
    *tools, image = image_resources(policy, "disk", problems)
    programs = [*PROGRAMS, *(["qemu-img"] if "file" in image["source"] else [])]
    packages: list[ResourceSpec] = [{"kind": "package", "program": program} for program in programs]
    for_qemu: list[MountSpec] = [{"kind": "own", "path": vm_layout.IMAGE, "source": folder_of(image)}]
    for_qemu += [] if without_kvm else [{"kind": "device", "path": vm_layout.KVM}]
    wall = IsolationBackend(
        resources=[*packages, *tools, image],
        launch={"machine": _machine(policy, network, facts)},
        view=lambda view: view + for_qemu,
        settings=_settings,
        profile_rules=_profile_rules(facts["ca_bundle"]),
    )
    compiled = backend.compile_agent(policy, code_digest, network, facts, problems, wall)
    launch = compiled.body["launch"]
    launch["machine"].update(id=launch["id"], view=_guest_view(launch["view"], facts))
    return replace(compiled, controls={**compiled.controls, "vm.kernel": None, "vm.kvm": without_kvm})


def _check(policy: Policy, facts: Facts, problems: Problems) -> None:
    settings, where = policy.settings, policy.where
    if (architecture := facts["machines"]["architecture"]) != "x86_64":
        problems.add_value(
            f"{where}.isolation",
            "vm",
            f"is built for x86_64 hosts, and this one is {architecture}. Choose another tier",
        )
    if settings["users"]:
        problems.add(
            f"{where}.users", "isolation: vm has no people's runs in this release. Remove users, or choose another tier"
        )
    if settings.get("gpu"):
        problems.add(f"{where}.gpu", "isolation: vm cannot show a GPU. Remove gpu, or choose another tier")
    for limit, (least, text) in LEAST.items():
        if settings["limits"].get(limit, least) < least:
            problems.add(
                f"{where}.limits.{limit}",
                f"this is too little for a virtual machine, since QEMU counts too. Give at least {text}",
            )
    for typed, found in facts["agents"][policy.name]["paths"].items():
        if found["type"] == "file" and os.path.dirname(found["path"]) == "/" and typed not in policy.host_paths["hide"]:
            problems.add_value(
                f"{where}.files",
                typed,
                "lies directly in /, which a virtual machine is never given. Move it to a folder",
            )


def _profile_rules(ca_bundle: str | None) -> tuple[str, ...]:
    """QEMU opens every folder on the way to a file that it shares."""
    on_the_way = (f"{folder}/ r" for folder in folders_above([ca_bundle] if ca_bundle else []))
    return (f"{vm_layout.IMAGE}/{{,*}} rk", f"{os.path.dirname(vm_layout.IMAGE)}/{{,**/}} r", *on_the_way)


def _settings(agent: str, profile: str | None) -> Settings:
    # QEMU adds a filter of its own, under which it can start no program.
    return [*units.sandbox_settings(agent, profile), ("SystemCallFilter", "seccomp")]


def _machine(policy: Policy, network: Network, facts: Facts) -> dict[str, Any]:
    limits, gateway, emulate = policy.settings["limits"], network.gateway, bool(facts["machines"]["without_kvm"])
    return {
        "emulate": emulate,
        "memory": limits["memory"] - OWN_MEMORY if "memory" in limits else DEFAULT_MEMORY,
        "processors": -(-limits["cpu"] // 100) if "cpu" in limits else 1 if emulate else MOST_PROCESSORS,
        "tasks": limits.get("tasks", int(units.DEFAULT_LIMITS["tasks"][1])),
        "local_ports": sorted(
            {PROXY_PORT, CANARY_CREDENTIAL_PORT, *map(int, (*gateway["host_ports"], *gateway["credentials"]))}
        ),
        "published": gateway["publish"],
    }


def _guest_view(view: list[MountSpec], facts: Facts) -> list[MountSpec]:
    """The guest's /sys is its own kernel's."""
    return [
        {"kind": "image", "path": "/", "source": None},
        *guest_view(view),
        {
            "kind": "text",
            "path": "/etc/resolv.conf",
            "content": f"nameserver {vm_layout.RESOLVER}\noptions attempts:5\nsearch .\n",
        },
        *({"kind": "system", "path": path, "optional": True} for path in backend.SYS_PATHS),
        *([{"kind": "own", "path": facts["ca_bundle"], "source": facts["ca_bundle"]}] if facts["ca_bundle"] else []),
        {"kind": "hide", "path": "/proc/kallsyms", "optional": True},
    ]
