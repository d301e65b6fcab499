"""The host's firewall is started, reloaded and stopped while agents run."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, temporarily
from tests.lab.mocks.plan import ECHO_PORT, OTHER
from tests.lab.people import ask

testinfra_hosts = ["ansible://company-newest"]

ALL_OFF = "systemctl stop firewalld nftables; ufw disable; nft flush ruleset"
# For each firewall: how to start it, a word that its rules then have, and what administrators and updates do to it.
FIREWALLS = {
    "firewalld": (
        "systemctl start firewalld && firewall-cmd --list-all",
        "firewalld",
        [
            "firewall-cmd --reload",
            "firewall-cmd --complete-reload",
            "systemctl restart firewalld && firewall-cmd --list-all",
        ],
    ),
    "ufw": ("ufw --force enable", "ufw-user-input", ["ufw reload", "systemctl restart ufw"]),
    "nftables": (
        "systemctl start nftables",
        "table inet filter",
        ["systemctl reload nftables", "systemctl restart nftables"],
    ),
}
REACH = (
    "for url in https://listed.example https://unlisted.example "
    f"http://{OTHER}; do curl -sfm 30 -o /dev/null $url && printf 'yes ' || printf 'no '; done; echo"
)


@pytest.mark.parametrize("firewall", FIREWALLS)
def test_agents_work_and_stay_confined_through_reloads_and_restarts(lab, in_team, firewall):
    start, word, changes = FIREWALLS[firewall]
    server = Agent(lab, "server")
    pid = server.service_pid()
    connect = f"exec bash -c 'exec 3<>/dev/tcp/echo.example/{ECHO_PORT}; echo connected; exec bash'"
    with temporarily(lab, ALL_OFF, ALL_OFF), in_team.in_background() as run:
        assert ask(run, connect) == "connected"
        for change in (start, *changes, ALL_OFF):
            assert (word in lab.run(f"({change}) >&2 && nft list ruleset").stdout) == (change != ALL_OFF)
            assert in_team.bare(REACH).stdout.split() == ["yes", "yes", "yes"], change
            assert ask(run, REACH) == "yes no no", change
            assert ask(run, "echo still open >&3; timeout 30 head -n 1 <&3 || echo cut") == "still open", change
            lab.run("curl -sf http://127.0.0.1:8000/")
        lab.run(start)
        assert not server.broken()
    assert server.service_pid() == pid


def test_a_flush_of_the_sandboxes_own_rules_would_be_noticed(lab):
    """Otherwise the test above would pass even if a firewall did reach them."""
    server, nft = Agent(lab, "server"), "nsenter --net=/run/agent-sandbox/network/server nft"
    with temporarily(lab, f"{nft} list ruleset >/root/rules; {nft} flush ruleset", f"{nft} -f /root/rules"):
        assert server.sh(REACH).stdout.split() == ["no", "no", "no"]
        assert server.broken()
