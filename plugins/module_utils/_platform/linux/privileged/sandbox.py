"""Root's end of a sandbox that systemd has started and that waits to be admitted.

The service, every run and the probe all pass through here.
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

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch, Machine
from ...._model.layout import CGROUP_ROOT
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...._state.manifest import runtime_folder
from ...._system.commands import run
from ...._system.linux.processes import Process
from ...._system.linux.sockets import peer_of
from ...._system.posix import wire
from . import confinement_check, seccomp_filters
from .systemd import failure_cause
from .tier_hooks import TierHooks

START_SECONDS, END_SECONDS = 120, 30


class Sandbox:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.pid = peer_of(channel)[0]
        self._handle = -1
        self._lifeline: socket.socket | None = None

    @classmethod
    def start(cls, plan: Plan, launch: LinuxLaunch, purpose: str, slice_unit: str, tier: TierHooks) -> Sandbox:
        """Starts a transient unit with the settings that the service's unit file has."""
        instance, serial = confinement_check.instance_of(launch), os.urandom(4).hex()
        unit = layout.transient_unit(
            plan["name"], purpose, plan["generation"], f"{launch['id']}-{serial}" if "instance" in launch else serial
        )
        address = os.path.join(runtime_folder("waiting"), serial)
        settings = [*launch["needs"], *launch["settings"], ("Slice", slice_unit), *layout.channel_settings(address)]
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            try:
                listener.listen()
                listener.settimeout(START_SECONDS)
                done = run(
                    "systemd-run", "--quiet", "--collect", f"--unit={unit}", f"--description=Agent {plan['name']} ({purpose})",
                    *(f"--property={key}={value}" for key, value in settings), "--", *tier.start_command(launch), check=False,
                )  # fmt: skip
                sandbox = None if done.returncode else cls(listener.accept()[0])
            finally:
                os.unlink(address)
        if not sandbox or not sandbox.greet():
            cause = (
                failure_cause(unit, layout.network_unit(instance), layout.gateway_unit(instance, "socket"))
                or done.stderr.decode(errors="replace").strip()
            )
            raise SandboxError(f"{launch.get('engine', 'systemd')} could not build the sandbox: {cause}")
        return sandbox

    def greet(self) -> bool:
        """Whether the stub came up. From here on its fence is complete."""
        self.channel.settimeout(START_SECONDS)
        words = self.channel.recv(64).split()
        self.channel.settimeout(None)
        if words[:1] != [b"ready"]:
            return False
        self.take_hold(is_filtered=words[1:] == [b"filtered"])
        return True

    def take_hold(self, is_filtered: bool) -> None:
        self.is_filtered = is_filtered
        self.pid = confinement_check.stub_of(self.pid)
        self._handle = os.pidfd_open(self.pid)
        self.process = Process(self.pid)
        self._cgroup = self.process.read("cgroup").rpartition("0::")[2].strip()
        self.unit = os.path.basename(self._cgroup)

    def check_confinement(self, launch: LinuxLaunch) -> list[CheckResult]:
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
        argv: Sequence[str | bytes],
        variables: dict[str, str],
        directory: str,
        streams: Sequence[int] = (),
        umask: int | None = None,
        machine: Machine | None = None,
        ends_with_us: bool = True,
    ) -> None:
        """Starts the command, in a virtual `machine` if one is described. Strings are UTF-8 in any locale, and may stand for other bytes."""

        orders = {
            "argv": [word if isinstance(word, str) else word.decode(errors="surrogateescape") for word in argv],
            "environment": variables,
            "directory": directory,
            "umask": umask,
            "machine": machine,
            "filter": seccomp_filters.unnamed_file_program(),
        }
        if ends_with_us:
            with self._tie_lifeline() as far_end:
                wire.send(self.channel, orders, [*streams, far_end.fileno()])
        else:
            wire.send(self.channel, orders)

    def _tie_lifeline(self) -> socket.socket:
        """However this process ends, the kernel then kills the stub, even one that the agent has frozen."""
        self._lifeline, far_end = socket.socketpair()
        fcntl.fcntl(far_end, fcntl.F_SETOWN, self.pid)
        fcntl.fcntl(far_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(far_end, fcntl.F_SETFL, os.O_ASYNC)
        return far_end

    def pass_on(self, signals: bytes) -> None:
        with contextlib.suppress(OSError):
            self.channel.send(signals, socket.MSG_DONTWAIT)

    def refuse(self, cause: str) -> None:
        with contextlib.suppress(OSError):
            wire.send(self.channel, {"refused": cause})

    def finish(self) -> None:
        with contextlib.suppress(OSError), self.channel:
            wire.send(self.channel, {"refused": None})

    def is_alive(self, after_seconds: float = 0) -> bool:
        return not select.select([self._handle], [], [], after_seconds)[0]

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            signal.pidfd_send_signal(self._handle, signal.SIGKILL)

    def end(self) -> None:
        """Returns once nothing runs in it. The agent shares the stub's account and can freeze it, so a stub that stays is killed."""
        self.channel.close()
        if self.is_alive(after_seconds=1):
            self.kill()
        os.close(self._handle)
        self._handle = -1
        if self._lifeline:
            self._lifeline.close()
        # systemd kills what the stub leaves, and then removes the folder.
        with (
            contextlib.suppress(OSError),
            open(f"{CGROUP_ROOT}{self._cgroup}/cgroup.events", "rb", buffering=0) as events,
        ):
            deadline = time.monotonic() + END_SECONDS
            while b"populated 1" in os.pread(events.fileno(), 256, 0) and time.monotonic() < deadline:
                select.select([], [], [events], 0.005)
