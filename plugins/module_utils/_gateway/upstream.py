"""Makes the gateway's own connections. Everything here blocks, and runs in a worker thread."""

from __future__ import annotations

import errno
import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Optional

from .._model.network.addresses import Address, parse_address
from .._model.network.rules import Decision, join_port
from .._model.network.settings import Proxy, Settings
from .http import head_end
from .refusal import BAD_ADDRESS, FAILED, Refusal, unreachable

if TYPE_CHECKING:
    from ssl import SSLContext

    from .tls_session import Session

    # Makes a connection, as Dialler.dial() does.
    Connect = Callable[[], tuple[socket.socket, Optional[Address]]]
    Secured = tuple[socket.socket, Optional[Address], Optional[Session]]

CONNECT_SECONDS = 15
# How long one address is tried when there are more.
ATTEMPT_SECONDS = 3
# How long the loaded CA certificates are used before they are read again.
TRUST_SECONDS = 60
LOOPBACK = ("127.0.0.1", "::1")


class UntrustedServer(Refusal):
    """The server's certificate did not pass."""


def connect_first(addresses: list[str], port: int) -> tuple[socket.socket, str]:
    deadline = time.monotonic() + CONNECT_SECONDS
    cause: object = "it has no address"
    for address in addresses:
        left = deadline - time.monotonic()
        if left <= 0:
            break
        server = None
        try:
            server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            server.settimeout(left if address == addresses[-1] else min(left, ATTEMPT_SECONDS))
            server.connect((address, port))
            server.settimeout(CONNECT_SECONDS)
            return server, address
        except OSError as error:
            cause = error.strerror or error
            if server:
                server.close()
    raise unreachable(cause)


def _resolve(host: str) -> list[str]:
    try:
        # As bytes, or Python would load its IDNA tables.
        found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise unreachable(f"{host} does not resolve: {error.strerror}") from None
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class Dialler:
    def __init__(self, is_own: Callable[[Address], bool]) -> None:
        self._is_own = is_own
        self._tls_context: SSLContext | None = None
        self._tls_loaded_at = 0.0

    def dial(
        self, settings: Settings, decision: Decision, host: str, port: int
    ) -> tuple[socket.socket, Address | None]:
        """Return the connection, and the checked address that it goes to. That is None if a proxy chose it."""
        literal = parse_address(host)
        if literal:
            self._usable(settings, decision, [host], port)
        if settings.proxy and not settings.proxy.bypass.find(literal or host, port):
            if not literal:
                self._check_proxied_name(settings, decision, host, port)
            return _through_proxy(settings.proxy, host, port), None
        usable = [host] if literal else self._usable(settings, decision, self.resolve(host), port)
        server, address = connect_first(usable, port)
        return server, parse_address(address)

    def resolve(self, host: str) -> list[str]:
        return _resolve(host)

    def _check_proxied_name(self, settings: Settings, decision: Decision, host: str, port: int) -> None:
        """The proxy may pick any of a name's addresses, so all that this host's resolver knows must pass."""
        # Behind a proxy, lookups of outside names can be slow to fail. An exact name may be private anyway.
        if decision.exact and not settings.rules.denies_addresses:
            return
        try:
            found = self.resolve(host)
        except Refusal:
            return  # In many such networks only the proxy can resolve outside names.
        if cause := next(filter(None, self._causes(settings, decision, found, port).values()), None):
            raise Refusal(cause, told=BAD_ADDRESS)

    def _usable(self, settings: Settings, decision: Decision, found: list[str], port: int) -> list[str]:
        causes = self._causes(settings, decision, found, port)
        if causes and all(causes.values()):
            raise Refusal(str(next(iter(causes.values()))), told=BAD_ADDRESS)
        return [address for address, cause in causes.items() if not cause]

    def _causes(self, settings: Settings, decision: Decision, found: list[str], port: int) -> dict[str, str | None]:
        """Return for each address why it is refused, or None."""
        causes = {}
        for address in filter(None, map(parse_address, found)):
            cause = settings.rules.refuse_address(decision, address, port)
            causes[str(address)] = cause or (f"{address} is this host's own" if self._is_own(address) else None)
        return causes

    def connect_securely(self, connect: Connect, host: str) -> Secured:
        server, address = connect()
        return server, address, self.secure(server, host)

    def new_tls_context(self) -> SSLContext:
        from .tls_session import verifying_context

        return verifying_context()

    def secure(self, server: socket.socket, host: str) -> Session | None:
        from .tls_session import Session

        context = self._tls_context
        if not context or time.monotonic() - self._tls_loaded_at > TRUST_SECONDS:
            context = self.new_tls_context()
            self._tls_context, self._tls_loaded_at = context, time.monotonic()
        try:
            session = Session(context, host)
            session.connect(server, CONNECT_SECONDS)
        except OSError as error:
            server.close()
            if cause := getattr(error, "verify_message", None):
                raise UntrustedServer(f"TLS failed: {cause}", verdict=FAILED, status=502) from None
            raise unreachable(f"TLS failed: {error}") from None
        return session


def _through_proxy(proxy: Proxy, host: str, port: int) -> socket.socket:
    server, target = connect_first(_resolve(proxy.host), proxy.port)[0], join_port(host, port)
    login = f"Proxy-Authorization: {proxy.authorization}\r\n" if proxy.authorization else ""
    try:
        server.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n".encode())
        reply, end, deadline = b"", None, time.monotonic() + CONNECT_SECONDS
        while end is None:
            # What follows the head is the server's greeting, and must stay in the socket.
            ahead = server.recv(4096, socket.MSG_PEEK)
            if not ahead or time.monotonic() > deadline:
                raise OSError("it gave no answer")
            end = head_end(reply + ahead, len(reply))
            reply += server.recv(len(ahead) if end is None else end - len(reply))
        status = reply[9:12]
        if not (status.isdigit() and status.startswith(b"2")):
            raise OSError(f"it answered {status.decode() if status.isdigit() else 'with something other than HTTP'}")
    except (OSError, Refusal) as error:
        server.close()
        raise unreachable(f"the upstream proxy: {error}") from None
    return server


def is_own(address: Address) -> bool:
    """Return True if the address is this host's, which is tested by binding it. Any doubt counts as True."""
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
    except OSError as error:
        return error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
    return True
