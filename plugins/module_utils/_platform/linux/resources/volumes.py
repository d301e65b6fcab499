"""A folder that can hold only so much, because it is a file system of its own, kept in one file beside it."""

from __future__ import annotations

import os

from ...._engine.agent_folders import delete_tree
from ...._engine.host_files import Link
from ...._engine.reconcile import Resource, State
from ...._model.errors import SandboxError
from ...._model.layout import UNIT_FOLDER, VOLUME_TEMP
from ...._model.paths import is_within
from ...._system.commands import error_output, output, run
from ...._system.files import make_folders, read_text, unlink, write_atomically
from ...._system.linux.mount_table import mounts_of
from .units import Manager, Unit

MOUNT_OPTIONS = "loop,nosuid,nodev"
# One inode for every 8 KiB, since checkouts and package caches are made of small files.
FORMAT_OPTIONS = ("-qF", "-t", "ext4", "-m", "0", "-i", "8192", "-E", "nodiscard,lazy_itable_init=0")


class Volume(Resource):
    """Without a `size`, it is a plain folder.

    A change of size copies the content to a new place, and then switches to it by renaming or deleting the image:
    whenever the image exists, it holds the content. So a change can be interrupted at any point.
    """

    def __init__(self, path: str, size: int | None, manager: Manager, purge: bool = False) -> None:
        self.key = f"volume at {path}"
        self.path, self.size, self.purge = os.path.realpath(path), size, purge
        self._manager = manager
        stem = os.path.join(os.path.dirname(self.path), f".{os.path.basename(path)}")
        self._image, self._next_image, self._staging = f"{stem}.img", f"{stem}.img.next", f"{stem}.staging"
        # While this file exists, whatever the plain folder holds is also in the image, if there is an image.
        self._copied_mark = f"{stem}.copied"

    def observe(self) -> State:
        size = self._present_size()
        is_clean = not any(map(os.path.lexists, (self._next_image, self._staging, self._copied_mark)))
        is_mounted = bool(size) and self._is_mounted() and not any(unit.drift() for unit in self._units())
        return {"size": size, "mounted": is_mounted, "settled": is_clean}

    def desired(self) -> State:
        return {"size": self.size, "mounted": bool(self.size), "settled": True}

    def removed(self) -> State:
        return {"size": None, "mounted": False, "settled": True}

    def needs_agent_stopped(self) -> bool:
        return self._present_size() != self.size or os.path.exists(self._copied_mark)

    def apply(self, before: State | None) -> None:
        self._resize(self.size)

    def remove(self) -> None:
        if self.purge and self._present_size():
            self._unmount()
            unlink(self._image)
        self._resize(None)

    def _resize(self, size: int | None) -> None:
        self._clean_up()
        try:
            if self._present_size() != size:
                self._move(size)
        finally:
            self._clean_up()
            if self._present_size():
                self._mount()

    def _present_size(self) -> int | None:
        return os.path.getsize(self._image) if os.path.exists(self._image) else None

    def _is_mounted(self) -> bool:
        try:
            device = os.stat(self.path).st_dev
            image = read_text(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
        except FileNotFoundError:
            return False
        return image.strip() == self._image

    def _units(self) -> tuple[Unit, Link]:
        name = output("systemd-escape", "--path", "--suffix=mount", self.path).strip()
        image, path = (text.replace("%", "%%") for text in (self._image, self.path))
        settings = f"What={image}\nWhere={path}\nType=ext4\nOptions={MOUNT_OPTIONS}\n"
        # Wanted and not required, so that a damaged volume cannot keep the host from booting.
        link = Link(f"{UNIT_FOLDER}/local-fs.target.wants/{name}", f"{UNIT_FOLDER}/{name}")
        return Unit(name, f"# Managed by aiagent.sandbox.\n[Mount]\n{settings}", self._manager), link

    def _mount(self) -> None:
        for unit in self._units():
            if unit.drift():
                unit.apply(None)
        if not self._is_mounted():
            make_folders(self.path)
            done = run("mount", "-t", "ext4", "-o", MOUNT_OPTIONS, self._image, self.path, check=False)
            if done.returncode:
                remedy = "Copy it, and then check it with e2fsck -f."
                raise SandboxError(f"{self._image} cannot be mounted. {remedy} {error_output(done)}")

    def _unmount(self) -> None:
        if self._is_mounted() and run("umount", self.path, check=False).returncode:
            raise SandboxError(f"{self.path} is in use. Close what is open in it, and try again.")
        for unit in self._units():
            unit.remove()

    def _move(self, size: int | None) -> None:
        had_image = bool(self._present_size())
        make_folders(self.path)
        if had_image:
            self._mount()
        # An administrator's own disk there would be emptied once its content was copied.
        own_mounts = 1 if had_image else 0
        if len([mount for mount in mounts_of() if is_within(mount.path, self.path)]) > own_mounts:
            problem = f"Something is mounted at or in {self.path}, so its content cannot be moved."
            raise SandboxError(f"{problem} Unmount that.")
        delete_tree(f"{self.path}/{VOLUME_TEMP}")
        self._copy_to_staging(size)
        if had_image:
            self._unmount()
        if not (had_image and size):
            write_atomically(self._copied_mark, b"", 0o600)
        if size:
            os.rename(self._next_image, self._image)
        else:
            delete_tree(self.path)
            os.rename(self._staging, self.path)
            unlink(self._image)
        run("sync", "--file-system", os.path.dirname(self.path))

    def _copy_to_staging(self, size: int | None) -> None:
        os.mkdir(self._staging, 0o700)
        if size:
            self._format(size)
            run("mount", "-t", "ext4", "-o", MOUNT_OPTIONS, self._next_image, self._staging)
            os.rmdir(f"{self._staging}/lost+found")
        if (done := run("cp", "--archive", "--", f"{self.path}/.", self._staging, check=False)).returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition(": ")[2]
            remedy = "Free space there or on the host."
            raise SandboxError(f"What {self.path} holds could not be moved ({cause}), and stays as it was. {remedy}")
        if size:
            run("umount", self._staging)
        run("sync", "--file-system", self._staging)

    def _format(self, size: int) -> None:
        """Allocate all the space now. In a sparse file, writes would be lost when the host's disk fills."""
        with open(os.open(self._next_image, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as image:
            image.truncate(size)
            run("mke2fs", *FORMAT_OPTIONS, self._next_image)
            try:
                os.posix_fallocate(image.fileno(), 0, size)
            except OSError as error:
                problem = f"{size >> 20} MiB cannot be set aside for {self.path}: {error.strerror}."
                raise SandboxError(f"{problem} Make room, or lower limits.disk.") from None

    def _clean_up(self) -> None:
        """Delete what a move has left behind, whether or not it finished."""
        if os.path.ismount(self._staging):
            run("umount", self._staging)
        if os.path.lexists(self._staging):
            delete_tree(self._staging)
        unlink(self._next_image)
        if os.path.exists(self._copied_mark) and self._present_size():
            self._unmount()
            delete_tree(self.path)
        unlink(self._copied_mark)
