"""The file trees of a virtual machine.

The first process has the outer sandbox's folders at their own paths. The agent has the disk, with those mounted in it.
"""

from __future__ import annotations

import os
import stat

from ...._model.errors import SandboxError
from ...._model.linux import vm_layout
from ...._system.linux import kernel
from ..privileged.tiers.image_root import make_folder

DISK, NEW_ROOT = "/dev/vda", "/dev/.root"
NO_SETUID, NO_DEVICES, BIND, MOVE = 0x2, 0x4, 0x1000, 0x2000
INERT = NO_SETUID | NO_DEVICES
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
DEVICE_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}


def _mount(source: str, path: str, file_system: str = "", flags: int = 0, options: str = "") -> None:
    os.close(make_folder(path))
    try:
        kernel.call("mount", os.fsencode(source), os.fsencode(path), file_system.encode(), flags, options.encode())
    except OSError as error:
        raise SandboxError(f"{path} cannot be mounted: {error.strerror}.") from None


def mount_kernel_folders() -> None:
    _mount("proc", "/proc", "proc")
    _mount("sysfs", "/sys", "sysfs")


def mount_shares(shares: list[str]) -> None:
    for index, folder in enumerate(shares):
        if folder not in vm_layout.FIRST_SHARES:
            # Only mapped files are cached, so that the host and the guest see each other's changes.
            _mount(f"share{index}", folder, "9p", INERT, f"{vm_layout.SHARE_OPTIONS},cache=mmap,posixacl")


def flush_shares(shares: list[str]) -> None:
    """Sync the shared folders, but not the disk, which is thrown away."""
    for folder in shares:
        kernel.call("syncfs", os.open(folder, os.O_RDONLY))


def enter_disk() -> None:
    """Make the disk this process's root, with a tree like the one that systemd builds for a sandbox."""
    kernel.call("unshare", kernel.CLONE_NEWNS)
    devices = {name: os.stat(f"/dev/{name}").st_rdev for name in DEVICES}
    _mount(DISK, NEW_ROOT, "ext4", INERT, "noinit_itable,nobarrier,discard")
    os.chdir(NEW_ROOT)
    _mount(".", "/", flags=MOVE)
    os.chroot(".")
    os.chmod("/", 0o755)
    _mount("proc", "/proc", "proc", INERT, "hidepid=invisible")
    _mount("tmpfs", "/run", "tmpfs", INERT, "mode=755")
    _mount("tmpfs", "/dev", "tmpfs", NO_SETUID, "mode=755")
    _mount("tmpfs", "/dev/shm", "tmpfs", INERT, "mode=1777")
    _mount("mqueue", "/dev/mqueue", "mqueue", INERT)
    os.mkdir("/dev/pts", 0o755)
    for name, number in devices.items():
        os.mknod(f"/dev/{name}", stat.S_IFCHR, number)
        os.chmod(f"/dev/{name}", 0o666)
    for name, target in DEVICE_LINKS.items():
        os.symlink(target, f"/dev/{name}")
    for path in ("/tmp", "/var/tmp"):
        os.close(make_folder(path))
        os.mkdir(fresh := f"{path}/.fresh")
        os.chmod(fresh, 0o1777)
        _mount(fresh, path, flags=BIND)
    os.close(make_folder("/sys"))
