"""The gateway's own connections on Windows, where a server's root CA may not have been downloaded yet.

Windows is only asked to download it. OpenSSL still checks every server, against the root store.
"""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..._gateway.refusal import Refusal
from ..._gateway.upstream import Dialler, UntrustedServer
from ..._model.network.addresses import Address
from ..._system.windows import root_store

if TYPE_CHECKING:
    from ssl import SSLContext

    from ..._gateway.upstream import Connect, Secured

# How long to wait before asking again for the root of a host that stays untrusted.
RETRY_SECONDS = 60


class RootFetchingDialler(Dialler):
    def __init__(self, is_own: Callable[[Address], bool]) -> None:
        super().__init__(is_own)
        self._retry_at: dict[str, float] = {}

    def new_tls_context(self) -> SSLContext:
        """Python's default would also trust the store of intermediate CAs, in which Windows keeps what it has seen."""
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_default_verify_paths()
        for root in root_store.read_roots():
            # One that OpenSSL cannot parse must not take the others with it.
            with contextlib.suppress(ssl.SSLError):
                context.load_verify_locations(cadata=root)
        return context

    def connect_securely(self, connect: Connect, host: str) -> Secured:
        try:
            return super().connect_securely(connect, host)
        except UntrustedServer:
            if time.monotonic() < self._retry_at.get(host, 0):
                raise
        with contextlib.suppress(OSError, Refusal), connect()[0] as server:
            root_store.fetch_root_of(_certificate_of(server, host))
        self._tls_context, self._retry_at[host] = None, time.monotonic() + RETRY_SECONDS
        return super().connect_securely(connect, host)


def _certificate_of(server: socket.socket, host: str) -> bytes:
    """Python shows no certificate that it has refused, so this handshake checks nothing, and nothing is sent on it."""
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(server, server_hostname=host) as unchecked:
        return unchecked.getpeercert(binary_form=True) or b""
