"""What a Linux host lacks, worked out from its facts."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts
from ..findings import EVERY_AGENT, Finding, name_collisions
from .storage import storage_findings

MIN_SYSTEMD, MIN_KERNEL = 249, [5, 12]


def host_findings(facts: LinuxFacts) -> Iterator[Finding]:
    yield from _versions(facts)
    yield from name_collisions(facts)
    yield from _security_modules(facts)
    yield from _mount_options(facts)
    yield from _limits(facts)
    yield from storage_findings(facts)
    yield from _virtual_machines(facts)
    yield from _gpu(facts)


def _versions(facts: LinuxFacts) -> Iterator[Finding]:
    if not facts["systemd"]:
        cause = "systemd is not running here, and the sandbox is built on it"
        yield Finding("systemd-missing", cause, "Deploy to a host that boots with systemd", EVERY_AGENT)
    elif facts["systemd"] < MIN_SYSTEMD:
        cause = f"systemd {facts['systemd']} is too old"
        yield Finding("systemd-old", cause, f"Upgrade to {MIN_SYSTEMD} or later", EVERY_AGENT)
    if facts["kernel"] < MIN_KERNEL:
        cause = f"Linux {'.'.join(map(str, facts['kernel']))} is too old"
        yield Finding("kernel-old", cause, "Upgrade to 5.12 or later", EVERY_AGENT)


def _security_modules(facts: LinuxFacts) -> Iterator[Finding]:
    if not facts["apparmor"]:
        remedy = "Agents are confined without it. For a second layer, turn it on where the distribution supports it"
        yield Finding("apparmor-missing", "the host has no AppArmor", remedy, controls=("apparmor.profile",))


def _mount_options(facts: LinuxFacts) -> Iterator[Finding]:
    if facts.get("locked_noexec"):
        cause = f"{layout.STATE} lies on a mount with noexec that root cannot lift, so no agent could run its own files"
        remedy = "Have whatever starts this container mount that folder without noexec"
        yield Finding("noexec-locked", cause, remedy, EVERY_AGENT)


def _limits(facts: LinuxFacts) -> Iterator[Finding]:
    for limit, cause in facts["unenforceable_limits"].items():
        if limit == "disk":
            remedy = "Load the kernel module loop"
        else:
            remedy = "Boot with cgroup v2 and that controller. In a container, have it delegated"
        yield Finding(f"{limit}-limit", cause, remedy, controls=(f"limits.{limit}",))


def _virtual_machines(facts: LinuxFacts) -> Iterator[Finding]:
    machines = facts["machines"]
    if machines["architecture"] != "x86_64":
        cause = f"it is built for x86_64 hosts, and this one is {machines['architecture']}"
        yield Finding("vm-architecture", cause, "Choose another tier", ("isolation: vm",))
    elif machines["without_kvm"]:
        remedy = "For isolation: vm, turn on virtualisation, and open /dev/kvm to more than root"
        yield Finding("kvm-missing", machines["without_kvm"], remedy, controls=("vm.kvm",))


def _gpu(facts: LinuxFacts) -> Iterator[Finding]:
    if not (gpu := facts["gpu"]):
        cause = "the host has no NVIDIA, AMD or Intel GPU with its driver loaded"
        yield Finding("gpu-missing", cause, "For gpu: true, load the GPU's driver", controls=("gpu.devices",))
    elif "/dev/nvidiactl" in gpu["devices"] and "/dev/nvidia-uvm" not in gpu["devices"]:
        cause = "CUDA needs /dev/nvidia-uvm, which the host lacks"
        remedy = "Have the host run nvidia-modprobe -u -c 0 at boot"
        yield Finding("gpu-uvm-missing", cause, remedy, controls=("gpu.devices",))
