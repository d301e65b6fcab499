"""Listeners with a thread for each client."""

from __future__ import annotations

import socket
import socketserver
import sys
import threading

from .plan import MOCK_ADDRESSES


class TcpServer(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True
    request_queue_size = 4096

    def handle_error(self, request, client_address):
        # Tests cut connections all the time.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class UdpServerV6(socketserver.UDPServer):
    address_family = socket.AF_INET6


def plain(address):
    """An address as the dual-stack socket's IPv4 peer knows it."""
    return address[0].removeprefix("::ffff:")


def ends(connection):
    local = connection.getsockname()
    return {"address": plain(local), "port": local[1], "client": plain(connection.getpeername())}


def serve_tcp(handler, *ports):
    for port in ports:
        _start(TcpServer(("::", port), handler))


def serve_udp(handler, port):
    # A socket for each address, so that an answer comes from the one that was asked.
    for address in MOCK_ADDRESSES:
        _start((UdpServerV6 if ":" in address else socketserver.UDPServer)((address, port), handler))


def _start(server):
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
