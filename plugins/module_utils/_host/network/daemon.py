"""Runs a gateway under systemd: takes its sockets, its orders, and what only Linux can tell about addresses."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import socket
import struct
import time
from ipaddress import ip_address

from ..._gateway.addresses import Address
from ..._gateway.log import DecisionLog
from ..._gateway.loop import READ
from ..._gateway.server import Gateway
from ..._gateway.settings import Settings
from ..._gateway.stand_ins import StandIns
from ..launch import handshake, wire

FIRST_LISTENER = 3
IDLE_SECONDS = 300
ORIGINAL_DESTINATION = 80
GET_ROUTE, NEW_ROUTE, IS_REQUEST, DESTINATION_ATTRIBUTE, UNICAST_ROUTE = 26, 24, 1, 1, 1


def listeners() -> list[socket.socket]:
    return [socket.socket(fileno=fd) for fd in range(FIRST_LISTENER, FIRST_LISTENER + int(os.environ["LISTEN_FDS"]))]


def original_destination(client: socket.socket) -> tuple[Address, int]:
    host, port = client.getsockname()[:2]
    is_v4 = ":" not in host or host.startswith("::ffff:")
    try:
        raw = client.getsockopt(socket.IPPROTO_IP if is_v4 else socket.IPPROTO_IPV6, ORIGINAL_DESTINATION, 28)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOPROTOOPT):
            raise
        return ip_address(host.removeprefix("::ffff:")), port  # No rule has steered it.
    return ip_address(raw[4:8] if is_v4 else raw[8:24]), int.from_bytes(raw[2:4], "big")


def is_own(address: Address) -> bool:
    """Asks the routing table each time, since a host's addresses come and go."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    body = struct.pack("BB10xHH", family, address.max_prefixlen, 4 + len(address.packed), DESTINATION_ATTRIBUTE) + address.packed
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as routing:
        routing.send(struct.pack("IHHII", 16 + len(body), GET_ROUTE, IS_REQUEST, 0, 0) + body)
        reply = routing.recv(4096)
    # An error means that there is no route, and the connection will fail by itself.
    return bool(struct.unpack_from("H", reply, 4)[0] == NEW_ROUTE and reply[23] != UNICAST_ROUTE)


class Daemon:
    def __init__(self) -> None:
        sockets = listeners()
        channel, orders, (stand_ins,) = handshake.await_admission()
        channel.close()
        log = DecisionLog(orders["agent"], _write_line)
        self._gateway = Gateway(Settings(orders["settings"]), StandIns(stand_ins), log, is_own)
        self._stamp: str = orders["stamp"]
        self._callers = 0
        self._was_called = self._told_to_stop = False
        for listener in sockets:
            if listener.family == socket.AF_UNIX:
                self._control = listener
                self._gateway.loop.watch(listener, READ, self._take_call)
            elif listener.type == socket.SOCK_DGRAM:
                self._gateway.serve_lookups(listener)
            else:
                # Nothing is lost on loopback, where a host's BBR would only add its pacing.
                with contextlib.suppress(OSError):
                    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
                self._gateway.serve_connections(listener, original_destination)

    def run(self) -> int:
        signal.set_wakeup_fd(self._gateway.loop.wake_fd, warn_on_full_buffer=False)
        signal.signal(signal.SIGTERM, self._stop)
        while not self._told_to_stop and not self._is_needless():
            self._gateway.turn()
        self._gateway.log.flush()
        return 0

    def _stop(self, _number: int, _frame: object) -> None:
        self._told_to_stop = True

    def _is_needless(self) -> bool:
        """After a long quiet, or if only a proof has used it. What connects meanwhile waits in systemd's socket for the next gateway."""
        gateway = self._gateway
        is_unused = (self._was_called and not gateway.was_used) or time.monotonic() - gateway.last_used > IDLE_SECONDS
        return is_unused and not self._callers and not gateway.connections

    def _take_call(self, _events: int) -> None:
        """Only root can reach this socket."""
        gateway, caller, canary = self._gateway, self._control.accept()[0], None
        caller.setblocking(True)

        def hang_up(_events: int) -> None:
            gateway.loop.forget(caller)
            caller.close()
            self._callers -= 1
            if gateway.canary is canary:
                gateway.canary = Settings({})

        self._callers += 1
        self._was_called = True
        with contextlib.suppress(OSError, EOFError):
            message = wire.receive(caller)[0]
            if "settings" in message:
                gateway.apply(Settings(message["settings"]))
                self._stamp = message["stamp"]
            if "canary" in message:
                gateway.canary = canary = Settings(message["canary"])
            caller.sendall(self._stamp.encode())
        gateway.loop.watch(caller, READ, hang_up)


def _write_line(line: str) -> None:
    # A journal that has gone must not take the network with it.
    with contextlib.suppress(OSError):
        os.write(1, line.encode())
