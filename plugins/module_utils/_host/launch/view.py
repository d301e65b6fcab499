"""Furnishes the empty root of a waiting sandbox with what its plan shows.

Everything goes by descriptor: no link is followed, any path works, and no mount appears on the host.
"""

from __future__ import annotations

import contextlib
import glob
import os
import stat
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._engine.errors import SandboxError
from ..._engine.fence import LOADER_PATHS, SYSTEM_FOLDERS
from ..._engine.paths import is_within, open_trusted
from . import idmap, kernel
from .mounts import mount_points

# An entry has a `path` inside and a `kind`:
#   system     the host's own, read-only, if it exists; a link stays a link; `path` is a pattern
#   own        `source`, one of our files or folders
#   grant      the host's own, idmapped from `owner` if that is set
#   link       a link to `target`
#   empty      an empty folder
#   terminals  pseudo-terminals apart from the host's
#   hide       a cover that cannot be opened
Entry = dict[str, Any]

INERT = kernel.NO_SETUID | kernel.NO_DEVICES
COVERS = "/run/systemd/inaccessible"


class Piece(NamedTuple):
    entry: Entry
    mount: int = -1


class View:
    def __init__(self, entries: list[Entry], agent_id: int) -> None:
        self._agent_id = agent_id
        self._entries = entries
        self._mount_points = mount_points()
        self._pieces: list[Piece] = []
        self._descriptors = contextlib.ExitStack()

    def __enter__(self) -> View:
        """Opens every source, so that a missing one stops the launch before anything starts."""
        with self._descriptors:
            for entry in self._entries:
                try:
                    self._pieces += self._open(entry)
                except OSError as error:
                    if not entry.get("optional"):
                        raise SandboxError(f"{entry.get('source', entry['path'])} cannot be used: {error.strerror or error}.") from None
            kept = self._descriptors.pop_all()
        self._descriptors = kept
        return self

    def __exit__(self, *_details: object) -> None:
        self._descriptors.close()

    def attach(self, pid: int) -> None:
        def furnish() -> None:
            kernel.call("setns", os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), kernel.CLONE_NEWNS)
            _Root().furnish(self._pieces)

        kernel.in_child(furnish)

    def _keep(self, fd: int) -> int:
        self._descriptors.callback(os.close, fd)
        return fd

    def _open(self, entry: Entry) -> Iterator[Piece]:
        kind, path = entry["kind"], entry["path"]
        if kind == "system":
            for match in sorted(glob.glob(path)):
                if os.path.islink(match):
                    yield Piece({"kind": "link", "path": match, "target": os.readlink(match)})
                else:
                    yield Piece({**entry, "path": match}, self._clone(match, writable=False))
        elif kind == "own":
            yield Piece(entry, self._clone(entry["source"], entry.get("write", False)))
        elif kind == "grant":
            yield Piece(entry, self._open_grant(entry))
            # A grant takes no mount beneath it along, which would bare what that mount covers on the host.
            for beneath in self._mount_points:
                if beneath != path and is_within(beneath, path):
                    yield from self._open({"kind": "empty" if os.path.isdir(beneath) else "hide", "path": beneath, "optional": True})
        elif kind == "empty":
            yield Piece(entry, self._keep(kernel.new_mount("tmpfs", INERT, mode="755", size="1m")))
        elif kind == "terminals":
            yield Piece(entry, self._keep(kernel.new_mount("devpts", kernel.NO_SETUID, ptmxmode="666", mode="600", max="256")))
        elif kind == "hide":
            yield Piece(entry, self._clone(f"{COVERS}/{'dir' if os.path.isdir(path) else 'reg'}", writable=False))
        else:
            yield Piece(entry)

    def _clone(self, source: str, writable: bool, exact: bool = False) -> int:
        opened = open_trusted(source)
        self._keep(opened.fd)
        if exact and opened.links:
            raise SandboxError(f"{opened.links[0][0]} has become a link since the deploy. Deploy again.")
        mount = self._keep(kernel.clone_mount(opened.fd))
        kernel.set_attributes(mount, add=INERT | (0 if writable else kernel.READ_ONLY))
        return mount

    def _open_grant(self, entry: Entry) -> int:
        mount = self._clone(entry["path"], entry["write"], exact=True)
        if owner := entry["owner"]:
            if os.fstat(mount).st_uid != owner["uid"]:
                raise SandboxError(f"{entry['path']} has changed its owner since the deploy. Deploy again.")
            # Root's group is never lent.
            idmap.apply(mount, self._agent_id, owner["uid"], owner["gid"] or self._agent_id, entry["write"])
        elif not entry["write"]:
            # Only to shut the sockets in it, which not every file system allows.
            with contextlib.suppress(OSError):
                idmap.apply(mount, self._agent_id, self._agent_id, self._agent_id, writable=False)
        return mount


