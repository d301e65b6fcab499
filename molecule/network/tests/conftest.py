from __future__ import annotations

import contextlib
import json
import shlex
import subprocess

import pytest

from tests.lab.agents import Agent
from tests.lab.internet import Internet

CLIENT = ("python3", "/usr/local/lib/client")


class Client:
    """Controls one process of ../client, whose functions are this object's methods."""

    def __init__(self, process):
        self._process = process

    def __getattr__(self, action):
        def perform(*arguments):
            print(json.dumps([action, *arguments]), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())

        return perform

    def curl(self, *words):
        """Return the body, or curl's exit status."""
        done = self.sh(f"curl -sS --max-time 10 {' '.join(words)}")
        return done["status"] or done["out"]


@contextlib.contextmanager
def client_on(host, command):
    with subprocess.Popen([*host.ssh(), command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Client(process)


class NetworkedAgent(Agent):
    @property
    def gateway(self):
        return f"agent-sandbox.gateway@{self.name}.service"

    @property
    def end_gateway(self):
        """A script that ends it, where a plain stop would wait for its connections."""
        return f"(systemctl kill --signal=INT {self.gateway}; systemctl stop {self.gateway})"

    def client(self):
        return client_on(self.host, self.command(*CLIENT))

    def gateway_pid(self):
        return int(self.host.run(f"systemctl show --value -p MainPID {self.gateway}").stdout)

    def gateway_status(self):
        lines = self.host.run(f"cat /proc/{self.gateway_pid()}/status").stdout.splitlines()
        return {name: value.split() for name, _colon, value in (line.partition(":") for line in lines)}

    def decisions(self, **wanted):
        lines = self.host.run(f"journalctl -o cat _SYSTEMD_UNIT={self.gateway}").stdout.splitlines()
        return [decision for decision in map(json.loads, lines) if wanted.items() <= decision.items()]

    def tell(self, command, *words, check=True):
        return self.host.run(shlex.join(["agent-sandbox", command, self.name, *words]), check=check)


@pytest.fixture(scope="module")
def agent(lab):
    return lambda name: NetworkedAgent(lab, name)


@pytest.fixture(scope="module")
def caller(agent):
    return agent("caller")


@pytest.fixture(scope="module")
def inside(caller):
    with caller.client() as client:
        yield client


@pytest.fixture(scope="module")
def outside(lab, caller):
    """The same account as `inside`, outside the sandbox."""
    as_agent = f"setpriv --reuid {caller.account} --regid {caller.account} --clear-groups"
    with client_on(lab, f"{as_agent} env HOME=/tmp {' '.join(CLIENT)}") as client:
        yield client


@pytest.fixture(scope="module")
def internet(lab):
    return Internet(lab)


@pytest.fixture
def seen(internet):
    """What a mock server has seen during this test."""
    return internet.watch()
