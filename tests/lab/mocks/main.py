"""Starts every mock server. Runs inside the mock internet, with the image's Python."""

from __future__ import annotations

import resource
import signal

from . import certificates, dns, git, plan, proxy, streams, web
from .serving import serve_tcp, serve_udp
from .store import STORE


def main():
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    git.create_and_serve_over_ssh()
    serve_udp(dns.Resolver, 53)
    serve_udp(streams.Datagrams, plan.UDP_PORT)
    serve_tcp(web.Site, *plan.HTTP_PORTS)
    serve_tcp(web.secure_site(certificates.create_authority()), *plan.HTTPS_PORTS)
    serve_tcp(streams.Database, *plan.DATABASE_PORTS)
    serve_tcp(streams.Echo, plan.ECHO_PORT)
    serve_tcp(streams.Sink, plan.SINK_PORT)
    serve_tcp(proxy.Proxy, plan.PROXY_PORT)
    (STORE.folder / "ready").touch()
    signal.pause()


if __name__ == "__main__":
    main()
