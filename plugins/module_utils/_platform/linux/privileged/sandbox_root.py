"""Builds a sandbox's file tree, from inside its mount namespace. No link in it is ever followed."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.layout import LOADER_PATHS, SYSTEM_FOLDERS
from ...._model.mounts import MountSpec, OpenMount
from ...._model.paths import is_within
from ...._system.linux import kernel
from ...._system.trusted_paths import open_trusted
from . import etc_overlay, masks, noexec

WHOLE_FUSE_MOUNT = f"{layout.INSIDE_MASKS}/fuse"


class SandboxRoot:
    def __init__(self, agent_id: int, is_image: bool) -> None:
        self._agent_id, self._is_image = agent_id, is_image
        # For each mount, the owner of the mount points that are created in it. With None, nothing is created there.
        self._owners: dict[str, int | None] = dict.fromkeys(("/dev", "/proc", "/sys"))
        self._owners.update(dict.fromkeys(("/", "/tmp", "/var/tmp"), 0))
        if not is_image:
            self._owners.update(dict.fromkeys(SYSTEM_FOLDERS + LOADER_PATHS))
        self._to_seal: list[int] = []
        self._pinned: set[str] = set()
        # The mounts in the agent's home. What lies in them is reached from these descriptors, which no rename misleads.
        self._in_home: dict[str, int] = {}

    def populate(self, mounts: list[OpenMount]) -> None:
        """Make the empty root writable, place the mounts, and seal it again. Nothing of the agent's runs here yet."""
        os.umask(0o022)
        self._to_seal = [os.open(path, os.O_PATH) for path in ("/", "/run") if os.path.ismount(path)]
        if any(each.entry["kind"] == "device" for each in mounts):
            self._to_seal.append(os.open("/dev", os.O_PATH))
        kernel.set_attributes(self._to_seal[0], recursive=True)
        for mount in self._to_seal:
            kernel.set_attributes(mount, clear=kernel.READ_ONLY)
        noexec.lift_from_temp_folders()
        masks.prepare(self._agent_id)
        self._place(mounts)
        for mount in self._to_seal:
            kernel.set_attributes(mount, add=kernel.READ_ONLY)

    def add_while_running(self, mounts: list[OpenMount]) -> None:
        self._owners = {"/": None}
        self._place(mounts)

    def add_to_fuse_server(self, mounts: list[OpenMount], shares: Iterable[str]) -> None:
        os.umask(0o022)
        self._owners.update(dict.fromkeys(shares))
        self._place(mounts)

    def _place(self, mounts: list[OpenMount]) -> None:
        for entry, mount, data in mounts:
            kind = entry["kind"]
            try:
                if (kind == "hide" and not entry.get("movable")) or entry.get("pinned"):
                    self._pin_ancestors(entry["path"])
                if kind == "link":
                    self._link(entry["path"], entry["target"])
                elif kind == "device":
                    self._device(entry["path"], mount)
                elif kind in ("packaged", "layered"):
                    # Without overlayfs, the sandbox has only the other mounts in /etc.
                    with contextlib.suppress(OSError):
                        self._mount(entry, etc_overlay.overlay_of(mount))
                elif kind == "fuse":
                    self._mount(entry, _part_of_fuse(mount, entry))
                elif kind == "hide":
                    self._hide(entry)
                else:
                    self._mount(entry, self._text_file(data) if kind in ("text", "trust") else mount)
            except OSError as error:
                if not (entry.get("optional") and isinstance(error, (FileNotFoundError, NotADirectoryError))):
                    action = "hidden" if kind == "hide" else "shown"
                    raise SandboxError(f"{entry['path']} cannot be {action}: {error.strerror}.") from None

    def _owner_in(self, folder: str) -> int | None:
        return self._owners[max((mount for mount in self._owners if is_within(folder, mount)), key=len)]

    def _is_ours(self, folder: str) -> bool:
        """Return True for a folder on a file system that was made for this sandbox and belongs to root."""
        return self._owner_in(folder) == 0

    def _open(self, path: str, create: int = 0) -> int:
        """Open `path` one name at a time. If it is missing and `create` is a file type, create it and its parents."""
        if path == "/":
            return os.open("/", os.O_PATH)
        if path in self._in_home:
            return os.dup(self._in_home[path])
        folder, name = os.path.split(path)
        parent, owner = self._open(folder, stat.S_IFDIR if create else 0), self._owner_in(folder)
        try:
            if create and owner:
                return self._open_in_home(parent, path, create)
            if create and owner == 0:
                if self._is_image or is_within(folder, "/etc"):
                    _remove_other_type(parent, name, create)
                _make_mount_point(parent, name, create)
            return self._look_up(parent, name)
        finally:
            os.close(parent)

    def _look_up(self, parent: int, name: str) -> int:
        try:
            return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        except PermissionError:
            # A read grant leaves the group unmapped. Root cannot enter a private folder in it, but the agent can.
            os.seteuid(self._agent_id)
            try:
                return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
            finally:
                os.seteuid(0)

    def _open_in_home(self, parent: int, path: str, kind: int) -> int:
        """Open or create a name in the agent's home, where another of its runs may be renaming things just now."""
        folder, name = os.path.split(path)
        if folder not in self._owners:
            masks.pin(parent)
        _move_other_type(parent, name, kind)
        is_new = _make_mount_point(parent, name, kind)
        place = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        is_mounted = any(os.path.sameopenfile(place, mount) for mount in self._in_home.values())
        if is_mounted or stat.S_IFMT(os.fstat(place).st_mode) != kind:
            raise SandboxError(f"another run changed {path} just now. Try again.")
        if is_new:
            kernel.call("fchownat", place, b"", self._agent_id, self._agent_id, kernel.EMPTY_PATH)
        return place

    def _mount(self, entry: MountSpec, mount: int) -> None:
        path = entry["path"]
        # Where an image has its own, such as a GPU's runtime, the host's is left out.
        if entry["kind"] == "system" and self._is_image and os.path.lexists(path):
            return
        if entry["kind"] == "system" and (path in SYSTEM_FOLDERS or not self._is_ours(os.path.dirname(path))):
            return
        place = self._open(path, stat.S_IFDIR if stat.S_ISDIR(os.fstat(mount).st_mode) else stat.S_IFREG)
        if entry.get("pinned") and stat.S_ISLNK(os.fstat(place).st_mode):
            raise SandboxError(f"{path} cannot be protected: it has become a link.")
        noexec.lift_if_ours(entry, mount, place)
        kernel.attach(mount, place)
        os.close(place)
        if self._owner_in(os.path.dirname(path)) == self._agent_id:
            self._in_home[path] = mount
        if entry["kind"] in ("empty", "temp", "packaged", "layered"):
            self._owners[path] = 0
        else:
            self._owners[path] = self._agent_id if path == layout.INSIDE_HOME or entry.get("is_home") else None
        if entry["kind"] in ("empty", "packaged", "layered"):
            self._to_seal.append(mount)

    def _device(self, path: str, mount: int) -> None:
        """Make a node that gives the agent the rights which the host gives to the device's group and to others."""
        found = os.fstat(mount)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            os.mknod(path, stat.S_IFCHR | (found.st_mode << 3 | found.st_mode << 6) & 0o600, found.st_rdev)
            os.chown(path, self._agent_id, self._agent_id)
        except PermissionError:
            # A host that is itself an unprivileged container can only pass on its own node.
            os.mknod(path, stat.S_IFREG)
            kernel.attach(mount, self._open(path))

    def _text_file(self, data: bytes) -> int:
        os.makedirs(layout.INSIDE_TEXTS, 0o700, exist_ok=True)
        with open(f"{layout.INSIDE_TEXTS}/{len(os.listdir(layout.INSIDE_TEXTS))}", "xb") as file:
            file.write(data)
        mount = kernel.clone_mount(os.open(file.name, os.O_PATH))
        kernel.set_attributes(mount, add=kernel.READ_ONLY)
        return mount

    def _link(self, path: str, target: str) -> None:
        folder, name = os.path.split(path)
        if self._owner_in(folder) is None:
            return
        parent = self._open(folder, stat.S_IFDIR)
        # systemd bound /lib and its like as second copies, in which a hidden path would show.
        if path in SYSTEM_FOLDERS and not self._is_image and not os.path.islink(path) and os.path.isdir(path):
            kernel.detach(path)
            os.rmdir(path)
        with contextlib.suppress(FileExistsError):
            os.symlink(target, name, dir_fd=parent)
        os.close(parent)

    def _pin_ancestors(self, path: str) -> None:
        """Keep the agent from moving the path to where the next launch would not look for it."""
        parts = path.split("/")
        for ancestor in ("/".join(parts[:depth]) for depth in range(2, len(parts))):
            # Root's own folders cannot be moved, and those in the home are pinned when a mount point is made in them.
            if ancestor in self._owners or ancestor in self._pinned or self._owner_in(ancestor) is not None:
                continue
            folder = self._open(ancestor)
            if not stat.S_ISDIR(os.fstat(folder).st_mode):
                raise SandboxError(f"{path} cannot be protected: {ancestor} is not a folder.")
            if not os.fstatvfs(folder).f_flag & os.ST_RDONLY:
                masks.pin(folder)
            self._pinned.add(ancestor)
            os.close(folder)

    def _hide(self, entry: MountSpec) -> None:
        place = self._open(entry["path"])
        if not stat.S_ISLNK(os.fstat(place).st_mode):
            masks.mask(place, self._agent_id if entry.get("owned_by_agent") else 0)
        elif not entry.get("matched"):
            raise SandboxError(f"{entry['path']} cannot be hidden: it has become a link.")
        else:
            # Its target has a mask of its own, which the next launch finds only through this link.
            masks.pin(place)
        os.close(place)


