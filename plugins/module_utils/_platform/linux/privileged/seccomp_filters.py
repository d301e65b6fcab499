"""Compiles seccomp filters with libseccomp."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable

from ...._model.errors import SandboxError

ALLOW, ERROR, NOTIFY = 0x7FFF0000, 0x00050000, 0x7FC00000
EQUALS, EXCEEDS, MASKED_EQUALS = 4, 6, 7
# systemd may use a newer libseccomp than a process that has run for long, and allow calls that ours cannot name.
# Calls this new have one number on every architecture that systemd hosts commonly use.
NEW_CALLS = {"openat2": 437, "fchmodat2": 452, "setxattrat": 463}

# The argument, how it is compared, and with what.
Test = tuple[int, int, int, int]
Rule = tuple[str, int, list[Test]]


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def libseccomp() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxError("libseccomp is missing from this host. Install it.") from None
    library.seccomp_init.restype, library.seccomp_syscall_resolve_num_arch.restype = ctypes.c_void_p, ctypes.c_char_p
    return library


def number_of(library: ctypes.CDLL, call: str) -> int:
    """Return -1 for a call that is not known."""
    number: int = library.seccomp_syscall_resolve_name(call.encode())
    return NEW_CALLS.get(call, -1) if number == -1 else number


def has_bit(argument: int, bit: int) -> Test:
    return argument, MASKED_EQUALS, bit, bit


def compile_filter(library: ctypes.CDLL, otherwise: int, rules: Iterable[Rule]) -> str:
    """Return a BPF program in hexadecimal, for this architecture alone. A call of any other ends the process."""
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(otherwise)))
    for name, action, tests in rules:
        if (number := number_of(library, name)) == -1:
            raise SandboxError(f"libseccomp does not know the call {name}. Update it.")
        comparisons = (_Comparison * len(tests))(*(_Comparison(*test) for test in tests))
        if library.seccomp_rule_add_array(context, ctypes.c_uint32(action), number, len(tests), comparisons):
            raise SandboxError(f"libseccomp refuses the rule for {name}.")
    with open(os.memfd_create("filter"), "w+b") as file:
        if library.seccomp_export_bpf(context, file.fileno()):
            raise SandboxError("libseccomp could not write the filter.")
        library.seccomp_release(context)
        file.seek(0)
        return file.read().hex()
