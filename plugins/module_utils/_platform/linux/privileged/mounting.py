"""Opens the sources of a mount plan on the host, and mounts them in a sandbox.

Everything goes by descriptor: no link is followed, any path works, and no mount appears on the host.
"""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import stat
from collections.abc import Iterator

from ...._model.errors import SandboxError
from ...._model.linux.file_systems import SHARED_BY_FUSE
from ...._model.mounts import MountSpec, OpenMount, Owner, mount_order
from ...._model.paths import is_within
from ...._model.trust_stores import FORMATS
from ...._system.linux import kernel
from ...._system.linux.kernel import INERT
from ...._system.linux.mount_table import mount_around, mount_points
from ...._system.trusted_paths import open_trusted
from ...posix.privileged.person import Person
from . import etc_overlay, idmap, temp_folders
from .fuse_shares import FuseShares
from .sandbox_root import SandboxRoot
from .tier_hooks import TierHooks


class OpenMounts:
    """Entering the block opens every source, so that a missing one stops the launch before anything starts."""

    def __init__(
        self, entries: list[MountSpec], agent_id: int, person: Person | None = None, fuse: FuseShares | None = None
    ) -> None:
        self._entries, self._agent_id, self._person = sorted(entries, key=mount_order), agent_id, person
        self._host_mounts = mount_points()
        self._mounts: list[OpenMount] = []
        self._fuse = fuse
        # These go to the FUSE server instead of the sandbox.
        self._served: list[OpenMount] = []
        self._descriptors = contextlib.ExitStack()

    def __enter__(self) -> OpenMounts:
        with self._descriptors as opened:
            for entry in self._entries:
                if self._fuse:
                    self._fuse.forget(entry["path"])
                try:
                    for each in self._open(entry):
                        (self._served if self._is_served(each.entry) else self._mounts).append(each)
                except OSError as error:
                    if not entry.get("optional"):
                        source = entry.get("source") or entry["path"]
                        raise SandboxError(f"{source} cannot be used: {error.strerror or error}.") from None
            if self._fuse and self._served:
                self._fuse.place(self._served)
            self._descriptors = opened.pop_all()
        return self

    def __exit__(self, *_details: object) -> None:
        self._descriptors.close()

    def attach(self, pid: int, tier: TierHooks) -> None:
        """Populate the sandbox of the stub `pid`, in which nothing of the agent's runs yet."""
        image = next((each for each in self._mounts if each.entry["kind"] == "image"), None)
        mounts = [
            OpenMount(each.entry, self._open_temp(each.entry, pid)) if each.entry["kind"] == "temp" else each
            for each in self._mounts
            if each is not image
        ]

        def populate() -> None:
            tier.enter(pid, image.mount if image else -1)
            SandboxRoot(self._agent_id, is_image=bool(image)).populate(mounts)

        kernel.in_child(populate)

    def attach_while_running(self, pid: int) -> None:
        """Mount over paths that exist in a sandbox whose command runs already. Nothing is created there."""

        def add() -> None:
            kernel.enter_mount_namespace(pid)
            SandboxRoot(self._agent_id, is_image=False).add_while_running(self._mounts)

        kernel.in_child(add)

    def mount_at(self, path: str) -> int:
        """Return the descriptor of a mount, which stays usable after its sandbox has ended."""
        return next(each.mount for each in self._mounts if each.entry["path"] == path)

    def _is_served(self, entry: MountSpec) -> bool:
        return bool(self._fuse and self._fuse.is_beneath(entry["path"]))

    def _close_later(self, fd: int) -> int:
        self._descriptors.callback(os.close, fd)
        return fd

    def _open(self, entry: MountSpec) -> Iterator[OpenMount]:
        kind, path = entry["kind"], entry["path"]
        source = entry.get("source") or path
        if kind == "system":
            for match in sorted(glob.glob(path)):
                if os.path.islink(match):
                    yield OpenMount({"kind": "link", "path": match, "target": os.readlink(match)})
                else:
                    yield OpenMount({**entry, "path": match}, self._clone(match, writable=False))
        elif kind == "image" and entry["source"]:
            yield OpenMount(entry, self._close_later(open_trusted(source).fd))
        elif kind == "packaged":
            yield OpenMount(entry, self._close_later(etc_overlay.open_copy()))
        elif kind in ("own", "layered"):
            yield OpenMount(entry, self._clone(source, entry.get("write", False)))
        elif kind in ("grant", "lent"):
            yield OpenMount(entry, self._open_grant(entry)) if kind == "grant" else self._open_share(entry, source)
            # The mount is not recursive, so it would reveal whatever a submount covers on the host.
            for submount in self._host_mounts:
                if submount != source and is_within(submount, source):
                    mask: MountSpec = {"kind": "hide", "path": path + submount[len(source) :], "optional": True}
                    yield from self._open({**mask, "kind": "empty"} if os.path.isdir(submount) else mask)
        elif kind in ("empty", "scratch", "terminals"):
            yield OpenMount(entry, self._close_later(self._new_file_system(entry)))
        elif kind == "device":
            node = self._close_later(open_trusted(path).fd)
            if not stat.S_ISCHR(os.fstat(node).st_mode):
                raise SandboxError(f"{path} is no longer a device. Deploy again.")
            yield OpenMount(entry, self._close_later(kernel.clone_mount(node)))
        else:
            yield OpenMount(entry, data=self._data(entry))

    def _new_file_system(self, entry: MountSpec) -> int:
        if entry["kind"] == "terminals":
            return kernel.new_mount("devpts", kernel.NO_SETUID, ptmxmode="666", mode="600", max="256")
        if entry["kind"] == "scratch":
            owner, size, files = str(self._agent_id), str(entry["size"]), str(entry["size"] >> 10)
            return kernel.new_mount("tmpfs", INERT, mode="755", uid=owner, gid=owner, size=size, nr_inodes=files)
        os.stat(entry.get("source") or "/")
        return kernel.new_mount("tmpfs", INERT, mode="755", size="1m")

    def _data(self, entry: MountSpec) -> bytes:
        if entry["kind"] != "trust":
            return entry.get("content", "").encode(errors="surrogateescape")
        hosts = b""
        if source := entry.get("source"):
            with open(f"/proc/self/fd/{self._close_later(open_trusted(source).fd)}", "rb") as file:
                hosts = file.read()
        return FORMATS[entry["form"]](hosts, entry["content"])

    def _open_temp(self, entry: MountSpec, pid: int) -> int:
        temp_folders.sweep([entry])
        try:
            return self._clone(temp_folders.make_folder(entry, pid), writable=True)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            # An agent that has filled its volume must still start, if only to clean up and to be proved.
            return self._close_later(kernel.new_mount("tmpfs", INERT, mode="1777", size="1m"))

    def _clone(self, source: str, writable: bool, allow_links: bool = True) -> int:
        opened = open_trusted(source)
        self._close_later(opened.fd)
        if opened.links and not allow_links:
            raise SandboxError(f"{opened.links[0][0]} has become a link since the deploy. Deploy again.")
        return self._bind(opened.fd, writable)

    def _bind(self, fd: int, writable: bool) -> int:
        mount = self._close_later(kernel.clone_mount(fd))
        kernel.set_attributes(mount, add=INERT if writable else INERT | kernel.READ_ONLY)
        return mount

    def _open_share(self, entry: MountSpec, source: str) -> OpenMount:
        """Open a person's path with their rights and through no link, so that the agent gets no more than they have."""
        writable, fuse = entry["write"], self._fuse
        if not (person := self._person):
            raise SandboxError(f"{source} can be shared only in a person's run.")
        with person.impersonated():
            opened = open_trusted(source)
            found = os.fstat(self._close_later(opened.fd))
            wanted = os.R_OK | (os.W_OK if writable else 0) | (os.X_OK if stat.S_ISDIR(found.st_mode) else 0)
            is_usable = kernel.may_access(opened.fd, wanted)
        if opened.path != source or not is_usable or not (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
            raise SandboxError(f"{source} is not a file or folder that {person.name} may use.")
        mount = self._bind(opened.fd, writable)
        # The agent has one group. In a folder that a team shares, that is mapped to the team's.
        is_teams = found.st_gid in person.groups and (found.st_mode & stat.S_ISGID or found.st_uid != person.uid)
        gid = found.st_gid if is_teams else person.gid
        # Root's group is never mapped to the agent.
        gid = gid or self._agent_id
        if self._is_served(entry):
            return OpenMount(entry, mount)
        if not (fuse and fuse.takes_all):
            with contextlib.suppress(OSError):
                idmap.apply(mount, self._agent_id, person.uid, gid, writable)
                return OpenMount(entry, mount)
            file_system = mount_around(source).file_system
            if not fuse or file_system not in SHARED_BY_FUSE:
                if writable:
                    raise SandboxError(_cannot_share(source, file_system))
                return OpenMount(entry, mount)
        self._served.append(OpenMount(entry, mount))
        path = entry["path"]
        holds_writable = any(each.get("write") and is_within(each["path"], path) for each in self._entries)
        served: MountSpec = {"kind": "fuse", "path": path, "write": holds_writable, "pinned": True}
        return OpenMount(served, fuse.add(path, gid, writable))

    def _open_grant(self, entry: MountSpec) -> int:
        mount = self._clone(entry["path"], entry["write"], allow_links=False)
        if self._is_served(entry):
            # The server has the person's rights, which the agent may have only where the person shares their files.
            if self._fuse and self._fuse.is_beneath(mount_around(entry["path"]).path):
                raise SandboxError(f"the grant {entry['path']} is a mount inside a checkout that cannot be idmapped.")
        elif owner := entry["owner"]:
            if os.fstat(mount).st_uid != owner["uid"]:
                raise SandboxError(f"{entry['path']} has changed its owner since the deploy. Deploy again.")
            if folder := entry.get("state_folder"):
                _make_private_folder(folder, owner)
            # Root's group is never mapped to the agent.
            idmap.apply(mount, self._agent_id, owner["uid"], owner["gid"] or self._agent_id, entry["write"])
        elif not entry["write"] or "granted_to" in entry:
            # This blocks the sockets in a read-only grant, and gives a person's instance the access that the agent's
            # own account has. Not every file system can be idmapped.
            with contextlib.suppress(OSError):
                account = entry.get("granted_to", self._agent_id)
                idmap.apply(mount, self._agent_id, account, account, entry["write"])
        return mount


def _cannot_share(source: str, file_system: str) -> str:
    remedy = "Use a checkout on ext4, XFS or Btrfs"
    if file_system in SHARED_BY_FUSE:
        remedy += ", or have an administrator install bindfs and deploy again"
    return f"{source} lies on a file system that cannot be idmapped ({file_system}). {remedy}."


def _make_private_folder(path: str, owner: Owner) -> None:
    """Only what exists can be masked. Made with the owner's rights, it is theirs, and a link gains them nothing."""
    try:
        with Person("", owner["uid"], owner["gid"], [], "").impersonated():
            os.mkdir(path, 0o700)
    except OSError as error:
        # Where the owner cannot make the folder, they keep no snapshots.
        if error.errno not in (errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EROFS):
            raise SandboxError(f"{path} cannot be made, and so not hidden: {error.strerror}.") from None
