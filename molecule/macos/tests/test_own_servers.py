"""A person's run can serve on loopback, and gains no other server there."""

from __future__ import annotations

import contextlib
import shlex

import pytest

from tests.lab.agents import eventually
from tests.lab.macs import PRELUDE, connection_to

PORT, LOG = 8711, "/tmp/own-server.log"
SERVE = f"server = socket.create_server(('127.0.0.1', {PORT}))"
REFUSED = "ConnectionRefusedError"


@contextlib.contextmanager
def serving_run(mac):
    """Yield the pid of a run's server."""
    source = f"{PRELUDE}{SERVE}; print('serving', os.getpid(), flush=True); time.sleep(120)"
    run = shlex.join(["agent-sandbox", "exec", "coder", "--", "python3", "-c", source])
    mac.as_user("tester", f"cd ~/src/other; : >{LOG}; {run} </dev/null >{LOG} 2>&1 &")
    pid = eventually(lambda: mac.run(f"sed -n 's/^serving //p' {LOG}").stdout).strip()
    try:
        yield pid
    finally:
        mac.run(f"kill {pid}", check=False)
        eventually(lambda: not mac.run("pgrep -u tester -f 'exec code[r]'", check=False).stdout)


def test_only_the_person_and_their_runs_reach_its_server(mac):
    with serving_run(mac):
        mac.confined(connection_to(PORT), "coder")
        mac.unconfined(connection_to(PORT), "tester")
        for other in ("daemon", "agent-worker"):
            assert REFUSED in mac.unconfined(connection_to(PORT), other, check=False).stderr


def test_it_reaches_neither_the_hosts_server_nor_a_published_one(mac):
    with mac.server_on(8712):
        for port in (8712, 8000):
            eventually(lambda port=port: mac.unconfined(connection_to(port), "tester", check=False).rc == 0)
            assert REFUSED in mac.confined(connection_to(port), "coder", check=False).stderr


@pytest.mark.thorough
def test_a_service_still_listens_only_on_its_published_ports(mac):
    mac.assert_only_sandbox_refuses(SERVE)


@pytest.mark.thorough
def test_without_the_rule_the_run_ends_and_the_proof_fails(mac):
    anchor = "com.apple/aiagent.sandbox.0.{}"
    numbers = mac.run("sed -n 's/.*\"id\": *\\([0-9]*\\).*/\\1/p' /var/lib/agent-sandbox/agents/coder/people/*.json")
    saved = {}
    with serving_run(mac) as pid:
        try:
            for number in set(numbers.stdout.split()):
                saved[number] = mac.run(f"pfctl -a {anchor.format(number)} -s rules").stdout.replace("user = ", "user ")
                mac.run(f"pfctl -a {anchor.format(number)} -F rules")
            eventually(lambda: not mac.is_alive(pid))
            eventually(lambda: "pf no longer kept it from other servers" in mac.run(f"cat {LOG}").stdout)
            (report,) = mac.report("verify", "coder")["agents"]
            assert "can connect to a port on the host's loopback" in str(report) and not report["passed"]
        finally:
            for number, rules in saved.items():
                mac.run(f"printf %s {shlex.quote(rules)} | pfctl -a {anchor.format(number)} -f -")
    assert not mac.broken("coder")
