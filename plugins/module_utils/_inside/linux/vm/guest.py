"""The first process of a virtual machine. It builds a sandbox on the disk, and has the usual stub run the command in it.

It stays on the RAM disk, with the host's Python, so an image needs nothing of ours.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import resource
import select
import signal
import socket
import struct
import sys
import termios
import threading
import time
from collections.abc import Callable

from ...._model.errors import SandboxError
from ...._model.linux import vm_layout
from ...._platform.linux.vm_guest import files, network
from ...._system.exits import OWN_FAILURE, print_error
from ...._system.linux import seccomp
from ...._system.linux.terminals import open_terminal
from ...._system.linux.vm_link import LONGEST_NOTE, Link, Note, in_thread
from ...posix.command import as_bytes, execute
from .. import container_init, stub

PORT_SECONDS = 60
ADD_ENTROPY, RESEED = 0x40085203, 0x5207
# As systemd sets it.
OPEN_FILES = (1024, 1 << 19)


def main() -> int:
    files.mount_kernel_folders()
    link = Link(_open_port(), LONGEST_NOTE)
    link.tell(up=True)
    notes = link.notes()
    orders = next(notes)
    try:
        run = _Run(link, orders)
    except (SandboxError, OSError) as error:
        link.tell(refused=str(error))
        for _note in notes:
            pass  # The monitor ends the machine.
        return OWN_FAILURE
    for note in notes:
        run.heed(note)
    return 0


def _open_port() -> int:
    """The driver makes it, and learns that the monitor is there, a moment after it is loaded."""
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
    """A machine that has just booted has met little chance of its own."""
    with open("/dev/urandom", "wb") as pool:
        fcntl.ioctl(pool, ADD_ENTROPY, struct.pack("ii", 8 * len(seed), len(seed)) + seed)
        fcntl.ioctl(pool, RESEED)


class _Run:
    def __init__(self, link: Link, orders: Note) -> None:
        self._link, self._orders = link, orders
        time.clock_settime(time.CLOCK_REALTIME, orders["time"])
        _seed_kernel(bytes.fromhex(orders["seed"]))
        socket.sethostname(orders["hostname"])
        await_network = network.start(orders)
        files.mount_shares(orders["shares"])
        self._channel, stubs_end = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os._exit(_be_stub(stubs_end, orders))
            except (SandboxError, OSError) as error:
                stubs_end.sendall(str(error).encode(errors="replace"))
            finally:
                os._exit(OWN_FAILURE)
        stubs_end.close()
        if (answer := self._channel.recv(4096)) != b"ready":
            raise SandboxError(f"the disk cannot be used: {answer.decode()}")
        files.furnish(self._pid, orders)
        await_network()
        self._terminal = -1
        self._readers: list[threading.Thread] = []
        inner = self._open_streams()
        socket.send_fds(self._channel, [b"\0"], [inner[number] for number in orders["streams"]])
        for fd in inner.values():
            os.close(fd)
        in_thread(self._report)
        in_thread(_reap)

    def _open_streams(self) -> dict[int, int]:
        """The command's end of each."""
        streams, inner, outer = self._orders["streams"], {}, {}
        for number in set(streams):
            if number == vm_layout.TERMINAL:
                self._terminal, inner[number] = open_terminal(self._pid, self._orders["id"])
                termios.tcsetattr(self._terminal, termios.TCSANOW, self._orders["terminal"]["modes"])
                self.heed({"size": self._orders["terminal"]["size"]})
                outer[number] = self._terminal
            else:
                inner[number], outer[number] = os.pipe()[:: -1 if number else 1]
                # So that /dev/stdin and /dev/stdout open.
                os.fchown(inner[number], self._orders["id"], self._orders["id"])
        self._link.receive_stream(streams[0], os.dup(outer[streams[0]]))
        self._readers = [self._link.send_stream(number, os.dup(outer[number])) for number in set(streams[1:])]
        for fd in set(outer.values()) - {self._terminal}:
            os.close(fd)
        return inner

    def heed(self, note: Note) -> None:
        with contextlib.suppress(OSError):
            if "size" in note:
                fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, bytes.fromhex(note["size"]))
            elif self._orders["is_service"]:
                os.kill(self._pid, note["signal"])
            else:
                self._channel.send(bytes([note["signal"]]))

    def _report(self) -> None:
        status = int(signal.SIGKILL)
        with contextlib.suppress(OSError, ValueError, IndexError):
            for line in self._channel.makefile("rb"):
                if not os.WIFSTOPPED(reported := int(line.split()[1])):
                    status = reported
                    break
                self._link.tell(status=reported)
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        for reader in self._readers:
            reader.join()
        files.flush_shares(self._orders["shares"])
        self._link.tell(status=status)


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def _be_stub(channel: socket.socket, orders: Note) -> int:
    """Its root is about to be the disk, from which nothing of ours can be imported."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    start = _probe() if orders.get("is_probe") else execute
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    os.setsid()
    files.enter_disk()
    _confine(orders)
    channel.sendall(b"ready")
    streams = socket.recv_fds(channel, 1, 3)[1]
    return stub.attend(channel, orders["command"], streams, start)


def _confine(orders: Note) -> None:
    """As in the fence. To attack QEMU, the agent must first defeat the guest's kernel."""
    # No other process here has the agent's account, so this counts exactly its own.
    resource.setrlimit(resource.RLIMIT_NPROC, (orders["tasks"], orders["tasks"]))
    resource.setrlimit(resource.RLIMIT_NOFILE, OPEN_FILES)
    container_init.become(orders["id"])
    for program in orders["filters"]:
        seccomp.install(bytes.fromhex(program))


def _probe() -> Callable[[Note], int]:
    """An image need not have Python, so the acts are attempted with the one that is loaded."""
    from .. import probe_actions

    def attempt(request: Note) -> int:
        os.environb.update({as_bytes(name): as_bytes(value) for name, value in request["environment"].items()})
        with open(0, encoding="utf-8") as sys.stdin, open(1, "w", encoding="utf-8") as sys.stdout:
            try:
                return probe_actions.main()
            except Exception as error:
                print_error(repr(error))
                return OWN_FAILURE

    return attempt
