"""Root's end of a sandbox that systemd has started and that waits to be admitted.

The service, every run, the probe and an install all pass through here.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import socket
import time
from collections.abc import Sequence

from ...._model.launch import LinuxLaunch, Machine
from ...._model.layout import CGROUP_ROOT
from ...._model.results import CheckResult
from ...._model.stub_messages import LinuxCommand, NotAdmitted
from ...._system.linux.mount_table import mounts_of
from ...._system.linux.processes import Process
from ...._system.linux.sockets import peer_of
from ...._system.posix import wire
from . import confinement_check
from .set_id_filters import set_id_filters

START_SECONDS, END_SECONDS = 120, 30


class Sandbox:
    def __init__(self, channel: socket.socket, is_filtered: bool) -> None:
        """`channel` leads to a stub that has reported, and whose confinement is therefore complete."""
        self.channel, self.is_filtered = channel, is_filtered
        self.pid = confinement_check.stub_of(peer_of(channel)[0])
        self.pidfd = os.pidfd_open(self.pid)
        self.process = Process(self.pid)
        self._cgroup = self.process.read("cgroup").rpartition("0::")[2].strip()
        self.unit = os.path.basename(self._cgroup)
        self._kill_switch: socket.socket | None = None

    @classmethod
    def await_report(cls, channel: socket.socket) -> Sandbox | None:
        """Return None if the unit that has connected has ended."""
        channel.settimeout(START_SECONDS)
        words = channel.recv(64).split()
        channel.settimeout(None)
        # A stub says no more until it is admitted. If it has gone since, its pid may be another process's by now.
        if words[:1] != [b"ready"] or select.select([channel], [], [], 0)[0]:
            return None
        return cls(channel, is_filtered=words[1:] == [b"filtered"])

    def check_confinement(self, launch: LinuxLaunch) -> list[CheckResult]:
        """Check the stub itself. That is all for a probe, which runs outside the agent's slice."""
        return [
            *confinement_check.check_process(self.process, launch),
            confinement_check.check_no_other_mounts(self.process),
            confinement_check.check_filter(self.is_filtered),
        ]

    def check_for_admission(self, launch: LinuxLaunch) -> list[CheckResult]:
        """Return all that must hold before an agent may start in it."""
        return [
            *self.check_confinement(launch),
            *confinement_check.check_slice(self.process, launch),
            *confinement_check.check_limits(launch),
        ]

    def release(
        self,
        argv: list[str],
        variables: dict[str, str],
        directory: str,
        streams: Sequence[int] = (),
        umask: int | None = None,
        machine: Machine | None = None,
        ends_with_us: bool = True,
        setting: dict[str, str] | None = None,
    ) -> None:
        """Let the stub start the command. With `ends_with_us`, the sandbox is killed when this process ends."""
        command = LinuxCommand(
            argv=argv,
            environment=variables,
            directory=directory,
            umask=umask,
            machine=machine,
            setting=setting or {},
            set_id=set_id_filters(mounts_of(self.pid)),
        )
        if not ends_with_us:
            wire.send(self.channel, command)
            return
        # When our end closes, the kernel sends KILL to the other end's owner. That ends even a frozen stub.
        self._kill_switch, theirs = socket.socketpair()
        with theirs:
            fcntl.fcntl(theirs, fcntl.F_SETOWN, self.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
            wire.send(self.channel, command, [*streams, theirs.fileno()])

    def refuse(self, cause: str | None) -> None:
        """Tell the stub to exit, and to log the cause. Without one, it exits with success."""
        with contextlib.suppress(OSError), self.channel:
            wire.send(self.channel, NotAdmitted(refused=cause))

    def pass_on(self, signals: bytes) -> None:
        with contextlib.suppress(OSError):
            self.channel.send(signals, socket.MSG_DONTWAIT)

    def is_alive(self, after_seconds: float = 0) -> bool:
        return not select.select([self.pidfd], [], [], after_seconds)[0]

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            signal.pidfd_send_signal(self.pidfd, signal.SIGKILL)

    def end(self) -> None:
        """Return once nothing runs in the sandbox."""
        self.channel.close()
        # The agent has the stub's account, and can freeze it.
        if self.is_alive(after_seconds=1):
            self.kill()
        os.close(self.pidfd)
        self.pidfd = -1
        if self._kill_switch:
            self._kill_switch.close()
        # systemd kills whatever the stub leaves, and then removes the cgroup.
        path, deadline = f"{CGROUP_ROOT}{self._cgroup}/cgroup.events", time.monotonic() + END_SECONDS
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as events:
            while b"populated 1" in os.pread(events.fileno(), 256, 0) and time.monotonic() < deadline:
                select.select([], [], [events], 0.005)
