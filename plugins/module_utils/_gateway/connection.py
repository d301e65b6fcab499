"""Handles one connection from the agent: decides it, connects upstream, and relays it until it ends."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from .._model.network.addresses import Address
from .._model.network.rules import LOCAL_NAMES, Decision
from .._model.network.settings import Credential, Settings
from .._model.network.verdicts import ALLOWED, REFUSED
from . import forward_proxy, http, questions
from .client import Client
from .exchange import Rewriter
from .gate import Gate
from .inspection import Inspector
from .ledger import Ledger
from .log import Event
from .logins.keeper import Keeper
from .loop import Loop
from .opening import NOT_TLS, Opening
from .recent import RecentRefusals
from .redirects import Redirects
from .refusal import BAD_ADDRESS, ENDED, Refusal, Takeover, malformed, unreachable
from .rejected_keys import RejectedKeys
from .relay import Flow, Pipes, Tunnel, reset
from .upstream import CONNECT_SECONDS, LOOPBACK, Dialler, connect_first

if TYPE_CHECKING:
    from .tls_session import Session

STALL_SECONDS = 30
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
# Of the other sites that one tunnel's requests may name. No real client comes near it.
MAX_INNER_NAMES = 64


class Server(Protocol):
    """What a connection needs from the Gateway that accepted it."""

    settings: Settings
    loop: Loop
    pipes: Pipes
    recent: RecentRefusals
    redirects: Redirects
    rejected_keys: RejectedKeys
    last_requests: dict[str, float]
    connections: set[Connection]

    def settings_for(self, host: str | None) -> Settings: ...
    def dialler_for(self, host: str) -> Dialler: ...
    def ledger_for(self, host: str) -> Ledger: ...
    def logins_for(self, host: str) -> Keeper: ...
    def credential_at(self, port: int) -> Credential | None: ...
    def behind(self, host: str) -> tuple[str, bool]: ...
    def record(self, event: Event, told: str | None = None) -> None: ...


class Connection:
    def __init__(self, gateway: Server, client: socket.socket) -> None:
        self._gateway = gateway
        self._client = Client(gateway.loop, client, self.refuse, lambda: self._finish(None))
        self._host = ""
        self._port = 0
        self._public_only = False
        self._address: Address | None = None
        self._inner_names: tuple[str, ...] = ()
        # The port on the sandbox's loopback, for a connection to a local URL.
        self._credential_port: int | None = None
        # Set if each request is decided: on a connection to a local URL or to an opened host.
        self._gate: Gate | None = None
        self._tunnel: Tunnel | None = None
        self._connect_reply = b""
        self._filter: http.Filter | None = None

    def to(self, host: str, port: int) -> None:
        """Serve a client that believes that it is talking to the server itself."""
        self._host, self._public_only = self._gateway.behind(host)
        self._port = port
        if self._settings().rules.is_opened(self._host, port):
            self._client.attempt(self._end_tls)
        else:
            self._filter = None if self._host in LOCAL_NAMES else Inspector(self._check_inner_name)
            self._client.attempt(self._dial)

    def as_proxy(self) -> None:
        self._client.await_head(self._start_proxying)

    def as_broker(self, port: int) -> None:
        self._credential_port = port
        credential = self._credential()
        self._host, self._port = credential.host, credential.port
        self._gate = self._new_gate(self._credential)
        self._client.await_head(self._start_gating)

    def refuse(self, refusal: Refusal) -> None:
        client = self._client
        if self._gate:
            self._gate.close()
        if self._tunnel:
            self._tunnel.close(refusal)
        elif isinstance(refusal, Takeover):
            self._filter = None
            client.attempt(lambda: refusal.carry_out(self._fetch, self._answer))
        elif client.speaks_http or refusal.response:
            self._log_refusal(refusal)
            self._filter = None
            client.answer(refusal.response or http.error_response(refusal, self._advice(refusal)))
        else:
            client.stop_listening()
            # First, so that a run which ends at the reset finds its refusal recorded.
            self._finish(refusal)
            reset(client.socket)

    def _fetch(self, request: bytes, then: Callable[[object], None]) -> None:
        """Send a request of the gateway's own. It is carried through, whether or not the client still waits."""
        from .logins.fetch import fetch

        settings, decision, dialler = self._settings(), self._decide(), self._gateway.dialler_for(self._host)

        def exchange() -> object:
            server, _address, tls = dialler.connect_securely(
                lambda: dialler.dial(settings, decision, self._host, self._port), self._host
            )
            if not tls:
                server.close()
                raise unreachable("a login server must speak TLS")
            return fetch(server, tls, request)

        self._gateway.loop.in_thread(exchange, then)

    def _answer(self, answer: bytes | Refusal) -> None:
        if isinstance(answer, Refusal):
            self.refuse(answer)
        else:
            self._client.answer(answer)

    def _advice(self, refusal: Refusal) -> str:
        host, for_address = refusal.host or self._host, refusal.told == BAD_ADDRESS
        command = self._gateway.settings.command_to_approve(host, self._port, time.time(), for_address)
        return f"{questions.ASK_TO_APPROVE} {command}\n" if command else ""

    def _refuse_request(self, refusal: Refusal) -> None:
        """Send the client the reason too, unless that would interrupt a response from the server."""
        rewriter = self._tunnel.outward.filter if self._tunnel else None
        if self._tunnel and isinstance(rewriter, Rewriter) and rewriter.may_answer and self._tunnel.detach_client():
            self._tunnel = None
        self.refuse(refusal)

    def review(self) -> None:
        """End the connection if the settings no longer allow it."""
        if self._tunnel:
            try:
                decision = self._decide()
                rules, address = self._settings().rules, self._address
                if address and (cause := rules.refuse_address(decision, address, self._port)):
                    raise Refusal(cause)
                for name in self._inner_names:
                    self._decide_inner_name("connect", name)
                if self._gate:
                    self._gate.review()
            except Refusal as refusal:
                self.refuse(Refusal(str(refusal), verdict=ENDED))

    def end_if_stalled(self, now: float) -> None:
        since = self._client.waiting_since
        if tunnel := self._tunnel:
            since = None if tunnel.outward.blocked else tunnel.outward.stalled_since
            tunnel.close_if_broken()
        if since and self in self._gateway.connections and now - since > STALL_SECONDS:
            # Browsers and connection pools connect ahead of need, which is no fault.
            is_idle = not tunnel and self._client.tls and not self._client.received
            if not self._client.is_answered and not is_idle:
                self.refuse(malformed("the request or hello was not completed in time"))
            if (self._client.is_answered or is_idle) and self in self._gateway.connections:
                self._client.hang_up()

    def _start_proxying(self, head: http.Head, end: int) -> None:
        client = self._client
        if (login := self._gateway.settings.proxy_login) and not http.carries_login(head, login):
            # Not logged: git always tries once without a login, and other users must not fill the log.
            client.send(http.LOGIN_REQUIRED)
            client.hang_up()
        elif head.method == "CONNECT":
            host, port = http.parse_authority(head.target)
            if not port:
                raise malformed("CONNECT needs a port")
            del client.received[:end]
            self._connect_reply = ESTABLISHED
            self.to(host, port)
        elif answer := questions.answer(head.target, self._gateway.settings, self._gateway.recent, time.time()):
            client.answer(http.text_response(*answer))
        else:
            self._host, self._port = connected = forward_proxy.destination(head)[:2]
            if self._settings().rules.is_opened(*connected):
                raise Refusal(NOT_TLS, kind="request")
            self._filter = Rewriter(lambda each: forward_proxy.rewrite(each, connected, self._check_inner_name))
            self._dial()

    def _end_tls(self) -> None:
        self._gate = self._new_gate()
        self._decide()
        opening = Opening(self._client, self._settings(), self._host, self._last_request)
        self._client.send(self._connect_reply)
        self._connect_reply = b""
        opening.start(self._start_gating)

    def _new_gate(self, local: Callable[[], Credential] | None = None) -> Gate:
        gateway = self._gateway
        return Gate(
            self._host,
            self._port,
            self._settings,
            self._log,
            gateway.redirects,
            gateway.rejected_keys,
            gateway.logins_for(self._host),
            local,
        )

    def _last_request(self) -> float:
        return self._gateway.last_requests.get(self._host, 0)

    def _start_gating(self, head: http.Head, _end: int) -> None:
        """The server is dialled only for a request that passes."""
        if self._gate:
            self._filter = self._gate.start(head, self._gateway.ledger_for(self._host))
            self._dial()

    def _credential(self) -> Credential:
        credential = self._gateway.credential_at(self._credential_port or 0)
        if not credential or (self._host and (credential.host, credential.port) != (self._host, self._port)):
            raise Refusal("the credential was removed or has moved", kind="credential")
        return credential

    def _settings(self) -> Settings:
        return self._gateway.settings_for(self._host)

    def _decide(self) -> Decision:
        settings, host = self._settings(), self._host
        if self._credential_port:
            decision = Decision(ALLOWED, f"credentials.{self._credential().variable}", exact=True)
            if cause := settings.rules.denies(host, self._port):
                decision = Decision(REFUSED, cause)
        else:
            decision = settings.decide(host, self._port, time.time())
        if not decision.passes:
            raise Refusal(decision.reason)
        if not self._gate and settings.rules.is_opened(host, self._port):
            raise Refusal("the host now has a credential or a request rule, so each request must be checked")
        return decision._replace(public_only=self._public_only)

    def _check_inner_name(self, kind: str, name: str) -> None:
        if name != self._host:
            decision = self._decide_inner_name(kind, name)
            if name not in self._inner_names:
                if len(self._inner_names) >= MAX_INNER_NAMES:
                    raise Refusal(f"more than {MAX_INNER_NAMES} sites are named on one connection", kind=kind)
                self._inner_names += (name,)
            self._log(kind, decision.verdict, decision.reason, name)

    def _decide_inner_name(self, kind: str, name: str) -> Decision:
        rules = self._gateway.settings.rules
        decision = rules.decide(name, self._port, time.time())
        # Or a server that serves both names would be a way round the opened one's checks.
        if decision.passes and rules.is_opened(name, self._port):
            decision = Decision(REFUSED, "it has a credential or a request rule")
        if not decision.passes:
            raise Refusal(f"{decision.reason}, and named on a connection to {self._host}", kind=kind, host=name)
        return decision

    def _dial(self) -> None:
        settings, decision, host = self._settings(), self._decide(), self._host
        dialler, queued = self._gateway.dialler_for(host), time.monotonic()

        def connect() -> tuple[socket.socket, Address | None]:
            if host in LOCAL_NAMES:
                return connect_first(list(LOOPBACK), self._port)[0], None
            return dialler.dial(settings, decision, host, self._port)

        def dial() -> tuple[socket.socket, Address | None, Session | None]:
            if time.monotonic() - queued > CONNECT_SECONDS:
                raise unreachable("too many connections are being made at once")
            return dialler.connect_securely(connect, host) if self._gate else (*connect(), None)

        def dialled(result: tuple[socket.socket, Address | None, Session | None] | Exception) -> None:
            if isinstance(result, Exception):
                self.refuse(result if isinstance(result, Refusal) else unreachable(result))
                return
            server, self._address, tls = result
            if not self._gate:
                self._log("connect", decision.verdict, decision.reason)
            # The policy may have changed, or learning may have ended, while the connection was being made.
            must_review = settings is not self._settings() or decision.verdict != ALLOWED
            self._client.attempt(lambda: self._relay(server, tls, must_review))

        self._gateway.loop.in_thread(dial, dialled)

    def _relay(self, server: socket.socket, tls: Session | None, must_review: bool) -> None:
        client = self._client
        answers = self._filter.answers if isinstance(self._filter, Rewriter) else None
        outward = Flow(client.socket, server, self._gateway.pipes, self._filter, (client.tls, tls))
        inward = Flow(server, client.socket, self._gateway.pipes, answers, (tls, client.tls))
        try:
            outward.inject(bytes(client.received))
            inward.inject(self._connect_reply)
        except (Refusal, OSError):
            server.close()
            raise
        client.received, self._filter = bytearray(), None
        self._tunnel = Tunnel(self._gateway.loop, outward, inward, self._finish, self._refuse_request)
        if must_review:
            self.review()

    def _finish(self, refusal: Refusal | None) -> None:
        self._gateway.connections.discard(self)
        if self._gate:
            self._gate.close()
        self._tunnel = None
        if refusal:
            self._log_refusal(refusal)

    def _log_refusal(self, refusal: Refusal) -> None:
        kind = refusal.kind or ("credential" if self._credential_port else "connect")
        self._log(kind, refusal.verdict, str(refusal), refusal.host, refusal.told, refusal.request)

    def _log(
        self,
        kind: str,
        verdict: str,
        reason: str,
        host: str | None = None,
        told: str | None = None,
        request: tuple[str, str] = ("", ""),
    ) -> None:
        self._gateway.record(
            Event(kind, verdict, host or self._host or None, self._port or None, reason, *request), told
        )
