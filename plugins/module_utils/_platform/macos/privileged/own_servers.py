"""Lets a person's run listen on loopback, and reach its own servers.

Seatbelt can open all loopback ports or a fixed list, and cannot tell whose server is behind one. So here pf alone keeps
the run from other accounts' servers. A VPN can replace pf's rules at any time, so root keeps testing that they hold.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket
from collections.abc import Iterator

from ...._model.macos.seatbelt import ANY_LOOPBACK_PORT, Rule
from ...._model.network.port_block import LOCAL
from ...posix.privileged.forking import fork
from . import processes

RULES: list[Rule] = [("listen", ANY_LOOPBACK_PORT), ("connect", ANY_LOOPBACK_PORT)]
TEST_EVERY_SECONDS = 1
CANNOT_LISTEN = (
    "this run cannot listen on any port, because pf does not keep it from other servers on loopback. "
    "Ask the administrator to run agent-sandbox verify."
)
ENDED = (
    "the run was ended, because pf no longer kept it from other servers on loopback. "
    "A VPN or firewall may have replaced pf's rules."
)


def socket_of(uid: int) -> socket.socket:
    """Return a TCP socket that pf takes for that account's. The caller is root, and has only one thread."""
    os.seteuid(uid)
    try:
        return socket.socket()
    finally:
        os.seteuid(0)


def is_kept_apart(number: int) -> bool:
    """Return True if the account cannot reach a server that root starts for this test."""
    # The first server may happen to get a port in network.host_ports.
    return _is_refused(number) or _is_refused(number)


def _is_refused(number: int) -> bool:
    with socket.create_server((LOCAL, 0)) as server, socket_of(number) as client:
        client.settimeout(TEST_EVERY_SECONDS)
        try:
            client.connect(server.getsockname())
        except (ConnectionRefusedError, socket.timeout):
            return True
    return False


@contextlib.contextmanager
def watched(number: int, mark: int, notes: list[str]) -> Iterator[None]:
    """Kill the sandbox with this mark as soon as the test fails, or cannot be made, and when the block ends."""
    ours, theirs = socket.socketpair()

    def watch() -> None:
        # The run's streams and locks must close when the run closes them.
        for fd in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, theirs.fileno()}:
            with contextlib.suppress(OSError):
                os.close(fd)
        try:
            while is_kept_apart(number):
                if select.select([theirs], [], [], TEST_EVERY_SECONDS)[0]:
                    return
            theirs.send(b"!")
        finally:
            processes.kill([mark])

    with theirs:
        pid = fork(watch, close=[ours])
    with ours:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                ours.shutdown(socket.SHUT_WR)
            os.waitpid(pid, 0)
            if ours.recv(1):
                notes.append(ENDED)
