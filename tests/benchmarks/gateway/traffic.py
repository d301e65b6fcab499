"""The client and the server, which every route shares."""

from __future__ import annotations

import contextlib
import ssl
from pathlib import Path

from ...lab.mocks.plan import SITE

NAME, UNLISTED_NAME, PORT = "bench.example", "unlisted.example", 4443
# Under /usr, so that sandboxes see it.
FOLDER = "/usr/local/lib/bench"


def client(*argv, name=NAME):
    return " ".join(map(str, (f"{FOLDER}/client", f"{FOLDER}/{name}.hello", name, PORT, *argv)))


def _hello(name):
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def set_up(host):
    """The host must have its mock internet."""
    for source in Path(__file__).parent.glob("*.[ch]"):
        host.run(f"mkdir -p {FOLDER} && cat >{FOLDER}/{source.name}", input=source.read_text())
    # The server is static and in /srv, because it runs outside the host.
    host.run(f"cd {FOLDER} && gcc -O2 -pthread -o client client.c && gcc -O2 -pthread -static -o /srv/server server.c")
    for name in (NAME, UNLISTED_NAME):
        host.run(f"basenc -d --base16 >{FOLDER}/{name}.hello", input=_hello(name).hex().upper())
    # The mock resolver is slow, and would be what is timed.
    host.run(f"echo {SITE} {NAME} {UNLISTED_NAME} >>/etc/hosts")

    server = ["nsenter", f"--net=/run/netns/{host.internet_netns}", host.state / "srv" / "server", SITE, str(PORT)]
    host.spawn(server, host.state / "bench-server.log", "bench-server")
    host.run(f"timeout 30 sh -c 'until {client('fetch', 1, 1, 1)}; do sleep 0.1; done'")
