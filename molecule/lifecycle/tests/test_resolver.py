"""The gateway follows the host's resolv.conf through links and replacements, and the proof notices when it cannot."""

from __future__ import annotations

import pytest

from tests.lab.internet import Internet
from tests.lab.mocks.plan import RESOLVER
from tests.lab.playbooks import deploy, verify

AGENT = {"worker": {"network": {"allow": ["db.example:5432"]}}}
# Nothing listens there, so a lookup fails at once.
GOOD, DEAD = f"echo nameserver {RESOLVER}", "echo nameserver 127.0.0.9"
GREET = "import socket; print(socket.create_connection(('db.example', 5432), 20).recv(5).decode())"
GATEWAY_PID = "systemctl show --value -p MainPID agent-sandbox.gateway@worker.service"
AS_ON_WSL = f"""mkdir -p /mnt/wsl; mount -t tmpfs none /mnt/wsl; touch /mnt/wsl/others.sock
    {GOOD} >/mnt/wsl/resolv.conf; ln -sf /mnt/wsl/resolv.conf /etc/resolv.conf"""
LOST = "does not read the host's /etc/resolv.conf"


@pytest.fixture
def reaches(fresh, worker):
    Internet(fresh).start()
    return lambda: worker.run("python3", "-c", GREET).stdout == "labdb\n"


@pytest.mark.thorough
def test_a_link_into_mnt_wsl(fresh, reaches):
    deploy(fresh.name, AGENT)
    fresh.run(AS_ON_WSL)
    assert LOST in verify(fresh.name, succeeds=False).text
    assert not reaches()

    deploy(fresh.name, AGENT)
    assert reaches()
    gateway = fresh.run(GATEWAY_PID).stdout.strip()
    assert fresh.run(f"ls /proc/{gateway}/root/mnt/wsl").stdout == "resolv.conf\n"
    # WSL writes the file in place.
    fresh.run(f"{DEAD} >/etc/resolv.conf")
    assert not reaches()
    fresh.run(f"{GOOD} >/etc/resolv.conf")
    assert reaches()
    assert fresh.run(GATEWAY_PID).stdout.strip() == gateway

    # A file that is mounted alone goes stale if it is replaced.
    fresh.run(f"{DEAD} >/etc/resolv.conf; {GOOD} >/mnt/wsl/new; mv /mnt/wsl/new /mnt/wsl/resolv.conf")
    assert LOST in verify(fresh.name, succeeds=False).text
    deploy(fresh.name, AGENT)
    assert reaches()


@pytest.mark.thorough
@pytest.mark.parametrize("path", ["/etc/resolv.conf", "/var/run/connman/resolv.conf"])
def test_a_file_that_is_replaced_while_the_gateway_runs(fresh, reaches, path):
    fresh.run(f"mkdir -p $(dirname {path}); rm /etc/resolv.conf; {DEAD} >{path}")
    fresh.run(f"test -e /etc/resolv.conf || ln -s {path} /etc/resolv.conf")
    # The host is as good as offline, which is no fault of the sandbox.
    deploy(fresh.name, AGENT)
    assert not reaches()
    gateway = fresh.run(GATEWAY_PID).stdout
    fresh.run(f"{GOOD} >{path}.new; mv {path}.new {path}")
    assert reaches()
    assert not deploy(fresh.name, AGENT).changed
    assert fresh.run(GATEWAY_PID).stdout == gateway


def test_a_file_that_the_gateway_may_not_read_fails_the_proof(fresh):
    fresh.run(f"rm /etc/resolv.conf; {DEAD} >/etc/resolv.conf")
    deploy(fresh.name, AGENT)
    fresh.run("chmod 600 /etc/resolv.conf")
    done = fresh.run("agent-sandbox verify worker", check=False)
    assert done.returncode
    assert LOST in " ".join((done.stdout + done.stderr).split())


@pytest.mark.thorough
@pytest.mark.parametrize("verdict", ["drop", "reject"])
def test_a_firewall_that_keeps_the_gateway_from_the_resolver_fails_the_proof(fresh, reaches, verdict):
    def block(whom):
        chain = f"chain out {{ type filter hook output priority 0; {whom} udp dport 53 {verdict}; }}"
        fresh.run(
            "nft -f -", input=f"table inet company\ndelete table inet company\ntable inet company {{ {chain}; }}\n"
        )

    deploy(fresh.name, AGENT)
    assert reaches()
    block("meta skuid agent_gateway")
    assert not reaches()
    assert f"Let the account agent_gateway reach UDP port 53 of {RESOLVER}" in verify(fresh.name, succeeds=False).text
    # With no resolver for anybody, the host is as good as offline.
    block("")
    verify(fresh.name)
