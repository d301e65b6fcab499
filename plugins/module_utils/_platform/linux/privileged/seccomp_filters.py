"""Compiles seccomp filters with libseccomp, among them the one rule that every sandbox needs and systemd lacks."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
from collections.abc import Iterable, Iterator

from ...._model.errors import SandboxError

ALLOW, ERROR = 0x7FFF0000, 0x00050000
EQUALS, EXCEEDS, MASKED_EQUALS = 4, 6, 7
OPEN_MODE_ARGUMENTS = {"open": 2, "openat": 3}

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


def unnamed_file_program() -> str:
    """Return the filter that every stub adds, which refuses a set-id mode for a file made with O_TMPFILE.

    RestrictSUIDSGID= looks only for O_CREAT. Linked into a grant or a checkout, such a file keeps its bit on the host.
    """
    return compile_filter(libseccomp(), ALLOW, set_id_opens(os.O_TMPFILE & ~os.O_DIRECTORY))


def libseccomp() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxError("libseccomp is missing from this host. Install it.") from None
    library.seccomp_init.restype, library.seccomp_syscall_resolve_num_arch.restype = ctypes.c_void_p, ctypes.c_char_p
    return library


def has_bit(argument: int, bit: int) -> Test:
    return argument, MASKED_EQUALS, bit, bit


def set_id_opens(flag: int) -> Iterator[Rule]:
    """Yield the rules that refuse to open a file with `flag` and a set-uid or set-gid mode."""
    for name, mode in OPEN_MODE_ARGUMENTS.items():
        for bit in (stat.S_ISUID, stat.S_ISGID):
            yield name, ERROR | errno.EPERM, [has_bit(mode - 1, flag), has_bit(mode, bit)]


def compile_filter(library: ctypes.CDLL, otherwise: int, rules: Iterable[Rule]) -> str:
    """Return a BPF program in hexadecimal, for this architecture alone. A call of any other ends the process."""
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(otherwise)))
    for name, action, tests in rules:
        number = library.seccomp_syscall_resolve_name(name.encode())
        if number == -1:
            continue  # libseccomp does not know this call, so the filter that lists the allowed calls refuses it.
        comparisons = (_Comparison * len(tests))(*(_Comparison(*test) for test in tests))
        if library.seccomp_rule_add_array(context, ctypes.c_uint32(action), number, len(tests), comparisons):
            raise SandboxError(f"libseccomp refuses the rule for {name}.")
    with open(os.memfd_create("filter"), "w+b") as file:
        if library.seccomp_export_bpf(context, file.fileno()):
            raise SandboxError("libseccomp could not write the filter.")
        library.seccomp_release(context)
        file.seek(0)
        return file.read().hex()
