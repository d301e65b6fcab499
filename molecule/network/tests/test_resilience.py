"""Bad input does not stop the gateway, and without it nothing passes."""

from __future__ import annotations

import uuid

import pytest

from tests.lab.agents import temporarily
from tests.lab.mocks.plan import OTHER, SITE

READY = "labdb ready\n"
PARSERS = ["hello", "request", "proxy", "broker"]
IN_NAMESPACE = "nsenter --net=/run/agent-sandbox/network/caller"


def test_with_the_gateway_killed_nothing_passes_and_cached_names_keep_their_meaning(
    lab, internet, caller, inside, seen
):
    places = {"first.corp.example": SITE, "second.corp.example": OTHER}
    for name, address in places.items():
        internet.point(name, address)
    cached = [(name, inside.resolve(name, version)) for name in places for version in (4, 6)]
    assert inside.hold("doomed", "db.example") == READY
    killed = caller.gateway_pid()
    # Stopped first, since it would be back before the attempt.
    with temporarily(lab, f"kill -STOP {killed}", f"kill -KILL {killed}"):
        assert inside.greeting(OTHER, 5432, 0.5) == "timeout"
        assert len(seen("database")) == 1
    assert inside.await_end("doomed") in ("closed", "reset")

    assert inside.resolve("newcomer.corp.example") not in [fake_ip for _name, fake_ip in cached]
    assert caller.gateway_pid() not in (0, killed)
    for name, fake_ip in cached:
        assert inside.plain_requests(fake_ip, 80, name) == [f"hello from {name}\n"]
        assert seen("web")[-1]["address"] == places[name]
    assert inside.call("MODEL", "/v1/messages", [["x-api-key", "$MODEL_KEY"]])["status"] == 200


def test_it_comes_back_however_often_it_is_killed(lab, caller, inside):
    # More than systemd's default limit of five starts.
    for _death in range(7):
        assert inside.greeting("db.example", 5432) == READY
        killed = caller.gateway_pid()
        assert killed
        lab.run(f"kill -KILL {killed}")
    assert inside.greeting("db.example", 5432) == READY


def test_without_the_namespaces_rules_nothing_passes(lab, inside, seen):
    targets = [inside.resolve("db.example", 4), inside.resolve("db.example", 6), OTHER]
    saved = "/root/caller.nft"
    with temporarily(
        lab,
        f"{IN_NAMESPACE} nft list ruleset >{saved} && {IN_NAMESPACE} nft flush ruleset",
        f"{IN_NAMESPACE} nft -f {saved}",
    ):
        assert {inside.greeting(target, 5432) for target in targets} <= {"reset", "nothing listens", "no route"}
        assert not seen("database")
    assert [inside.greeting(target, 5432) for target in targets] == [READY] * 3


@pytest.fixture
def unharmed(caller, inside):
    """The same gateway, still small, serves an older connection and a new one afterwards."""
    assert inside.hold("bystander", "db.example") == READY
    before = caller.gateway_pid()
    yield
    assert inside.ask("bystander", "still") == "row: still\n"
    assert inside.curl("https://listed.example/") == "hello from listed.example\n"
    assert caller.gateway_pid() == before
    assert int(caller.gateway_status()["VmHWM"][0]) < 100 << 10


@pytest.mark.usefixtures("unharmed")
class TestAbuse:
    @pytest.mark.parametrize("parser", PARSERS)
    def test_damaged_input_ends_its_own_connection(self, inside, parser):
        endings = inside.send_damaged(parser, 100)
        assert set(endings) <= {"ended", "reset"}

    def test_damaged_lookups(self, inside):
        assert inside.send_damaged_lookups(500) == 500

    @pytest.mark.parametrize("parser", PARSERS[1:])
    def test_a_head_has_a_limit(self, inside, seen, parser):
        assert inside.send_long_head(parser, 40_000) in ("reset", "HTTP/1.1 400")
        assert inside.send_long_head(parser, 20_000) == "HTTP/1.1 200"
        assert len([request for request in seen("web") if "padding" in dict(request["headers"])]) == 1

    def test_a_sender_that_never_reads_is_held_back(self, inside):
        assert 0 < inside.send_without_reading(3, 128 << 20) < 128 << 20

    def test_connections_have_a_limit(self, inside):
        result = inside.open_many(4200)
        assert 4080 <= result["open"] <= 4096
        assert result["older"] == "row: still\n"

    def test_a_flood_of_names(self, caller, inside):
        word = uuid.uuid4().hex[:8]
        assert inside.look_up_many(f"{{}}.{word}.corp.example", 17_000) == {"found": 17_000}
        assert len([line for line in caller.decisions() if word in str(line["host"])]) < 2000
