"""QEMU's command line."""

from __future__ import annotations

import os
from typing import Any

from .. import layout
from . import vm_layout

PROGRAM = "qemu-system-x86_64"
# For translated code. QEMU's own default, 1 GiB, would count against the agent's memory.
CODE_CACHE_MIB = 64
# A panic ends the machine. The last two spare seconds under emulation.
KERNEL_WORDS = "console=ttyS0 quiet panic=-1 random.trust_cpu=on cryptomgr.notests no_timer_check"


def escape(value: str) -> str:
    """For a value in a list of options."""
    return value.replace(",", ",,")


def command(machine: dict[str, Any], shares: list[str], published: list[int], port: int) -> list[str]:
    """`port` is the descriptor of the monitor's link. One accelerator is named, so QEMU falls back to no other."""
    # Only a kernel that unpacks itself chooses a random place in memory.
    accelerator, processor, kernel = (
        (f"tcg,tb-size={CODE_CACHE_MIB}", "max", "unpacked-kernel") if machine["emulate"] else ("kvm", "host", "kernel")
    )
    forwards = "".join(
        f",hostfwd=tcp:127.0.0.1:{number}-{vm_layout.GUEST}:{vm_layout.arrival_port(index)}"
        for index, number in enumerate(published)
    )
    words = [
        PROGRAM, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
        "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
        "-machine", "q35,sata=off,smbus=off,smm=off,vmport=off,dump-guest-core=off", "-accel", accelerator, "-cpu", processor,
        "-smp", str(min(machine["processors"], len(os.sched_getaffinity(0)))), "-m", f"{machine['memory'] >> 20}M",
        "-kernel", f"{vm_layout.IMAGE}/{kernel}", "-initrd", f"{vm_layout.IMAGE}/initrd",
        "-append", f"{KERNEL_WORDS} {vm_layout.KERNEL_MARK} -- {os.path.realpath(layout.PYTHON)}",
        # What is written goes to a nameless file in the fence's /var/tmp, which ends with QEMU. When that is full, QEMU would pause.
        "-drive", f"file={vm_layout.IMAGE}/disk,format=raw,if=virtio,snapshot=on,werror=report,discard=unmap",
        "-netdev", f"user,id=net,ipv6=off,net={vm_layout.NETWORK},host={vm_layout.MONITOR},dns={vm_layout.RESOLVER}{forwards}",
        "-device", "virtio-net-pci,netdev=net,romfile=",
        "-device", "virtio-balloon-pci,free-page-reporting=on",
        "-chardev", f"socket,id=link,fd={port}", "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=link",
    ]  # fmt: skip
    for index, folder in enumerate(shares):
        # QEMU has the agent's own rights in the fence, and no others.
        words += ["-fsdev", f"local,id=share{index},path={escape(folder)},security_model=none,multidevs=remap"]
        words += ["-device", f"virtio-9p-pci,fsdev=share{index},mount_tag=share{index}"]
    return words
