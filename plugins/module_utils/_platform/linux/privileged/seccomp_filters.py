"""The native fence's system-call rules as seccomp programs for a container's stub, and one rule that systemd lacks.

No engine's own filter refuses set-uid files, and not all refuse namespaces. Through a grant, either would reach the host.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import socket
import stat
from collections.abc import Iterable, Iterator

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.linux.confinement import FENCE
from ...._system.commands import output
from ...._system.files import write_atomically

ALLOW, ERROR = 0x7FFF0000, 0x00050000
EQUALS, EXCEEDS, MASKED_EQUALS = 4, 6, 7
HIGHEST_CALL = 1023
NAMESPACE_FLAGS = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)
NEW_TIME_NAMESPACE = 0x80
# Which argument is the mode. Where a call has flags, they come just before.
MODE_ARGUMENTS = {
    "chmod": 1,
    "fchmod": 1,
    "fchmodat": 2,
    "fchmodat2": 2,
    "mkdir": 1,
    "mkdirat": 2,
    "mknod": 1,
    "mknodat": 2,
    "creat": 1,
}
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


def programs() -> list[str]:
    """Made once for each boot and version of ours."""
    cache, version = f"{layout.RUNTIME}/filters.json", os.stat(layout.PROGRAM).st_ctime_ns
    with contextlib.suppress(FileNotFoundError), open(cache, "rb") as file:
        made_by, made = json.load(file)
        if made_by == version:
            return list(made)
    made = build()
    # Under a name of this process's, since keepers start side by side.
    write_atomically(f"{cache}.{os.getpid()}", json.dumps([version, made]).encode(), 0o600)
    os.rename(f"{cache}.{os.getpid()}", cache)
    return list(made)


def unnamed_file_program() -> str:
    """Return the filter that every stub adds, which refuses a set-id mode for a file made with O_TMPFILE.

    RestrictSUIDSGID= looks only for O_CREAT. Linked into a grant or a checkout, such a file keeps its bit on the host.
    """
    return _compile(_libseccomp(), ALLOW, _set_id_opens(os.O_TMPFILE & ~os.O_DIRECTORY))


def _libseccomp() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxError("libseccomp is missing from this host. Install it.") from None
    library.seccomp_init.restype, library.seccomp_syscall_resolve_num_arch.restype = ctypes.c_void_p, ctypes.c_char_p
    return library


def build() -> list[str]:
    """A call that libseccomp does not know gets ENOSYS, so that the C library falls back to an older one."""
    library = _libseccomp()
    known = [
        name.decode() for number in range(HIGHEST_CALL) if (name := library.seccomp_syscall_resolve_num_arch(0, number))
    ]
    allowed = allowed_calls(output("systemd-analyze", "syscall-filter"))
    listing: list[Rule] = [(name, ALLOW if name in allowed else ERROR | errno.EPERM, []) for name in known]
    return [_compile(library, ALLOW, _refusals()), _compile(library, ERROR | errno.ENOSYS, listing)]


def allowed_calls(groups_text: str) -> set[str]:
    """What the fence's SystemCallFilter= lines come to, given systemd's listing of its groups."""
    groups: dict[str, list[str]] = {}
    members: list[str] = []
    for line in groups_text.splitlines():
        if line.startswith("@"):
            members = groups[line.strip()] = []
        elif line.strip() and not line.strip().startswith("#"):
            members.append(line.strip())

    def expand(words: Iterable[str]) -> set[str]:
        return {name for word in words for name in (expand(groups[word]) if word.startswith("@") else [word])}

    allowed = expand(["@default"])
    for value in (value for key, value in FENCE if key == "SystemCallFilter"):
        allowed = allowed - expand(value[1:].split()) if value.startswith("~") else allowed | expand(value.split())
    return allowed


def _has_bit(argument: int, bit: int) -> Test:
    return argument, MASKED_EQUALS, bit, bit


def _set_id_opens(flag: int) -> Iterator[Rule]:
    """Yield the rules that refuse to open a file with `flag` and a set-uid or set-gid mode."""
    for name, mode in OPEN_MODE_ARGUMENTS.items():
        for bit in (stat.S_ISUID, stat.S_ISGID):
            yield name, ERROR | errno.EPERM, [_has_bit(mode - 1, flag), _has_bit(mode, bit)]


def _refusals() -> Iterator[Rule]:
    """What RestrictNamespaces=, RestrictSUIDSGID= and RestrictAddressFamilies= stand for."""
    refuse = ERROR | errno.EPERM
    yield "setns", refuse, []
    # Their flags lie in memory, where a filter cannot read.
    yield from ((name, ERROR | errno.ENOSYS, []) for name in ("clone3", "openat2"))
    yield from (
        ("clone", refuse, [_has_bit(int(os.uname().machine.startswith("s390")), flag)]) for flag in NAMESPACE_FLAGS
    )
    yield from (("unshare", refuse, [_has_bit(0, flag)]) for flag in (*NAMESPACE_FLAGS, NEW_TIME_NAMESPACE))
    for bit in (stat.S_ISUID, stat.S_ISGID):
        yield from ((name, refuse, [_has_bit(mode, bit)]) for name, mode in MODE_ARGUMENTS.items())
    for creating in (os.O_CREAT, os.O_TMPFILE & ~os.O_DIRECTORY):
        yield from _set_id_opens(creating)
    families = [int(getattr(socket, name)) for name in dict(FENCE)["RestrictAddressFamilies"].split()]
    others = [(0, EQUALS, family, 0) for family in range(max(families)) if family not in families]
    yield from (("socket", ERROR | errno.EAFNOSUPPORT, [test]) for test in (*others, (0, EXCEEDS, max(families), 0)))


def _compile(library: ctypes.CDLL, otherwise: int, rules: Iterable[Rule]) -> str:
    """Return a BPF program in hexadecimal, for this architecture alone. A call of any other ends the process."""
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(otherwise)))
    for name, action, tests in rules:
        number = library.seccomp_syscall_resolve_name(name.encode())
        comparisons = (_Comparison * len(tests))(*(_Comparison(*test) for test in tests))
        # One that it does not know is refused by the other program.
        if number != -1 and library.seccomp_rule_add_array(
            context, ctypes.c_uint32(action), number, len(tests), comparisons
        ):
            raise SandboxError(f"libseccomp refuses the rule for {name}.")
    with open(os.memfd_create("filter"), "w+b") as file:
        if library.seccomp_export_bpf(context, file.fileno()):
            raise SandboxError("libseccomp could not write the filter.")
        library.seccomp_release(context)
        file.seek(0)
        return file.read().hex()