class _Root:
    """The sandbox's file tree, seen from inside its mount namespace while nothing of the agent's runs there."""

    def __init__(self) -> None:
        # For each mount, whether it is the sandbox's own scaffolding. Nothing is ever created in any other.
        self._scaffolding = dict.fromkeys(("/", "/tmp", "/var/tmp"), True)
        self._scaffolding.update(dict.fromkeys((*SYSTEM_FOLDERS, *LOADER_PATHS, "/dev", "/proc", "/sys"), False))
        self._to_seal = [os.open(path, os.O_PATH) for path in ("/", "/run") if os.path.ismount(path)]
        self._pinned: set[str] = set()

    def furnish(self, pieces: list[Piece]) -> None:
        os.umask(0o022)
        kernel.set_attributes(self._to_seal[0], recursive=True)
        for mount in self._to_seal:
            kernel.set_attributes(mount, clear=kernel.READ_ONLY)
        for entry, mount in pieces:
            try:
                if entry["kind"] == "link":
                    self._link(entry["path"], entry["target"])
                elif entry["kind"] == "hide":
                    self._hide(entry["path"], mount)
                else:
                    self._mount(entry, mount)
            except OSError as error:
                if not (entry.get("optional") and isinstance(error, FileNotFoundError)):
                    verb = "hidden" if entry["kind"] == "hide" else "shown"
                    raise SandboxError(f"{entry['path']} cannot be {verb}: {error.strerror}.") from None
        for mount in self._to_seal:
            kernel.set_attributes(mount, add=kernel.READ_ONLY)

    def _is_scaffolding(self, path: str) -> bool:
        return self._scaffolding[max((mount for mount in self._scaffolding if is_within(path, mount)), key=len)]

    def _reach(self, path: str, create: str | None = None) -> int:
        """Opens `path` without following any link. `create` is what to make of it if it is missing."""
        if path == "/":
            return os.open("/", os.O_PATH)
        folder, name = os.path.split(path)
        parent = self._reach(folder, create and "folder")
        try:
            if create and self._is_scaffolding(folder):
                with contextlib.suppress(FileExistsError):
                    if create == "folder":
                        os.mkdir(name, 0o755, dir_fd=parent)
                    else:
                        os.mknod(name, 0o644, dir_fd=parent)
            return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        finally:
            os.close(parent)

    def _mount(self, entry: Entry, mount: int) -> None:
        path, is_empty = entry["path"], entry["kind"] == "empty"
        if entry["kind"] == "system" and (path in SYSTEM_FOLDERS or not self._is_scaffolding(os.path.dirname(path))):
            return
        place = self._reach(path, "folder" if stat.S_ISDIR(os.fstat(mount).st_mode) else "file")
        kernel.attach(mount, place)
        os.close(place)
        self._scaffolding[path] = is_empty
        if is_empty:
            self._to_seal.append(mount)

    def _link(self, path: str, target: str) -> None:
        if not self._is_scaffolding(os.path.dirname(path)):
            return
        os.close(self._reach(os.path.dirname(path), "folder"))
        # systemd bound /lib and its like as second copies, in which a hidden path would show.
        if path in SYSTEM_FOLDERS and not os.path.islink(path) and os.path.isdir(path):
            kernel.detach(path)
            os.rmdir(path)
        if not os.path.lexists(path):
            os.symlink(target, path)

    def _hide(self, path: str, cover: int) -> None:
        # A mount point cannot be renamed, so the agent cannot move the path from under the next launch's cover.
        parts = path.split("/")
        for ancestor in ("/".join(parts[:depth]) for depth in range(2, len(parts))):
            folder = self._reach(ancestor)
            if ancestor not in self._pinned and not self._is_scaffolding(ancestor) and not os.fstatvfs(folder).f_flag & os.ST_RDONLY:
                pin = kernel.clone_mount(folder, recursive=True)
                kernel.attach(pin, folder)
                os.close(pin)
                self._pinned.add(ancestor)
            os.close(folder)
        place = self._reach(path)
        if stat.S_ISLNK(os.fstat(place).st_mode):
            raise SandboxError(f"{path} cannot be hidden: it has become a link since the deploy.")
        kernel.attach(cover, place)
        os.close(place)
