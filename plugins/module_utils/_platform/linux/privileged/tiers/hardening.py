"""Brings a new container, whatever its engine, to the state in which systemd leaves a native sandbox."""

from __future__ import annotations

import contextlib
import os
import stat

from ....._model import layout
from ....._model.paths import is_within
from ....._system.files import read_text
from ....._system.linux import kernel
from ....._system.linux.kernel import INERT
from ....._system.linux.mount_table import mounts_of
from .image_root import make_folder

KEPT_MOUNTS = ("/", "/dev", "/dev/pts", "/dev/mqueue")
HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
KERNEL_SYMBOLS = "/proc/kallsyms"


def move_to_own_cgroup(pid: int) -> None:
    """Move the process into the cgroup of the caller."""
    own = read_text("/proc/self/cgroup").rpartition("0::")[2].strip()
    with open(f"{layout.CGROUP_ROOT}{own}/cgroup.procs", "w", encoding="ascii") as members:
        members.write(str(pid))


def remove_engine_mounts(pid: int) -> None:
    """Unmount the image's volumes, the engine's files and secrets, and the host's /usr. The launcher checks after."""
    paths = [mount.path for mount in mounts_of(pid)]

    def inside() -> None:
        mask = kernel.clone_mount(os.open("/run/systemd/inaccessible/reg", os.O_PATH))
        program = kernel.clone_mount(os.open(layout.PROGRAM, os.O_PATH))
        kernel.enter_mount_namespace(pid)
        os.umask(0o022)
        root = os.open("/", os.O_PATH)
        kernel.set_attributes(root, recursive=True)
        kernel.set_attributes(root, clear=kernel.READ_ONLY)
        for path in reversed(paths):
            if path not in (*KEPT_MOUNTS, *HARMLESS_DEVICES) and not is_within(path, "/proc"):
                # This fails for a mount that has gone with the one above it.
                with contextlib.suppress(OSError):
                    kernel.detach(path)
        _remove_devices()
        for path in TEMP_FOLDERS:
            kernel.attach(kernel.new_mount("tmpfs", INERT, mode="1777"), make_folder(path))
        if os.path.exists(KERNEL_SYMBOLS) and KERNEL_SYMBOLS not in paths:
            kernel.attach(mask, os.open(KERNEL_SYMBOLS, os.O_PATH))
        _mount_program(program)
        for mount in (root, os.open("/run", os.O_PATH), program):
            kernel.set_attributes(mount, add=INERT | kernel.READ_ONLY)

    kernel.in_child(inside)


def _remove_devices() -> None:
    for folder, children, files in os.walk("/dev"):
        children[:] = [name for name in children if not os.path.ismount(f"{folder}/{name}")]
        for path in (f"{folder}/{name}" for name in files):
            if stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFCHR, stat.S_IFBLK) and path not in HARMLESS_DEVICES:
                os.unlink(path)


def _mount_program(program: int) -> None:
    kernel.attach(kernel.new_mount("tmpfs", INERT, mode="755"), make_folder("/run"))
    os.mkdir(layout.RUNTIME)
    os.mknod(layout.INSIDE_PROGRAM)
    kernel.attach(program, os.open(layout.INSIDE_PROGRAM, os.O_PATH))
