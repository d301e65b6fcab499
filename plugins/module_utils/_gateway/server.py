"""The gateway's server. The platform gives it listening sockets, and each connection's original destination."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Callable, Mapping
from ipaddress import IPv4Address

from .._model.network.addresses import PUBLIC_FAKE_IPS, Address, parse_address
from .._model.network.port_block import LOCAL, PortBlock
from .._model.network.rules import clean_host
from .._model.network.settings import PROXY_PORT, CanarySettings, Credential, GatewaySettings, Settings
from .._model.network.verdicts import REFUSED
from .._model.stores import PersonalSettings
from .._system.record_file import RecordFile
from . import appearance, dns
from .activity import Activity
from .canary import Canary
from .connection import Connection
from .fake_ips import FakeIps
from .ledger import Ledger
from .log import DecisionLog, Event
from .logins.keeper import Keeper
from .loop import READ, Loop
from .recent import RecentRefusals
from .redirects import Redirects
from .refusal import BAD_ADDRESS, Refusal
from .rejected_keys import RejectedKeys
from .relay import Pipes, reset
from .upstream import Dialler

MAX_CONNECTIONS = 4096
# The most connections or lookups to take from one socket in one turn, so that a flood cannot starve open tunnels.
BATCH = 32
TICK_SECONDS, IDLE_TICK_SECONDS = 1, 60
# How long an ending gateway waits for a login server, unless it is killed sooner.
LAST_CALLS_SECONDS = 20

Destination = Callable[[socket.socket], tuple[Address, int]]


class Gateway:
    def __init__(
        self,
        settings: Settings,
        fake_ips: FakeIps | None,
        log: DecisionLog,
        is_own: Callable[[Address], bool],
        recent: RecentRefusals | None = None,
        records: Mapping[str, RecordFile] | None = None,
        dialler: Dialler | None = None,
    ) -> None:
        """`records` are the GATEWAY_RECORDS. Without them, what they hold lasts as long as this process."""
        self.records = records or {}
        self.recent = recent or RecentRefusals()
        self.redirects = Redirects()
        self.rejected_keys = RejectedKeys(self.records.get("rejected"))
        self.activity = Activity(self.records.get("activity"))
        self.ledger = Ledger(self.records.get("usage"))
        self.logins = Keeper(self.records.get("logins"), settings.personal.get("logins", {}))
        # By opened host, when the agent last made a request.
        self.last_requests: dict[str, float] = {}
        self.settings = settings
        self.loop, self.pipes, self.log = Loop(), Pipes(), log
        self._is_own, self._dialler = is_own, dialler or Dialler(is_own)
        self.canary = Canary({}, is_own)
        self.connections: set[Connection] = set()
        self.was_used = False
        self.last_used = time.monotonic()
        self._fake_ips = fake_ips
        self._real_addresses = appearance.RealAddresses(self.loop)
        self._next_expiry = settings.rules.next_expiry(time.time())
        self._last_tick = 0.0
        self._last_looked_up: str | None = None

    def serve_connections(self, listener: socket.socket, destination: Destination) -> None:
        self._serve(listener, lambda: self._accept(listener.accept()[0], destination))

    def serve_port_block(self, listener: socket.socket, block: PortBlock) -> None:
        """Serve a port of the host's loopback as the sandbox port that it stands for."""
        destination = IPv4Address(LOCAL), block.planned(listener.getsockname()[1])
        self.serve_connections(listener, lambda _client: destination)

    def serve_lookups(self, listener: socket.socket) -> None:
        def answer() -> None:
            packet, client = listener.recvfrom(4096)

            def reply(response: bytes) -> None:
                with contextlib.suppress(OSError):
                    listener.sendto(response, client)

            if question := dns.parse_question(packet):
                self._look_up(question, reply)

        self._serve(listener, answer)

    def _serve(self, listener: socket.socket, serve_one: Callable[[], None]) -> None:
        def serve(_events: int) -> None:
            with contextlib.suppress(OSError):
                for _turn in range(BATCH):
                    serve_one()

        listener.setblocking(False)
        self.loop.watch(listener, READ, serve)

    def turn(self) -> None:
        is_busy = self.connections or self.log.is_holding_back or not self.ledger.is_synced
        self.loop.turn(TICK_SECONDS if is_busy else IDLE_TICK_SECONDS)
        now = time.monotonic()
        if self.connections:
            self.last_used = now
        if now - self._last_tick >= TICK_SECONDS:
            self._last_tick = now
            self.log.tick()
            self.ledger.tick(now, self.last_used)
            self.logins.store_if_behind()
            for connection in list(self.connections):
                connection.end_if_stalled(now)
            if time.time() >= self._next_expiry:
                # New settings, so that a connection which is still being made is reviewed too.
                self.update(self.settings.data, None)

    def apply(self, settings: Settings) -> None:
        self.settings = settings
        self.logins.follow(settings.personal.get("logins", {}))
        self._next_expiry = settings.rules.next_expiry(time.time())
        self.recent.review(settings.rules, time.time())
        for connection in list(self.connections):
            connection.review()

    def update(self, policy: GatewaySettings | None, personal: PersonalSettings | None) -> None:
        """Replace whichever parts of the settings are given."""
        if policy is not None or personal is not None:
            old = self.settings
            self.apply(Settings(old.data if policy is None else policy, old.personal if personal is None else personal))

    def show_canary(self, data: CanarySettings) -> Canary:
        """Replace the canary's settings. Empty settings remove the canary."""
        self.canary = Canary(data, self._is_own, self.settings.personal)
        return self.canary

    def settings_for(self, host: str | None) -> Settings:
        return self.canary.settings if host in self.canary.names else self.settings

    def dialler_for(self, host: str) -> Dialler:
        return self.canary if host in self.canary.names else self._dialler

    def ledger_for(self, host: str) -> Ledger:
        """A proof's requests are not the agent's spending."""
        return Ledger() if host in self.canary.names else self.ledger

    def logins_for(self, host: str) -> Keeper:
        return self.canary.logins if host in self.canary.names else self.logins

    def flush(self) -> None:
        """Write out what is still only in memory. Call this before the process ends."""
        self._save()
        # A provider may just have replaced a refresh token.
        deadline = time.monotonic() + LAST_CALLS_SECONDS
        while self.logins.is_busy and time.monotonic() < deadline:
            self.loop.turn(TICK_SECONDS)
            self._save()

    def _save(self) -> None:
        self.log.flush()
        self.ledger.save(durable=True)
        self.logins.store_if_behind()

    def credential_at(self, port: int) -> Credential | None:
        return self.settings.credentials.get(port) or self.canary.settings.credentials.get(port)

    def behind(self, host: str) -> tuple[str, bool]:
        """Return the name behind a fake IP address, and whether that address looks public. Other hosts stay as is."""
        address = parse_address(host)
        if address and self._fake_ips and (name := self._fake_ips.name_at(address)):
            return name, address in PUBLIC_FAKE_IPS[address.version]
        return host, False

    def record(self, event: Event, told: str | None = None) -> None:
        """`told` is the reason that the agent may know, if that is not the event's own."""
        if self.canary.has_caused(event):
            return
        self.was_used, self.last_used = True, time.monotonic()
        self.log.record(event)
        self.activity.add(event, time.time())
        if event.kind in ("request", "credential") and event.host in self.settings.certificates:
            self.last_requests[event.host] = self.last_used
        if event.verdict == REFUSED:
            host = event.host or ""
            is_needless = bool(self.settings.needless.find(parse_address(host) or host, event.port))
            approvable = self.settings.rules.port_to_approve(host, event.port, time.time(), told == BAD_ADDRESS)
            self.recent.add(event._replace(reason=told or event.reason), is_needless, time.time(), approvable)

    def _look_up(self, question: dns.Question, reply: Callable[[bytes], None]) -> None:
        name = clean_host(question.name)
        version = {dns.A: 4, dns.AAAA: 6}.get(question.record_type)
        if not name:
            self.record(Event("lookup", REFUSED, None, None, "malformed: not a host name"))
            reply(dns.answer(question, dns.NO_SUCH_NAME))
            return
        settings, fake_ips = self.settings_for(name), self._fake_ips
        decision = settings.rules.decide(name, None, time.time())
        # Resolvers ask for A and AAAA together, which is one decision.
        if version != 6 or self._last_looked_up != name:
            self.record(Event("lookup", decision.verdict, name, None, decision.reason))
        self._last_looked_up = name if version == 4 else None
        if not (decision.passes and version and fake_ips):
            reply(dns.answer(question, dns.NO_ERROR if decision.passes else dns.NO_SUCH_NAME))
            return

        def give(looks_public: bool) -> None:
            # If the table cannot be written, the client gets no answer and asks again.
            with contextlib.suppress(OSError):
                reply(dns.answer(question, dns.NO_ERROR, fake_ips.address_of(name, version, looks_public).packed))

        if (looks_public := appearance.by_rules(settings, decision, name)) is not None:
            give(looks_public)
        else:
            resolve = self.dialler_for(name).resolve
            self._real_addresses.find(name, resolve, lambda found: give(appearance.by_addresses(settings, name, found)))

    def _accept(self, client: socket.socket, destination: Destination) -> None:
        try:
            address, port = destination(client)
        except OSError:
            reset(client)
            return
        client.setblocking(False)
        connection = Connection(self, client)
        self.connections.add(connection)
        if len(self.connections) > MAX_CONNECTIONS:
            connection.refuse(Refusal(f"more than {MAX_CONNECTIONS} open connections"))
        elif address.is_loopback and port == PROXY_PORT:
            connection.as_proxy()
        elif address.is_loopback and self.credential_at(port):
            connection.as_broker(port)
        elif self._fake_ips:
            connection.to(str(address), port)
        else:
            # Without fake IPs nothing is redirected here, so this is a credential port that is not in use.
            self.connections.discard(connection)
            reset(client)
