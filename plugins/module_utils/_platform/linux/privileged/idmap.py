"""Idmapped mounts, through which an agent uses somebody's folder without any owner being changed."""

from __future__ import annotations

import functools
import os

from ...._model.errors import SandboxError
from ...._system.files import read_text
from ...._system.linux import kernel

# A line of a uid_map: the first id on disk, the first id as the agent sees it, and how many.
Extent = tuple[int, int, int]


def swapped(first: int, second: int, ranges: list[tuple[int, int]]) -> list[Extent]:
    """Return a map that exchanges two ids, and leaves the rest of `ranges`, each a (start, count), as they are."""
    special = sorted({first, second})
    extents = [(number, first + second - number, 1) for number in special]
    for start, count in ranges:
        edges = [start - 1, *(number for number in special if start <= number < start + count), start + count]
        extents += [(low + 1, low + 1, high - low - 1) for low, high in zip(edges, edges[1:]) if high - low > 1]
    return extents


def _own_ranges(kind: str) -> list[tuple[int, int]]:
    lines = map(str.split, read_text(f"/proc/self/{kind}_map").splitlines())
    return [(int(start), int(count)) for start, _outer, count in lines]


@functools.cache
def _user_namespace(uids: tuple[Extent, ...], gids: tuple[Extent, ...]) -> int:
    """Return a descriptor of a new user namespace with these maps. A child holds it while they are written."""
    (ready, announce), (wait, release) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(release)
            kernel.call("unshare", kernel.CLONE_NEWUSER)
            os.write(announce, b"!")
            os.read(wait, 1)
        finally:
            os._exit(0)
    os.close(announce)
    try:
        if not os.read(ready, 1):
            # Not an OSError, which callers take to mean that the file system cannot be idmapped.
            raise SandboxError("The host does not let root make a user namespace. Raise user.max_user_namespaces.")
        for kind, extents in (("uid", uids), ("gid", gids)):
            with open(f"/proc/{pid}/{kind}_map", "w", encoding="ascii") as stream:
                stream.write("".join(f"{disk} {seen} {count}\n" for disk, seen, count in extents))
        return os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
    finally:
        for fd in (ready, wait, release):
            os.close(fd)
        os.waitpid(pid, 0)


def namespace_for(agent: int, uid: int, gid: int, writable: bool) -> int:
    # A read-only mount still lets sockets connect and FIFOs be written. A file whose group is unmapped allows neither.
    gids = swapped(gid, agent, _own_ranges("gid")) if writable else [(agent, agent, 1)]
    return _user_namespace(tuple(swapped(uid, agent, _own_ranges("uid"))), tuple(gids))


def apply(mount: int, agent: int, uid: int, gid: int, writable: bool) -> None:
    """Show the files of `uid` and `gid` as the agent's, and store the agent's as theirs."""
    kernel.set_attributes(mount, add=kernel.IDMAP, user_namespace=namespace_for(agent, uid, gid, writable))


def is_supported(fd: int) -> bool:
    try:
        mount = kernel.clone_mount(fd)
        try:
            apply(mount, 0, 0, 0, writable=False)
        finally:
            os.close(mount)
    except (OSError, SandboxError):
        return False
    return True
