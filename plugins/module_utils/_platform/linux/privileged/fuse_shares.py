"""Shares a person's paths through FUSE, for one run, where their file system cannot be idmapped.

Such a share, and every mount beneath it, goes into the server's mount namespace, at the path that it has in the
sandbox. The sandbox gets the result. A mask must not lie on top of FUSE, because the kernel drops it when a lookup of
its name fails, and an agent can bring that about.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
from typing import BinaryIO

from ...._model.errors import SandboxError
from ...._model.linux.file_systems import FUSE_DEVICE, FUSE_SUBTYPE, SNAPSHOT_FOLDERS
from ...._model.mounts import OpenMount
from ...._model.paths import folders_above, inside_any, is_within
from ...._system.linux import kernel
from ...._system.linux.mount_table import mounts_of, open_mount_table
from ...posix.privileged.person import Person
from . import fuse_server
from .sandbox_root import SandboxRoot

SET_SECUREBITS, KEEP_CAPABILITIES_ON_SETUID = 28, 0x4
END_SECONDS = 10


class FuseShares:
    """The server starts with the first share, so a run that has none pays nothing."""

    def __init__(self, person: Person, agent_id: int, takes_all: bool = False) -> None:
        """With `takes_all`, shares that could be idmapped come here too. The proof uses that."""
        self._person, self._agent_id, self.takes_all = person, agent_id, takes_all
        self._gid = person.gid
        # The sandbox's paths at which FUSE is mounted.
        self.paths: set[str] = set()
        # The detached FUSE mount, and the server's root folder and table of mounts.
        self._mount = self._root = -1
        self.table: BinaryIO | None = None
        self._cleanup = contextlib.ExitStack()

    def close(self) -> None:
        """Call this once the sandbox has ended, and before the person's worker cleans up."""
        self._cleanup.close()

    def is_beneath(self, path: str) -> bool:
        return any(path != share and is_within(path, share) for share in self.paths)

    def forget(self, path: str) -> None:
        """Note that something else is mounted over `path` in the sandbox."""
        self.paths = {share for share in self.paths if not is_within(share, path)}

    def add(self, path: str, gid: int, writable: bool) -> int:
        """Return the detached FUSE mount, which has this path once place() has been called."""
        if self._mount < 0:
            self._device = self._cleanup.enter_context(open(FUSE_DEVICE, "r+b", buffering=0))  # noqa: SIM115
            options = {"fd": str(self._device.fileno()), "rootmode": "40000", "user_id": "0", "group_id": "0"}
            options.update(subtype=FUSE_SUBTYPE, allow_other="", default_permissions="")
            self._mount = kernel.new_mount("fuse", kernel.INERT, **options)
            self._cleanup.callback(os.close, self._mount)
        # The server has one group for the agent's new files. That is a team's only if the agent works in its folder.
        if writable and self._gid == self._person.gid:
            self._gid = gid
        self.paths.add(path)
        return self._mount

    def _start_server(self) -> None:
        # With no other holder of the connection, requests fail as soon as the server has gone.
        with self._device:
            self._server = fuse_server.start(self._device.fileno(), self._person, self._gid, self._agent_id)
        self._cleanup.callback(self._end_server)
        self._root = os.open(f"/proc/{self._server.pid}/root", os.O_PATH)
        self._cleanup.callback(os.close, self._root)
        self.table = self._cleanup.enter_context(open_mount_table(self._server.pid))

    def _end_server(self) -> None:
        """On SIGTERM it removes the files that were deleted while they were open."""
        for end in (self._server.terminate, self._server.kill):
            end()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._server.wait(END_SECONDS)
                return

    def place(self, mounts: list[OpenMount]) -> None:
        """Mount these in the server's namespace."""
        # bindfs goes by name, and another run can swap a folder for a link, which must not lead it anywhere.
        for each in mounts:
            if each.mount >= 0:
                kernel.set_attributes(each.mount, add=kernel.NO_SYMLINKS)

        if not self.table:
            self._start_server()
        if self._server.poll() is not None:
            raise SandboxError("bindfs, which shares your files with the agent, has ended.")
        mounts = mounts + self._snapshot_masks(mounts)

        def place() -> None:
            kernel.enter_mount_namespace(self._server.pid)
            # An NFS server trusts the person and not root, while mounting takes root's capabilities.
            kernel.call("prctl", SET_SECUREBITS, KEEP_CAPABILITIES_ON_SETUID, None, None, None)
            with self._person.impersonated():
                SandboxRoot(self._person.uid, is_image=False).add_to_fuse_server(mounts, self.paths)

        kernel.in_child(place)

    def _snapshot_masks(self, mounts: list[OpenMount]) -> list[OpenMount]:
        """What a mount covers would still show in the snapshots of each folder above it."""
        above = folders_above(each.entry["path"] for each in mounts)
        paths = [f"{folder}/{name}" for folder in above if inside_any(folder, self.paths) for name in SNAPSHOT_FOLDERS]
        masked = {mount.path for mount in mounts_of(self._server.pid) if mount.is_mask}
        return [
            OpenMount({"kind": "hide", "path": path, "optional": True, "matched": True, "movable": True})
            for path in paths
            if path not in masked
        ]

    def lstat(self, path: str) -> os.stat_result:
        """Look at a path as the server would, without waiting for the server, which the person can stop."""
        with self._person.impersonated():
            return os.lstat(path.lstrip("/"), dir_fd=self._root)
