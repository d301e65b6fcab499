"""A company's proxy: CONNECT, behind Basic authentication."""

from __future__ import annotations

import base64
import contextlib
import http.server
import socket
import threading

from .plan import MOCK_ADDRESSES, PROXY, PROXY_PASSWORD, PROXY_USER
from .store import STORE

AUTHORIZATION = "Basic " + base64.b64encode(f"{PROXY_USER}:{PROXY_PASSWORD}".encode()).decode()


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _connect(host, port):
    """Goes round the resolver, whose records then show only what the lab host asked."""
    for address in [host] if host in MOCK_ADDRESSES else STORE.resolve(host):
        if address in MOCK_ADDRESSES:
            return socket.create_connection((address, port), source_address=None if ":" in address else (PROXY, 0))
    raise ConnectionRefusedError(host)


class Proxy(http.server.BaseHTTPRequestHandler):
    # Unbuffered, so that nothing of the tunnel is read with the head.
    rbufsize = 0

    def do_CONNECT(self):
        authorised = self.headers["Proxy-Authorization"] == AUTHORIZATION
        STORE.record("proxy", target=self.path, authorised=authorised)
        if not authorised:
            self.wfile.write(
                b'HTTP/1.1 407 Who are you\r\nProxy-Authenticate: Basic realm="lab"\r\nContent-Length: 0\r\n\r\n'
            )
            return
        host, _colon, port = self.path.rpartition(":")
        try:
            upstream = _connect(host.strip("[]"), int(port))
        except OSError:
            self.send_error(502)
            return
        with upstream:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            outward = threading.Thread(target=_copy, args=(self.connection, upstream), daemon=True)
            outward.start()
            _copy(upstream, self.connection)
            outward.join()

    def log_message(self, *_arguments):
        pass
