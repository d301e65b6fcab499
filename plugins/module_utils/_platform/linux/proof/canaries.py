"""The canaries that only Linux has."""

from __future__ import annotations

import contextlib
import glob
import os
import socket
import stat

from ...._core.proof.canary_site import listen_on
from ...._core.proof.checks import HIDDEN_CANARY, UNLISTED_CANARY
from ...._model import layout
from ...._model.mounts import MountSpec
from ...._system.files import unlink
from ...._system.linux import kernel
from ...posix.proof.canaries import CREATE_SEGMENT, PREFIX, REMOVE_SEGMENT, Canaries, sweep
from ...posix.proof.canary_home import CanaryHome
from ..privileged import idmap

TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
# Only root can write these. There is a choice because a checkout needs a file system that can be idmapped.
HOME_PARENTS = ("/var/lib", "/srv", "/opt", "/home")


class LinuxCanaries(Canaries):
    def __init__(self, cleanup: contextlib.ExitStack, with_home: bool) -> None:
        sweep(cleanup, HOME_PARENTS)
        _remove_devices()
        cleanup.callback(_remove_devices)
        super().__init__(cleanup, state="/var/lib", sockets="/run", temp=TEMP_FOLDERS)

        self.device: str | None = f"/dev/{self.name}"
        try:
            os.mknod(self.device, stat.S_IFCHR, os.stat(os.devnull).st_rdev)
            os.chmod(self.device, 0o666)
        except OSError:
            self.device = None  # Some containers cannot make one.
        self.abstract_socket = f"\0{self.name}"
        listen_on(cleanup, socket.AF_UNIX, self.abstract_socket)
        segment = kernel.call("shmget", self.shared_memory_key, 1, CREATE_SEGMENT)
        cleanup.callback(kernel.call, "shmctl", segment, REMOVE_SEGMENT, None)
        self.home = CanaryHome(_home_parent()) if with_home else None

    def mounts(self) -> list[MountSpec]:
        """Grant some canaries in the same way as a policy's paths."""
        inside = layout.INSIDE_CANARIES
        return [
            {"kind": "own", "path": f"{inside}/read", "source": f"{self.granted}/read"},
            {"kind": "own", "path": f"{inside}/write", "source": f"{self.granted}/write", "write": True},
            # Mounted, so that only AppArmor can refuse it.
            {"kind": "own", "path": f"{inside}/{UNLISTED_CANARY}", "source": f"{self.granted}/{UNLISTED_CANARY}"},
            {"kind": "hide", "path": f"{inside}/{HIDDEN_CANARY}"},
        ]


def _remove_devices() -> None:
    for path in glob.glob(f"/dev/{PREFIX}*"):
        unlink(path)


def _home_parent() -> str:
    parents = [parent for parent in HOME_PARENTS if os.path.isdir(parent)]
    return os.path.realpath(next(filter(_can_be_idmapped, parents), parents[0]))


def _can_be_idmapped(folder: str) -> bool:
    fd = os.open(folder, os.O_PATH)
    try:
        return idmap.is_supported(fd)
    finally:
        os.close(fd)
