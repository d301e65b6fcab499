"""Servers that speak neither HTTP nor TLS."""

from __future__ import annotations

import socket
import socketserver

from .serving import ends
from .store import STORE


class Database(socketserver.StreamRequestHandler):
    """Speaks first, then answers each line."""

    def handle(self):
        STORE.record("database", **ends(self.request))
        self.wfile.write(b"labdb ready\n")
        for line in self.rfile:
            self.wfile.write(b"row: " + line)


class Echo(socketserver.BaseRequestHandler):
    """Sends a last message after the client has closed its half."""

    def handle(self):
        STORE.record("echo", **ends(self.request))
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)
        self.request.sendall(b"bye\n")


class Sink(socketserver.BaseRequestHandler):
    """Closes its own half first, and records how much still arrived."""

    def handle(self):
        self.request.sendall(b"go on\n")
        self.request.shutdown(socket.SHUT_WR)
        STORE.record("sink", received=sum(map(len, iter(lambda: self.request.recv(1 << 20), b""))))


class Datagrams(socketserver.BaseRequestHandler):
    def handle(self):
        data, listener = self.request
        STORE.record("udp", data=data.decode("latin-1"))
        listener.sendto(data, self.client_address)
