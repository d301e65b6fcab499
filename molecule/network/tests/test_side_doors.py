"""Ways round the rules: other protocols, the host's own addresses, and one site's name on another's connection."""

from __future__ import annotations

import pytest

from tests.lab.agents import temporarily
from tests.lab.mocks.plan import HOST, HOST_V6, OTHER_V6, RESOLVER, SITE, UDP_PORT
from tests.lab.system import call

HELLO = "hello from listed.example\n"


@pytest.mark.parametrize("target", ["listed.example", SITE, OTHER_V6])
def test_udp_goes_nowhere(inside, outside, seen, target):
    assert inside.datagram(target, UDP_PORT, "from inside") != "from inside"
    assert outside.datagram(target, UDP_PORT, "from outside") == "from outside"
    assert [datagram["data"] for datagram in seen("udp")] == ["from outside"]


def test_the_hosts_resolver_cannot_be_asked_directly(inside, outside, seen):
    query = "\0\1\1\0\0\1\0\0\0\0\0\0\4leak\7example\0\0\1\0\1"
    inside.datagram(RESOLVER, 53, query)
    assert not seen("dns")
    outside.datagram(RESOLVER, 53, query)
    assert [question["name"] for question in seen("dns")] == ["leak.example"]


def test_icmp_goes_nowhere_even_for_root_in_the_agents_namespace(lab, inside):
    def echoes():
        counters = call("ip", "netns", "exec", lab.internet_netns, "nstat", "-asz", "IcmpInEchos", "Icmp6InEchos")
        return sum(int(line.split()[1]) for line in counters.splitlines()[1:])

    def ping(*targets):
        return "sh -c '" + "".join(f"ping -c1 -W0.3 {target} & " for target in targets) + "wait'"

    before = echoes()
    inside.sh(ping("listed.example", SITE, OTHER_V6))
    lab.run(f"nsenter --net=/run/agent-sandbox/network/caller {ping(inside.resolve('listed.example'), SITE, OTHER_V6)}")
    assert echoes() == before
    lab.run(ping(SITE, OTHER_V6))
    assert echoes() == before + 2


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "127.0.0.2", "0.0.0.0", "::1", "::ffff:127.0.0.1", HOST, HOST_V6, f"::ffff:{HOST}"]
)
def test_a_listed_name_never_leads_to_the_host(internet, inside, outside, address):
    internet.point("moving.example", SITE)
    assert inside.greeting("moving.example", 22).startswith("SSH-")
    internet.point("moving.example", address)
    assert inside.greeting("moving.example", 22) == "reset"
    assert outside.greeting("moving.example", 22).startswith("SSH-")


def test_nor_to_an_address_that_the_host_has_just_gained(lab, internet, inside, outside):
    internet.point("moving.example", SITE)
    assert inside.greeting("moving.example", 22).startswith("SSH-")
    internet.point("moving.example", "203.0.113.2")
    with temporarily(lab, "ip address add 203.0.113.2/32 dev lo", "ip address del 203.0.113.2/32 dev lo"):
        assert inside.greeting("moving.example", 22) == "reset"
        assert outside.greeting("moving.example", 22).startswith("SSH-")


def test_listing_the_hosts_own_address_does_not_open_it(inside, outside):
    assert inside.greeting(HOST, 22) == "reset"
    assert outside.greeting(HOST, 22).startswith("SSH-")


@pytest.mark.parametrize("through_proxy", [False, True])
@pytest.mark.parametrize("record_bytes", [16384, 7])
@pytest.mark.parametrize("site", ["unlisted.example", "secret.corp.example"])
def test_a_hello_may_name_only_a_listed_site(inside, outside, site, record_bytes, through_proxy):
    assert inside.send_hello("listed.example", site, record_bytes, through_proxy) == "reset"
    assert inside.send_hello("listed.example", "a.corp.example", record_bytes, through_proxy) == "answered"
    assert outside.send_hello("listed.example", site, record_bytes) == "answered"


@pytest.mark.parametrize("earlier", [0, 1, 3])
def test_each_request_on_a_connection_may_name_only_a_listed_site(inside, outside, seen, earlier):
    sites = [*["listed.example"] * earlier, "unlisted.example"]
    assert inside.plain_requests("listed.example", 80, *sites) == [*[HELLO] * earlier, "reset"]
    assert [request["host"] for request in seen("web")] == sites[:-1]
    assert outside.plain_requests("listed.example", 80, *sites)[-1] == "hello from unlisted.example\n"


@pytest.mark.parametrize(
    "text",
    [
        "GET / HTTP/1.1\r\nHost: listed.example\r\n\r\nGET / HTTP/1.1\r\nHost: SITE\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: listed.example\r\nContent-Length: 2\r\n\r\nabGET / HTTP/1.1\r\nHost: SITE\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: listed.example\r\nTransfer-Encoding: chunked\r\n\r\n"
        "1\r\na\r\n0\r\n\r\nGET / HTTP/1.1\r\nHost: SITE\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: listed.example\r\nUpgrade: websocket\r\n\r\nGET / HTTP/1.1\r\nHost: SITE\r\n\r\n",
        "GET http://SITE/ HTTP/1.1\r\nHost: listed.example\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: listed.example\r\nHost: SITE\r\n\r\n",
        "GET / HTTP/1.0\nhOsT:\tSITE:80\n\n",
    ],
)
def test_an_unlisted_site_is_found_wherever_a_request_names_it(inside, seen, text):
    assert inside.talk("listed.example", 80, text.replace("SITE", "unlisted.example")) == "reset"
    assert "200 OK" in inside.talk("listed.example", 80, text.replace("SITE", "a.corp.example"))
    assert "a.corp.example" in str(seen("web"))
    assert "unlisted" not in str(seen("web"))


def test_the_gateway_is_unprivileged_and_apart_from_the_agent(lab, caller, inside):
    assert inside.curl("https://listed.example/") == HELLO
    status = caller.gateway_status()
    assert status["Uid"][0] not in ("0", str(caller.status()["uid"]))
    assert (int(status["CapEff"][0], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, ["1"], ["2"])
    assert lab.run(f"test -e /proc/{caller.gateway_pid()}/root/home/alice", check=False).returncode == 1
    assert inside.sh(f"kill -0 {caller.gateway_pid()}")["status"] != 0
