"""The first process of a virtual machine, as the guest's root. It does there what systemd and the launcher do outside.

It builds a sandbox on the disk, in which the usual stub runs the command. It stays on the RAM disk itself, with the
host's Python, so an image needs nothing of ours.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import select
import signal
import socket
import struct
import termios
import time
from collections.abc import Callable

from ...._model.errors import SandboxError
from ...._model.linux.vm_layout import TERMINAL, GuestConfig, MonitorEvent
from ...._system.exits import OWN_FAILURE
from ...._system.linux.terminals import open_terminal
from ...._system.linux.vm_link import LONGEST_MESSAGE, Link, in_thread
from ..privileged.mounting import OpenMounts
from ..privileged.tier_hooks import NATIVE
from . import files, network

PORT_SECONDS = 60
RNDADDENTROPY, RNDRESEEDCRNG = 0x40085203, 0x5207
# Called in a child, with a socket to this process and a function that makes the disk the child's root.
RunStub = Callable[[socket.socket, GuestConfig, Callable[[], None]], int]


def main(run_stub: RunStub) -> int:
    files.mount_kernel_folders()
    link = Link(_open_port(), LONGEST_MESSAGE)
    link.send({"up": True})
    messages = link.messages()
    config: GuestConfig = next(messages)
    try:
        run = _Run(link, config, run_stub)
    except (SandboxError, OSError) as error:
        link.send({"refused": str(error)})
        for _message in messages:
            pass  # The monitor ends the machine.
        return OWN_FAILURE
    for event in messages:
        run.handle(event)
    return 0


def _open_port() -> int:
    """Wait until the driver has made the port and seen the monitor at its other end, and open it."""
    deadline, port = time.monotonic() + PORT_SECONDS, -1
    while time.monotonic() < deadline:
        if port < 0 and (found := glob.glob("/dev/vport*p1")):
            with contextlib.suppress(OSError):
                port = os.open(found[0], os.O_RDWR)
        if port >= 0 and select.select([], [port], [], 0.01)[1]:
            return port
        time.sleep(0.005)
    raise SandboxError("the port to the monitor never opened.")


def _seed_kernel(seed: bytes) -> None:
    """Give the kernel entropy from the host, since a machine that has just booted has little of its own."""
    with open("/dev/urandom", "wb") as pool:
        fcntl.ioctl(pool, RNDADDENTROPY, struct.pack("ii", 8 * len(seed), len(seed)) + seed)
        fcntl.ioctl(pool, RNDRESEEDCRNG)


class _Run:
    def __init__(self, link: Link, config: GuestConfig, run_stub: RunStub) -> None:
        self._link, self._config, self._terminal = link, config, -1
        time.clock_settime(time.CLOCK_REALTIME, config["time"])
        _seed_kernel(bytes.fromhex(config["seed"]))
        socket.sethostname(config["hostname"])
        await_network = network.start(config)
        files.mount_shares(config["shares"])
        self._channel, stub_end = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os._exit(run_stub(stub_end, config, files.enter_disk))
            except (SandboxError, OSError) as error:
                stub_end.sendall(str(error).encode(errors="replace"))
            finally:
                os._exit(OWN_FAILURE)
        stub_end.close()
        if (answer := self._channel.recv(4096)) != b"ready":
            raise SandboxError(f"the disk cannot be used: {answer.decode()}")
        with OpenMounts(config["machine"]["view"], config["machine"]["id"]) as mounts:
            mounts.attach(self._pid, NATIVE)
        await_network()
        self._connect_streams()
        in_thread(self._report_status)
        in_thread(_reap_orphans)

    def _connect_streams(self) -> None:
        """Make a pipe or a terminal for each stream, and join one end to the link and the other to the stub."""
        streams, uid = self._config["streams"], self._config["machine"]["id"]
        inner, outer = {}, {}
        if terminal := self._config["terminal"]:
            self._terminal, inner[TERMINAL] = open_terminal(self._pid, uid)
            outer[TERMINAL] = self._terminal
            termios.tcsetattr(self._terminal, termios.TCSANOW, terminal["modes"])
            self.handle({"size": terminal["size"]})
        for number in set(streams) - {TERMINAL}:
            reader, writer = os.pipe()
            inner[number], outer[number] = (reader, writer) if number == 0 else (writer, reader)
            # So that the agent can open /dev/stdin and /dev/stdout.
            os.fchown(inner[number], uid, uid)
        self._link.receive_stream(streams[0], os.dup(outer[streams[0]]))
        self._readers = [self._link.send_stream(number, os.dup(outer[number])) for number in set(streams[1:])]
        socket.send_fds(self._channel, [b"\0"], [inner[number] for number in streams])
        for fd in {*inner.values(), *outer.values()} - {self._terminal}:
            os.close(fd)

    def handle(self, event: MonitorEvent) -> None:
        with contextlib.suppress(OSError):
            if "size" in event:
                fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, bytes.fromhex(event["size"]))
            elif self._config["is_service"]:
                os.kill(self._pid, event["signal"])
            else:
                self._channel.send(bytes([event["signal"]]))

    def _report_status(self) -> None:
        """Report each stop of the command, and its end once all of its output and files have reached the host."""
        status = int(signal.SIGKILL)
        with contextlib.suppress(OSError, ValueError, IndexError):
            for line in self._channel.makefile("rb"):
                if not os.WIFSTOPPED(reported := int(line.split()[1])):
                    status = reported
                    break
                self._link.send({"status": reported})
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        for reader in self._readers:
            reader.join()
        files.flush_shares(self._config["shares"])
        self._link.send({"status": status})


def _reap_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
