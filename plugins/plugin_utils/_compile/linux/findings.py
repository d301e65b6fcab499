"""What a Linux host lacks, worked out from its facts."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.linux import qemu
from ....module_utils._model.plan import KEYS_THAT_RESOLVE
from ....module_utils._model.tiers import TIERS
from ..findings import EVERY_AGENT, Finding, name_collisions
from .resolver import is_plain
from .storage import storage_findings

MIN_SYSTEMD, MIN_KERNEL, MIN_PYTHON = 249, [5, 12], [3, 9]


def host_findings(facts: LinuxFacts) -> Iterator[Finding]:
    yield from _versions(facts)
    yield from name_collisions(facts)
    yield from _namespaces(facts)
    yield from _programs(facts)
    yield from _resolver(facts)
    yield from _security_modules(facts)
    yield from _fapolicyd(facts)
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
    if facts["python"] and facts["python"] < MIN_PYTHON:
        cause = f"{layout.PYTHON}, which runs agent-sandbox, is Python {'.'.join(map(str, facts['python']))}"
        yield Finding("python-old", cause, "Upgrade to a release in which it is 3.9 or later", EVERY_AGENT)
        return
    for path, names in facts["python_lacks"].items():
        remedy = f"Have {layout.PYTHON} and ansible_python_interpreter be a Python that the distribution built"
        yield Finding("python-incomplete", f"{path} was built without {', '.join(names)}", remedy, EVERY_AGENT)


def _namespaces(facts: LinuxFacts) -> Iterator[Finding]:
    for kind in facts["disabled_namespaces"]:
        cause = f"the sysctl user.max_{kind}_namespaces is 0, so not even root can make a sandbox"
        remedy = "Set it to 10000 in /etc/sysctl.d, and run sysctl --system. Agents still cannot make a namespace"
        yield Finding("namespaces-off", cause, remedy, EVERY_AGENT)


def needed_programs(facts: LinuxFacts) -> list[str]:
    """Return the programs that every agent needs."""
    programs = ["python3", "useradd", "ip", "nft"]
    if facts["apparmor"]:
        programs.append("apparmor_parser")
    if facts["selinux"]:
        programs.append("semodule")
    return programs


def _programs(facts: LinuxFacts) -> Iterator[Finding]:
    """Yield only what a deploy cannot install."""
    missing = facts["missing_programs"]
    if "docker" in missing:
        remedy = "Install Docker Engine, or choose another tier"
        yield Finding(
            "docker-missing", "the host has no Docker, which a deploy does not install", remedy, ("isolation: docker",)
        )
    if not facts["can_install"]:
        needed_for = {
            **dict.fromkeys(needed_programs(facts), EVERY_AGENT),
            **{tier.program: (f"isolation: {tier.name}",) for tier in TIERS.values() if tier.program},
            qemu.PROGRAM: ("isolation: vm",),
            "mmdebstrap": ("image.suite",),
        }
        for program, blocks in needed_for.items():
            if program in missing:
                cause = f"the host has no {program}, and no apt-get, dnf or zypper to install it with"
                yield Finding("program-missing", cause, "Install it", blocks)
    elif "mmdebstrap" in missing and "rhel" in facts["distribution"]["family"]:
        cause = "the host has no mmdebstrap, and Red Hat does not package it"
        remedy = "Build the image elsewhere, and name it in image.file"
        yield Finding("mmdebstrap-missing", cause, remedy, ("image.suite",))


def _resolver(facts: LinuxFacts) -> Iterator[Finding]:
    if facts["resolver"]["is_private"]:
        cause = "not every account may read /etc/resolv.conf, so a gateway could resolve no name"
        yield Finding("resolver-private", cause, "Run chmod a+r /etc/resolv.conf", KEYS_THAT_RESOLVE)
    for target in facts["resolver"]["links"]:
        if not is_plain(target):
            cause = f"one of the resolver's files in /etc is a link to {target!r}, which a gateway cannot be shown"
            remedy = "Move that to a path of letters, digits and ._+-"
            yield Finding("resolver-link", cause, remedy, KEYS_THAT_RESOLVE)


def _security_modules(facts: LinuxFacts) -> Iterator[Finding]:
    if not facts["apparmor"]:
        remedy = "Agents are confined without it. For a second layer, turn it on where the distribution supports it"
        yield Finding("apparmor-missing", "the host has no AppArmor", remedy, controls=("apparmor.profile",))
    if (selinux := facts["selinux"]) and selinux["mode"] == "enforcing" and not selinux["contexts"]:
        cause = "SELinux enforces a policy without unconfined domains, which agents and their helper run in"
        remedy = "Use the targeted policy, with its modules unconfined and unconfineduser"
        yield Finding("selinux-strict", cause, remedy, EVERY_AGENT)


def _fapolicyd(facts: LinuxFacts) -> Iterator[Finding]:
    if not (fapolicyd := facts["fapolicyd"]):
        return
    if not fapolicyd["reads_trust_files"]:
        cause = "fapolicyd trusts only packages, so it would refuse agent-sandbox"
        remedy = "Add file to trust in /etc/fapolicyd/fapolicyd.conf, and restart fapolicyd"
        yield Finding("fapolicyd-trust", cause, remedy, EVERY_AGENT)
    if not fapolicyd["watches_sandboxes"]:
        cause = "fapolicyd does not watch sandboxes' mounts, so agents can run programs that it does not trust"
        remedy = "To have it refuse those too, set allow_filesystem_mark = 1 in /etc/fapolicyd/fapolicyd.conf"
        yield Finding("fapolicyd-mounts", cause, remedy)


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
    elif machines["lacks_9p"]:
        cause = f"it needs a {qemu.PROGRAM} that can share folders through 9P, and Red Hat's QEMU cannot"
        yield Finding("vm-9p-missing", cause, "Choose another tier", ("isolation: vm",))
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
