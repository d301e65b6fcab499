"""Every model provider in one process on loopback, for a real Mac or Windows host, which has no mock internet.

It is a proxy that answers each tunnel itself, with the scripted model, and so connects to nothing. It needs only
Python 3.9. `python -m tests.lab.real_machines bundle` makes the folder to run it in: python -m mocks.providers
"""

from __future__ import annotations

import http.server
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from . import scripted
from .handler import Handler
from .plan import PROVIDERS_PORT
from .store import STORE


class Provider(Handler):
    def do_POST(self):
        self.url, self.body = urlsplit(self.path), b"".join(self.pieces())
        if not scripted.answers(self):
            self.reply(404, b"")

    do_GET = do_HEAD = do_POST


class Tunnel(Handler):
    # Unbuffered, so that nothing of the tunnel is read with the head.
    rbufsize = 0

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        self.close_connection = True
        with self.server.context.wrap_socket(self.connection, server_side=True) as secured:
            Provider(secured, self.client_address, self.server)


def main():
    STORE.move_to(Path(__file__).resolve().parents[1])
    server = http.server.ThreadingHTTPServer(("127.0.0.1", PROVIDERS_PORT), Tunnel)
    server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.context.load_cert_chain(STORE.folder / "site.pem")
    server.serve_forever()


if __name__ == "__main__":
    main()
