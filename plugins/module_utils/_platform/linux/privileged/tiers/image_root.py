"""Makes an image the root of a waiting sandbox. Mount points are made in an overlay, so the image never changes."""

from __future__ import annotations

import os
import stat

from ....._system.linux import kernel
from ....._system.linux.kernel import INERT

# The mounts that systemd has made for the sandbox, which move to the new root.
KEPT_MOUNTS = ("/dev", "/proc", "/sys", "/run", "/tmp", "/var/tmp")
SCRATCH = "/run/systemd"


def overlay_of(image: int) -> int:
    """Return a detached overlay of the open folder `image`. This leaves the process in a new mount namespace."""
    # Only a working directory follows into the new namespace. A path could also hold colons, which separate layers.
    os.fchdir(image)
    kernel.call("unshare", kernel.CLONE_NEWNS)
    kernel.set_attributes(os.open("/", os.O_PATH), recursive=True)
    kernel.attach(kernel.new_mount("tmpfs", INERT, mode="755"), os.open(SCRATCH, os.O_PATH))
    for name in ("upper", "work"):
        os.mkdir(f"{SCRATCH}/{name}")
    os.chmod(f"{SCRATCH}/upper", 0o755)
    return kernel.new_mount("overlay", INERT, lowerdir=".", upperdir=f"{SCRATCH}/upper", workdir=f"{SCRATCH}/work")


def pivot_to(overlay: int) -> None:
    """Change the root of this mount namespace, and so of the stub in it. The host's programs are then gone."""
    os.umask(0o022)
    old_root = os.open("/", os.O_PATH)
    kernel.set_attributes(old_root, recursive=True)
    paths = filter(os.path.ismount, KEPT_MOUNTS)
    kept = {path: kernel.clone_mount(os.open(path, os.O_PATH), recursive=True) for path in paths}
    kernel.attach(overlay, os.open("/tmp", os.O_PATH))
    kernel.pivot_to(overlay)
    for path, mount in kept.items():
        kernel.attach(mount, make_folder(path))


def make_folder(path: str) -> int:
    """Open a folder of the image's, or make it. A link or a file in its way is removed, never followed."""
    if path != "/":
        os.close(make_folder(os.path.dirname(path)))
        if os.path.lexists(path) and not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
        os.makedirs(path, exist_ok=True)
    return os.open(path, os.O_PATH | os.O_NOFOLLOW)
