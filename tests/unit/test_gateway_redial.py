"""A second connection to a host skips the lookup, but no check. The server is on loopback, behind a made-up address."""

from __future__ import annotations

import socket
import time
from ipaddress import ip_address

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway import redial, upstream
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.fake_ips import FakeIps
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.loop import Loop
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.redial import Redialler
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.server import Gateway
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.network.settings import Settings

SITE, LOOPBACK = "192.0.2.7", ip_address("127.0.0.1")


class Bench:
    def __init__(self, monkeypatch, names, server):
        self.lookups, self.events, self.own, self.sockets = 0, [], set(), []
        self.port = self.redial_port = server.getsockname()[1]
        self.fake_ips = FakeIps(names.fileno())
        self.gateway = Gateway(Settings({"allow": ["a.example"]}), self.fake_ips, self, self.own.__contains__)
        connect_first, connect = upstream.connect_first, self.gateway.redialler.connect
        monkeypatch.setattr(redial, "REMEMBER_SECONDS", 600)
        monkeypatch.setattr(upstream, "_resolve", self._resolve)
        monkeypatch.setattr(upstream, "connect_first", lambda *_to: (connect_first(["127.0.0.1"], self.port)[0], SITE))
        self.gateway.redialler.connect = lambda _address, _port, then: connect(LOOPBACK, self.redial_port, then)

    def _resolve(self, _name):
        self.lookups += 1
        return [SITE]

    def record(self, event):
        self.events.append(event)

    def connect(self):
        self.sockets += socket.socketpair()
        self.events.clear()
        self.gateway._accept(self.sockets[-1], lambda _client: (self.fake_ips.address_of("a.example", 4, True), 443))
        for _turn in range(5):
            if not self.events:
                self.gateway.loop.turn(10)
        return self.events[0]


@pytest.fixture
def bench(monkeypatch, tmp_path):
    with open(tmp_path / "names", "w+b") as names, socket.create_server(("127.0.0.1", 0)) as server:
        made = Bench(monkeypatch, names, server)
        assert made.connect().verdict == "allowed"
        yield made
        for connection in list(made.gateway.connections):
            connection._tunnel.close()
        for each in made.sockets:
            each.close()


def test_a_second_connection_needs_no_lookup_and_is_logged(bench):
    assert (bench.connect().verdict, bench.lookups) == ("allowed", 1)


def test_an_address_that_has_become_the_hosts_own_is_refused(bench):
    bench.own.add(ip_address(SITE))
    assert bench.connect().reason == f"{SITE} is this host's own"


def test_the_name_is_looked_up_again_under_new_settings(bench):
    bench.gateway.update({"allow": ["a.example", "b.example"]}, None)
    assert (bench.connect().verdict, bench.lookups) == ("allowed", 2)


def test_the_name_is_looked_up_again_after_a_while(bench, monkeypatch):
    monkeypatch.setattr(redial, "REMEMBER_SECONDS", -1)
    assert (bench.connect().verdict, bench.lookups) == ("allowed", 2)


def test_the_name_is_looked_up_again_if_its_address_no_longer_answers(bench):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bench.redial_port = closed.getsockname()[1]
        assert (bench.connect().verdict, bench.lookups) == ("allowed", 2)


def test_a_slow_attempt_is_given_up():
    results, redialler = [], Redialler(Loop())
    with socket.create_server(("127.0.0.1", 0)) as server:
        redialler.connect(LOOPBACK, server.getsockname()[1], results.append)
        redialler.end_slow_attempts(0)
        assert results == []
        redialler.end_slow_attempts(time.monotonic() + upstream.ATTEMPT_SECONDS + 1)
    assert results == [None]
