"""Furnishes the empty root of a waiting sandbox with what its plan shows.

Everything goes by descriptor: no link is followed, any path works, and no mount appears on the host.
"""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import stat
from collections.abc import Callable, Iterator

from ...._model.errors import SandboxError
from ...._model.mounts import MountSpec, OpenMount, mount_order
from ...._model.paths import is_within
from ...._system.linux import kernel
from ...._system.linux.kernel import INERT
from ...._system.linux.mount_table import mount_points
from ...._system.trusted_paths import open_trusted
from ...posix.privileged.person import Person
from . import idmap, temp_folders
from .sandbox_root import SandboxRoot
from .tier_hooks import NATIVE, TierHooks


class OpenMounts:
    def __init__(self, entries: list[MountSpec], agent_id: int, lender: Person | None = None) -> None:
        self._agent_id, self._lender = agent_id, lender
        self._entries = sorted(entries, key=mount_order)
        self._mount_points = mount_points()
        self._pieces: list[OpenMount] = []
        self._descriptors = contextlib.ExitStack()

    def __enter__(self) -> OpenMounts:
        """Opens every source, so that a missing one stops the launch before anything starts."""
        with self._descriptors:
            for entry in self._entries:
                try:
                    self._pieces += self._open(entry)
                except OSError as error:
                    if not entry.get("optional"):
                        raise SandboxError(
                            f"{entry.get('source', entry['path'])} cannot be used: {error.strerror or error}."
                        ) from None
            kept = self._descriptors.pop_all()
        self._descriptors = kept
        return self

    def __exit__(self, *_details: object) -> None:
        self._descriptors.close()

    def attach(self, pid: int, tier: TierHooks) -> None:
        self._pieces = [
            OpenMount(piece.entry, self._open_temp(piece.entry, pid)) if piece.entry["kind"] == "temp" else piece
            for piece in self._pieces
        ]
        self._inside(pid, SandboxRoot.furnish, tier)

    def mend(self, pid: int) -> None:
        """For a sandbox whose command runs already. Nothing is created."""
        self._inside(pid, SandboxRoot.mend, NATIVE)

    def _inside(self, pid: int, work: Callable[[SandboxRoot, list[OpenMount]], None], tier: TierHooks) -> None:
        image = next((piece for piece in self._pieces if piece.entry["kind"] == "image"), None)

        def enter() -> None:
            tier.enter(pid, image.mount if image else -1)
            work(
                SandboxRoot(self._agent_id, is_image=bool(image)),
                [piece for piece in self._pieces if piece is not image],
            )

        kernel.in_child(enter)

    def _keep(self, fd: int) -> int:
        self._descriptors.callback(os.close, fd)
        return fd

    def _open(self, entry: MountSpec) -> Iterator[OpenMount]:
        kind, path = entry["kind"], entry["path"]
        if kind == "system":
            for match in sorted(glob.glob(path)):
                if os.path.islink(match):
                    yield OpenMount({"kind": "link", "path": match, "target": os.readlink(match)})
                else:
                    yield OpenMount({**entry, "path": match}, self._clone(match, writable=False))
        elif kind == "image" and entry["source"]:
            yield OpenMount(entry, self._keep(open_trusted(entry["source"]).fd))
        elif kind == "own":
            yield OpenMount(entry, self._clone(entry["source"], entry.get("write", False)))
        elif kind in ("grant", "lent"):
            source: str = entry.get("source") or path
            yield OpenMount(entry, self._open_grant(entry) if kind == "grant" else self._borrow(source, entry["write"]))
            # Neither takes a mount beneath it along, which would bare what that mount covers on the host.
            for beneath in self._mount_points:
                if beneath != source and is_within(beneath, source):
                    yield from self._open(
                        {
                            "kind": "empty" if os.path.isdir(beneath) else "hide",
                            "path": path + beneath[len(source) :],
                            "optional": True,
                        }
                    )
        elif kind == "empty":
            yield OpenMount(entry, self._keep(kernel.new_mount("tmpfs", INERT, mode="755", size="1m")))
        elif kind == "terminals":
            yield OpenMount(
                entry, self._keep(kernel.new_mount("devpts", kernel.NO_SETUID, ptmxmode="666", mode="600", max="256"))
            )
        elif kind == "device":
            node = self._keep(open_trusted(path).fd)
            if not stat.S_ISCHR(os.fstat(node).st_mode):
                raise SandboxError(f"{path} is no longer a device. Deploy again.")
            yield OpenMount(entry, self._keep(kernel.clone_mount(node)))
        else:
            yield OpenMount(entry)

    def _open_temp(self, entry: MountSpec, pid: int) -> int:
        temp_folders.sweep([entry])
        try:
            return self._clone(temp_folders.make_folder(entry, pid), writable=True)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            # An agent that has filled its volume must still start, if only to clear up and to be proved.
            return self._keep(kernel.new_mount("tmpfs", INERT, mode="1777", size="1m"))

    def _clone(self, source: str, writable: bool, exact: bool = False) -> int:
        opened = open_trusted(source)
        self._keep(opened.fd)
        if exact and opened.links:
            raise SandboxError(f"{opened.links[0][0]} has become a link since the deploy. Deploy again.")
        return self._mount_of(opened.fd, writable)

    def _mount_of(self, fd: int, writable: bool) -> int:
        mount = self._keep(kernel.clone_mount(fd))
        kernel.set_attributes(mount, add=INERT | (0 if writable else kernel.READ_ONLY))
        return mount

    def _borrow(self, source: str, writable: bool) -> int:
        """The person opens it, following no link, and the agent gets no more than the person's own rights in it."""
        if not (person := self._lender):
            raise SandboxError(f"{source} has nobody to lend it.")
        with person.impersonated():
            opened = open_trusted(source)
            found = os.fstat(self._keep(opened.fd))
            wanted = os.R_OK | os.W_OK * writable | os.X_OK * stat.S_ISDIR(found.st_mode)
            is_usable = os.access(f"/proc/self/fd/{opened.fd}", wanted, effective_ids=True)
        if opened.path != source or not is_usable or not (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
            raise SandboxError(f"{source} is not a file or folder that {person.name} may use.")
        mount = self._mount_of(opened.fd, writable)
        # The agent has one group. In a folder that a team shares, it stands for the team's.
        is_teams = found.st_gid in person.groups and (found.st_mode & stat.S_ISGID or found.st_uid != person.uid)
        try:
            idmap.apply(
                mount,
                self._agent_id,
                person.uid,
                (found.st_gid if is_teams else person.gid) or self._agent_id,
                writable,
            )
        except OSError:
            if writable:
                raise SandboxError(
                    f"{source} lies on a file system that cannot be idmapped. Use a checkout on ext4, XFS or Btrfs."
                ) from None
        return mount

    def _open_grant(self, entry: MountSpec) -> int:
        mount = self._clone(entry["path"], entry["write"], exact=True)
        if owner := entry["owner"]:
            if os.fstat(mount).st_uid != owner["uid"]:
                raise SandboxError(f"{entry['path']} has changed its owner since the deploy. Deploy again.")
            # Root's group is never lent.
            idmap.apply(mount, self._agent_id, owner["uid"], owner["gid"] or self._agent_id, entry["write"])
        elif not entry["write"] or "granted_to" in entry:
            # To shut the sockets in it, and to let a person's instance pass for the agent's account. Not every file system allows it.
            with contextlib.suppress(OSError):
                account = entry.get("granted_to", self._agent_id)
                idmap.apply(mount, self._agent_id, account, account, entry["write"])
        return mount
