"""What every container of ours has in common: its control socket, its mounts, and the options that confine it."""

from __future__ import annotations

import os
import socket
from collections.abc import Sequence

from ....._model import layout
from ....._system.linux.sockets import peer_of
from . import host_python

SOCKET_FOLDER = f"{layout.RUNTIME}/doors"
# Every container of ours has this label, with its image's id as the value.
LABEL = "aiagent.sandbox.image"


class Container:
    """A container that is about to start, with the control socket on which its first process will report.

    The socket lies in a folder of root's, so only the container in which it is mounted can reach it.
    """

    def __init__(self, instance: str, uid: int, suffix: str = "") -> None:
        self.instance, self.uid, self.serial = instance, uid, os.urandom(6).hex()
        self.name = f"agent-sandbox.{instance}.{suffix or self.serial}"
        self._socket_path = f"{SOCKET_FOLDER}/{self.serial}"
        os.makedirs(SOCKET_FOLDER, 0o700, exist_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(self._socket_path)
        os.chown(self._socket_path, uid, uid)
        self.listener.listen(1)

    def close(self) -> None:
        """Remove the control socket. The container itself runs on."""
        self.listener.close()
        os.unlink(self._socket_path)

    def accept(self) -> tuple[socket.socket, int]:
        """Return the connection from the first process, and that process's pid on the host."""
        connection = self.listener.accept()[0]
        return connection, peer_of(connection)[0]

    def mounts(self) -> list[tuple[str, str]]:
        """Return the source and target of each mount that the first process needs in order to start."""
        return [
            (host_python.SOURCE, layout.INSIDE_HOST_USR),
            (layout.PROGRAM, layout.INSIDE_PROGRAM),
            (self._socket_path, layout.INSIDE_CONTROL_SOCKET),
            (os.devnull, host_python.PRELOAD),
        ]

    def run_command(self, client: Sequence[str], image_id: str, command: str, options: Sequence[str]) -> list[str]:
        """Return a `run` command for Docker or Podman. It spells out each option that a host's defaults can loosen."""
        entrypoint, *arguments = host_python.program()
        return [
            *client, "run", "--rm", "--pull=never", f"--name={self.name}", f"--label={LABEL}={image_id}",
            f"--user={self.uid}:{self.uid}", "--cap-drop=all", "--security-opt=no-new-privileges", "--read-only",
            "--ipc=private", "--userns=host", "--cgroupns=host", "--init=false", "--no-healthcheck",
            "--log-driver=none", "--workdir=/",
            # The first process changes to the agent's own AppArmor profile.
            "--security-opt=apparmor=unconfined", "--security-opt=label=disable",
            # A service that its engine has ended must count as failed, so that systemd restarts it.
            "--stop-signal=KILL", "--sig-proxy=false",
            *(f"--mount=type=bind,source={source},target={target},readonly" for source, target in self.mounts()),
            *options, *(f"--env={variable}" for variable in host_python.VARIABLES),
            f"--entrypoint={entrypoint}", image_id, *arguments, command,
        ]  # fmt: skip
