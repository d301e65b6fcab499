"""`host_ports` and `publish` open the declared port, and not its neighbour."""

from __future__ import annotations

from tests.lab.mocks.plan import HOST

CLOSED = ("reset", "nothing listens", "no route")


def test_a_host_port(agent, inside, outside):
    for port in (11434, 11435):
        assert outside.listen("127.0.0.1", port) == "listening"
        assert outside.talk("localhost", port, "hi") == f"{port} heard hi"
    for name in ("localhost", "127.0.0.1", "::1"):
        assert inside.talk(name, 11434, "hi") == "11434 heard hi"
        assert inside.talk(name, 11435, "hi") in CLOSED
    with agent("office").client() as other_agent:
        assert other_agent.talk("localhost", 11434, "hi") in CLOSED


def test_a_published_port(agent, inside, outside):
    for port in (8000, 8001):
        assert inside.listen("127.0.0.1", port) == "listening"
        assert inside.talk("localhost", port, "hi") == f"{port} heard hi"
    assert outside.talk("127.0.0.1", 8000, "hi") == "8000 heard hi"
    assert outside.talk("127.0.0.1", 8001, "hi") == "nothing listens"
    assert outside.talk(HOST, 8000, "hi") == "nothing listens"
    with agent("office").client() as other_agent:
        assert other_agent.talk("localhost", 8000, "hi") in CLOSED
