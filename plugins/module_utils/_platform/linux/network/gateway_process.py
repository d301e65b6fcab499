"""Runs a gateway under systemd: gives it its sockets and its config, and answers its questions about addresses."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import struct
from ipaddress import ip_address

from ...._gateway.fake_ips import FakeIps
from ...._gateway.process import Daemon
from ...._gateway.recent import RecentRefusals
from ...._model import layout
from ...._model.network.addresses import Address
from ...._model.network.settings import GatewayStart
from ...._model.stores import GATEWAY_RECORDS
from ...._system.linux import handshake
from ...._system.linux.sockets import listeners
from .resolver import settings_digest

ORIGINAL_DESTINATION = 80
GET_ROUTE, NEW_ROUTE, IS_REQUEST, DESTINATION_ATTRIBUTE, UNICAST_ROUTE = 26, 24, 1, 1, 1


def original_destination(client: socket.socket) -> tuple[Address, int]:
    host, port = client.getsockname()[:2]
    is_v4 = ":" not in host or host.startswith("::ffff:")
    try:
        raw = client.getsockopt(socket.IPPROTO_IP if is_v4 else socket.IPPROTO_IPV6, ORIGINAL_DESTINATION, 28)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOPROTOOPT):
            raise
        return ip_address(host.removeprefix("::ffff:")), port  # No rule has redirected it.
    return ip_address(raw[4:8] if is_v4 else raw[8:24]), int.from_bytes(raw[2:4], "big")


def is_own(address: Address) -> bool:
    """Ask the routing table each time whether this is the host's address, since addresses come and go."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    body = struct.pack("BB10xHH", family, address.max_prefixlen, 4 + len(address.packed), DESTINATION_ATTRIBUTE)
    body += address.packed
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as routing:
        routing.send(struct.pack("IHHII", 16 + len(body), GET_ROUTE, IS_REQUEST, 0, 0) + body)
        reply = routing.recv(4096)
    # An error means that there is no route, and the connection will fail by itself.
    return bool(struct.unpack_from("H", reply, 4)[0] == NEW_ROUTE and reply[23] != UNICAST_ROUTE)


def _is_outdated() -> bool:
    """The mount goes on showing the program that this process started with, after a deploy has unlinked that."""
    return os.stat(layout.INSIDE_PROGRAM).st_nlink == 0


def serve() -> int:
    sockets = listeners()
    config: GatewayStart
    channel, config, (fake_ips, refusals, *records) = handshake.await_admission()
    channel.close()
    files = dict(zip(GATEWAY_RECORDS, records))
    daemon = Daemon(config, files, FakeIps(fake_ips), is_own, RecentRefusals(refusals), settings_digest)
    for listener in sockets:
        if listener.family == socket.AF_UNIX:
            daemon.serve_calls(listener, _is_outdated)
        elif listener.type == socket.SOCK_DGRAM:
            daemon.gateway.serve_lookups(listener)
        else:
            # Nothing is lost on loopback, where a host's BBR would only add its pacing.
            with contextlib.suppress(OSError):
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
            daemon.gateway.serve_connections(listener, original_destination)
    return daemon.run(may_linger=True)
