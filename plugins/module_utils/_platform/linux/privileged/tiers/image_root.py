"""Gives a waiting sandbox an image for its root. Places to mount on are made in an overlay, so the shared image never changes."""

from __future__ import annotations

import os
import stat

from ....._system.linux import kernel
from ....._system.linux.kernel import INERT

# What systemd has made for the sandbox, and which comes along.
CARRIED = ("/dev", "/proc", "/sys", "/run", "/tmp", "/var/tmp")
SCRATCH = "/run/systemd"


def overlay_of(image: int) -> int:
    """A mount that is attached nowhere. This process is left in a mount namespace of its own."""
    # Only this way does the folder come along into the new namespace. A path could also hold the colons that part layers.
    os.fchdir(image)
    kernel.call("unshare", kernel.CLONE_NEWNS)
    kernel.set_attributes(os.open("/", os.O_PATH), recursive=True)
    kernel.attach(kernel.new_mount("tmpfs", INERT, mode="755"), os.open(SCRATCH, os.O_PATH))
    for name in ("upper", "work"):
        os.mkdir(f"{SCRATCH}/{name}")
    os.chmod(f"{SCRATCH}/upper", 0o755)
    return kernel.new_mount("overlay", INERT, lowerdir=".", upperdir=f"{SCRATCH}/upper", workdir=f"{SCRATCH}/work")


def pivot_to(overlay: int) -> None:
    """From inside the sandbox's mount namespace. The stub moves along, and the host's programs are gone."""
    os.umask(0o022)
    old_root = os.open("/", os.O_PATH)
    kernel.set_attributes(old_root, recursive=True)
    carried = {
        path: kernel.clone_mount(os.open(path, os.O_PATH), recursive=True) for path in CARRIED if os.path.ismount(path)
    }
    kernel.attach(overlay, os.open("/tmp", os.O_PATH))
    os.fchdir(overlay)
    kernel.call("pivot_root", b".", b".")
    kernel.detach(".")
    os.chdir("/")
    for path, mount in carried.items():
        kernel.attach(mount, make_folder(path))


def make_folder(path: str) -> int:
    """Opens a folder of the image's own. A link or a file in its way is removed, never followed."""
    if path != "/":
        os.close(make_folder(os.path.dirname(path)))
        if os.path.lexists(path) and not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
        os.makedirs(path, exist_ok=True)
    return os.open(path, os.O_PATH | os.O_NOFOLLOW)
