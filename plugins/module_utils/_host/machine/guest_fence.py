"""Inside a virtual machine too, the agent has no privileges. To attack QEMU, it must first defeat the guest's kernel."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import resource
import stat
import struct

from ..launch import kernel

SET_SECCOMP, DROP_CAPABILITY, SET_NO_NEW_PRIVILEGES, FILTER_MODE = 22, 24, 38, 2
KERNEL_SETTINGS = {"user/max_user_namespaces": "0", "kernel/dmesg_restrict": "1", "kernel/kptr_restrict": "2"}

# The numbers are those of x86-64. Whatever else the native fence refuses needs a capability.
REFUSED_CALLS = {
    "ptrace": 101, "personality": 135, "modify_ldt": 154, "chroot": 161, "add_key": 248, "request_key": 249, "keyctl": 250, "unshare": 272,
    "perf_event_open": 298, "setns": 308, "bpf": 321, "userfaultfd": 323, "io_uring_setup": 425, "io_uring_enter": 426, "io_uring_register": 427,
}  # fmt: skip
# Each with the place of its mode among its arguments.
MODE_CALLS = {"chmod": (90, 1), "fchmod": (91, 1), "fchmodat": (268, 2), "fchmodat2": (452, 2)}
X86_64, X32_CALLS = 0xC000003E, 0x40000000
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16
ALLOW, REFUSE = (RETURN, 0, 0, 0x7FFF0000), (RETURN, 0, 0, 0x50000 | errno.EPERM)


def restrict_kernel() -> None:
    """The guest's own."""
    for name, value in KERNEL_SETTINGS.items():
        with open(f"/proc/sys/{name}", "w", encoding="ascii") as setting:
            setting.write(value)


def confine(account: int, tasks: int) -> None:
    # The agent's processes are the only ones of this account, so this counts them all.
    resource.setrlimit(resource.RLIMIT_NPROC, (tasks, tasks))
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1 << 19))
    with contextlib.suppress(OSError):
        for capability in range(64):
            _prctl(DROP_CAPABILITY, capability)
    os.setgroups([account])
    os.setgid(account)
    os.setuid(account)
    _prctl(SET_NO_NEW_PRIVILEGES, 1)
    filter_calls()


def filter_calls() -> None:
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, X86_64), REFUSE, (LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), REFUSE]
    for number in REFUSED_CALLS.values():
        steps += [(IF_EQUAL, 0, 1, number), REFUSE]
    for number, place in MODE_CALLS.values():
        steps += [(IF_EQUAL, 0, 4, number), (LOAD, 0, 0, ARGUMENTS + 8 * place), (IF_ANY_BIT, 0, 1, stat.S_ISUID | stat.S_ISGID), REFUSE, ALLOW]
    steps.append(ALLOW)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _prctl(SET_SECCOMP, FILTER_MODE, ctypes.addressof(program))


def _prctl(option: int, first: int, second: int = 0) -> None:
    kernel.call("prctl", option, *map(ctypes.c_ulong, (first, second, 0, 0)))
