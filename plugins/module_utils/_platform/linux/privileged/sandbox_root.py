"""A sandbox's file tree, seen from inside its mount namespace. No link in it is ever followed."""

from __future__ import annotations

import contextlib
import os
import stat

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.linux.confinement import LOADER_PATHS, SYSTEM_FOLDERS
from ...._model.mounts import MountSpec, OpenMount
from ...._model.paths import is_within
from ...._system.linux import kernel
from . import masks


class SandboxRoot:
    def __init__(self, agent_id: int, is_image: bool) -> None:
        self._agent_id, self._is_image = agent_id, is_image
        # For each mount, who owns what is created in it to mount on. In one with no owner, nothing ever is.
        self._owners: dict[str, int | None] = dict.fromkeys(("/", "/tmp", "/var/tmp"), 0)
        self._owners.update(
            dict.fromkeys((*(() if is_image else SYSTEM_FOLDERS + LOADER_PATHS), "/dev", "/proc", "/sys"), None)
        )
        self._to_seal: list[int] = []
        self._pinned: set[str] = set()

    def furnish(self, pieces: list[OpenMount]) -> None:
        """While nothing of the agent's runs here."""
        os.umask(0o022)
        self._to_seal = [os.open(path, os.O_PATH) for path in ("/", "/run") if os.path.ismount(path)]
        if any(piece.entry["kind"] == "device" for piece in pieces):
            self._to_seal.append(os.open("/dev", os.O_PATH))
        kernel.set_attributes(self._to_seal[0], recursive=True)
        for mount in self._to_seal:
            kernel.set_attributes(mount, clear=kernel.READ_ONLY)
        masks.prepare(self._agent_id)
        self._place(pieces)
        for mount in self._to_seal:
            kernel.set_attributes(mount, add=kernel.READ_ONLY)

    def mend(self, pieces: list[OpenMount]) -> None:
        self._owners = {"/": None}
        self._place(pieces)

    def _place(self, pieces: list[OpenMount]) -> None:
        for piece in pieces:
            entry, kind = piece.entry, piece.entry["kind"]
            try:
                if (kind == "hide" and not entry.get("movable")) or entry.get("pinned"):
                    self._pin_ancestors(entry["path"])
                if kind == "link":
                    self._link(entry["path"], entry["target"])
                elif kind == "device":
                    self._device(entry["path"], piece.mount)
                elif kind == "hide":
                    self._hide(entry)
                else:
                    self._mount(entry, self._text_file(entry["content"]) if kind == "text" else piece.mount)
            except OSError as error:
                if not (entry.get("optional") and isinstance(error, (FileNotFoundError, NotADirectoryError))):
                    raise SandboxError(
                        f"{entry['path']} cannot be {'hidden' if kind == 'hide' else 'shown'}: {error.strerror}."
                    ) from None

    def _owner_in(self, folder: str) -> int | None:
        return self._owners[max((mount for mount in self._owners if is_within(folder, mount)), key=len)]

    def _is_scaffolding(self, folder: str) -> bool:
        return self._owner_in(folder) == 0

    def _reach(self, path: str, create: int = 0) -> int:
        """Opens `path`. `create` is the type of file to make of it if it is missing."""
        if path == "/":
            return os.open("/", os.O_PATH)
        folder, name = os.path.split(path)
        parent = self._reach(folder, create and stat.S_IFDIR)
        try:
            if create and (owner := self._owner_in(folder)) is not None:
                if self._is_image and not owner:
                    _clear_place(parent, name, create)
                _make_place(parent, name, create, owner)
            return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        finally:
            os.close(parent)

    def _mount(self, entry: MountSpec, mount: int) -> None:
        path, is_empty = entry["path"], entry["kind"] == "empty"
        # What an image has of its own, such as a GPU's runtime, is not covered by the host's.
        if entry["kind"] == "system" and self._is_image and os.path.lexists(path):
            return
        if entry["kind"] == "system" and (path in SYSTEM_FOLDERS or not self._is_scaffolding(os.path.dirname(path))):
            return
        place = self._reach(path, stat.S_IFDIR if stat.S_ISDIR(os.fstat(mount).st_mode) else stat.S_IFREG)
        if entry.get("pinned") and stat.S_ISLNK(os.fstat(place).st_mode):
            raise SandboxError(f"{path} cannot be protected: it has become a link.")
        kernel.attach(mount, place)
        os.close(place)
        self._owners[path] = (
            0 if is_empty or entry["kind"] == "temp" else self._agent_id if path == layout.INSIDE_HOME else None
        )
        if is_empty:
            self._to_seal.append(mount)

    def _device(self, path: str, mount: int) -> None:
        """With the rights that the host gives to the device's group."""
        found = os.fstat(mount)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            os.mknod(path, stat.S_IFCHR | (found.st_mode << 3 | found.st_mode << 6) & 0o600, found.st_rdev)
            os.chown(path, self._agent_id, self._agent_id)
        except PermissionError:
            # A host that is itself an unprivileged container can only pass on its own node.
            os.mknod(path, stat.S_IFREG)
            kernel.attach(mount, self._reach(path))

    def _text_file(self, content: str) -> int:
        os.makedirs(layout.INSIDE_TEXTS, 0o700, exist_ok=True)
        with open(f"{layout.INSIDE_TEXTS}/{len(os.listdir(layout.INSIDE_TEXTS))}", "xb") as file:
            file.write(content.encode(errors="surrogateescape"))
        mount = kernel.clone_mount(os.open(file.name, os.O_PATH))
        kernel.set_attributes(mount, add=kernel.READ_ONLY)
        return mount

    def _link(self, path: str, target: str) -> None:
        folder, name = os.path.split(path)
        if not self._is_scaffolding(folder):
            return
        parent = self._reach(folder, stat.S_IFDIR)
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
            if ancestor in self._owners or ancestor in self._pinned or self._is_scaffolding(ancestor):
                continue
            folder = self._reach(ancestor)
            if not stat.S_ISDIR(os.fstat(folder).st_mode):
                raise SandboxError(f"{path} cannot be protected: {ancestor} is no folder.")
            if not os.fstatvfs(folder).f_flag & os.ST_RDONLY:
                masks.pin(folder)
            self._pinned.add(ancestor)
            os.close(folder)

    def _hide(self, entry: MountSpec) -> None:
        place = self._reach(entry["path"])
        if not stat.S_ISLNK(os.fstat(place).st_mode):
            masks.cover(place, self._agent_id if entry.get("owned_by_agent") else 0)
        elif not entry.get("matched"):
            raise SandboxError(f"{entry['path']} cannot be hidden: it has become a link.")
        else:
            # What it leads to has a cover of its own, which the next launch finds only through this link.
            masks.pin(place)
        os.close(place)


def _clear_place(parent: int, name: str, kind: int) -> None:
    """An image may have a link where the view needs a file or a folder, as /etc/resolv.conf often is."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode) not in (kind, stat.S_IFDIR):
            os.unlink(name, dir_fd=parent)


def _make_place(parent: int, name: str, kind: int, owner: int) -> None:
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode) == kind or not owner:
            return
        # Whatever the agent has put in the way in its home must not keep it from starting.
        os.rename(name, f"{name[:100]}.displaced-{os.urandom(4).hex()}", src_dir_fd=parent, dst_dir_fd=parent)
    with contextlib.suppress(FileExistsError):
        if kind == stat.S_IFDIR:
            os.mkdir(name, 0o755, dir_fd=parent)
        else:
            os.mknod(name, 0o644, dir_fd=parent)
        os.chown(name, owner, owner, dir_fd=parent, follow_symlinks=False)