def _part_of_fuse(mount: int, entry: MountSpec) -> int:
    """Only an attached mount can be cloned, so the whole is first attached where only root can reach it."""
    if not os.path.lexists(WHOLE_FUSE_MOUNT):
        os.mkdir(WHOLE_FUSE_MOUNT)
        kernel.attach(mount, os.open(WHOLE_FUSE_MOUNT, os.O_PATH))
    opened = open_trusted(WHOLE_FUSE_MOUNT + entry["path"])
    part = kernel.clone_mount(opened.fd)
    kernel.set_attributes(part, add=0 if entry["write"] else kernel.READ_ONLY)
    return part


def _remove_other_type(parent: int, name: str, kind: int) -> None:
    """An image or /etc may have a link where the mount plan needs a file or a folder, as resolv.conf often is."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode) not in (kind, stat.S_IFDIR):
            os.unlink(name, dir_fd=parent)


def _move_other_type(parent: int, name: str, kind: int) -> None:
    """Whatever the agent has put in the way in its home must neither be lost nor keep it from starting."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode) != kind:
            os.rename(name, f"{name[:100]}.displaced-{os.urandom(4).hex()}", src_dir_fd=parent, dst_dir_fd=parent)


def _make_mount_point(parent: int, name: str, kind: int) -> bool:
    """Return False if the name exists already."""
    with contextlib.suppress(FileExistsError):
        if kind == stat.S_IFDIR:
            os.mkdir(name, 0o755, dir_fd=parent)
        else:
            os.mknod(name, 0o644, dir_fd=parent)
        return True
    return False
