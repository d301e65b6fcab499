"""The seccomp filters that keep an agent from leaving a working set-uid or set-gid program in a grant or a checkout.

Such a bit counts on the host, where the folder is not mounted nosuid. systemd's RestrictSUIDSGID= would also break
set-gid folders and openat2(), and it overlooks O_TMPFILE.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
import stat
from collections.abc import Iterator

from ...._model.errors import SandboxError
from ...._model.paths import inside_any
from ...._model.stub_messages import SetIdFilters
from ...._system.linux.mount_table import Mount
from ...._system.linux.seccomp import NEW_LISTENER
from .seccomp_filters import ALLOW, ERROR, MASKED_EQUALS, NOTIFY, Rule, compile_filter, has_bit, libseccomp, number_of

REFUSED, MISSING = ERROR | errno.EPERM, ERROR | errno.ENOSYS
NO_OPENAT2: Rule = ("openat2", MISSING, [])
SET_ID_BITS = (stat.S_ISUID, stat.S_ISGID)
# For each call, the argument that is the mode. mkdir() needs no rule, since the kernel drops these bits from its mode.
CREATING = {"creat": 1, "mknod": 1, "mknodat": 2}
OPENING = {"open": 2, "openat": 3}
CHANGING = {"chmod": 1, "fchmod": 1, "fchmodat": 2, "fchmodat2": 2}
SETTING_ATTRIBUTES = ("setxattr", "lsetxattr", "fsetxattr")
# An ACL's value has four bytes, and eight more for each entry.
HAS_SIZE_OF_ACL = (3, MASKED_EQUALS, 7, 4)
# The Linux version from which a file system clears the bits whenever a file grows. Before it, fallocate() kept them.
CLEARS_BITS_SINCE = {"ext4": (5, 18), "xfs": (5, 18), "btrfs": (5, 18), "tmpfs": (6, 1), "overlay": (6, 2)}


def set_id_filters(mounts: list[Mount]) -> SetIdFilters:
    """Return the filters for a sandbox with these mounts. `_inside/linux/set_id_guard.py` installs one of them."""
    return _filters(allows_openat2=growth_clears_bits(mounts, os.uname().release))


def compile_ahead() -> None:
    """Spare each child of this process the compiling. If it fails here, it fails again there, with its cause."""
    with contextlib.suppress(SandboxError):
        for allows_openat2 in (True, False):
            _filters(allows_openat2=allows_openat2)


@functools.cache
def _filters(*, allows_openat2: bool) -> SetIdFilters:
    library = libseccomp()
    guarded = [*_creation_rules(), *_chmod_rules(NOTIFY)]
    guarded += [(name, NOTIFY, [HAS_SIZE_OF_ACL]) for name in SETTING_ATTRIBUTES]
    # This takes the size in memory, where a filter cannot read.
    guarded.append(("setxattrat", MISSING, []))
    # Once the agent has killed the stub, a listener of its own could approve the calls that were meant for the stub.
    guarded.append(("seccomp", ERROR | errno.EBUSY, [has_bit(1, NEW_LISTENER)]))
    if not allows_openat2:
        guarded.append(NO_OPENAT2)
    names = (*CHANGING, *SETTING_ATTRIBUTES, "seccomp")
    return {
        "guarded": compile_filter(library, ALLOW, guarded),
        "strict": strict_filter(),
        "numbers": {name: number_of(library, name) for name in names},
    }


def strict_filter() -> str:
    """Return the filter that refuses these bits on folders too, and so needs no listener."""
    return compile_filter(libseccomp(), ALLOW, [*_creation_rules(), *_chmod_rules(REFUSED), NO_OPENAT2])


def growth_clears_bits(mounts: list[Mount], kernel_release: str) -> bool:
    """Return True if no set-id file that starts empty can get content, wherever the host could see it.

    Only then is openat2() safe, since it takes the mode of a new file in memory, where a filter cannot read.
    """
    version = tuple(map(int, re.findall(r"\d+", kernel_release)[:2]))
    shared = {mount.file_system for mount in mounts if not mount.read_only and not _is_private(mount.path)}
    return all(name in CLEARS_BITS_SINCE and version >= CLEARS_BITS_SINCE[name] for name in shared)


def _is_private(path: str) -> bool:
    return path in ("/tmp", "/var/tmp") or inside_any(path, ("/dev", "/proc", "/sys"))


def _creation_rules() -> Iterator[Rule]:
    for bit in SET_ID_BITS:
        yield from ((name, REFUSED, [has_bit(mode, bit)]) for name, mode in CREATING.items())
        for flag in (os.O_CREAT, os.O_TMPFILE & ~os.O_DIRECTORY):
            for name, mode in OPENING.items():
                yield name, REFUSED, [has_bit(mode - 1, flag), has_bit(mode, bit)]


def _chmod_rules(action: int) -> Iterator[Rule]:
    return ((name, action, [has_bit(mode, bit)]) for name, mode in CHANGING.items() for bit in SET_ID_BITS)
