"""QEMU's command line."""

from __future__ import annotations

from ..launch import Machine
from .vm_layout import FIRST_INBOUND_PORT, GUEST, IMAGE, KERNEL_MARK, MONITOR, NETWORK, RESOLVER

PROGRAM = "qemu-system-x86_64"
# For translated code. QEMU's own default, 1 GiB, would count against the agent's memory.
CODE_CACHE_MIB = 64
# A panic ends the machine. The last two save seconds under emulation.
KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 random.trust_cpu=on cryptomgr.notests no_timer_check"


def command(machine: Machine, shares: list[str], link_fd: int, python: str) -> list[str]:
    """Name exactly one accelerator, so that QEMU falls back to no other. `python` is the real path of the host's."""
    # KVM gets the packed kernel, since only a kernel that unpacks itself chooses a random place in memory.
    accelerator, processor, kernel = "kvm", "host", "kernel"
    if machine["emulate"]:
        accelerator, processor, kernel = f"tcg,tb-size={CODE_CACHE_MIB}", "max", "unpacked-kernel"
    ports = enumerate(machine["published"], FIRST_INBOUND_PORT)
    forwards = "".join(f",hostfwd=tcp:127.0.0.1:{port}-{GUEST}:{inbound}" for inbound, port in ports)
    argv = [
        PROGRAM, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
        "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
        "-machine", "q35,sata=off,smbus=off,smm=off,vmport=off,dump-guest-core=off",
        "-accel", accelerator, "-cpu", processor,
        "-smp", str(machine["processors"]), "-m", f"{machine['memory'] >> 20}M",
        "-kernel", f"{IMAGE}/{kernel}", "-initrd", f"{IMAGE}/initrd",
        "-append", f"{KERNEL_ARGUMENTS} {KERNEL_MARK} -- {python}",
        # Writes go to an unnamed file in the outer /var/tmp. Without werror, QEMU would pause when that is full.
        "-drive", f"file={IMAGE}/disk,format=raw,if=virtio,snapshot=on,werror=report,discard=unmap",
        "-netdev", f"user,id=net,ipv6=off,net={NETWORK},host={MONITOR},dns={RESOLVER}{forwards}",
        "-device", "virtio-net-pci,netdev=net,romfile=", "-device", "virtio-balloon-pci,free-page-reporting=on",
        "-chardev", f"socket,id=link,fd={link_fd}",
        "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=link",
    ]  # fmt: skip
    for index, folder in enumerate(shares):
        # A doubled comma stands for itself. No security model is needed: QEMU has only the agent's own rights.
        path = folder.replace(",", ",,")
        argv += ["-fsdev", f"local,id=share{index},path={path},security_model=none,multidevs=remap"]
        argv += ["-device", f"virtio-9p-pci,fsdev=share{index},mount_tag=share{index}"]
    return argv
