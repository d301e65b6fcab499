"""Shared by the benchmarks: fresh hosts, and agents that each have code, a service, a write grant and a secret."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ..lab.hosts import Host

STOCK = Path(__file__).resolve().with_name("stock")


def agents(count):
    return {
        name: {
            "code": str(STOCK / "files" / "worker"),
            "command": ["python3", "agent.py"],
            "service": True,
            "files": {"write": [f"/srv/{name}"]},
            "environment": {"OUTBOX": f"/srv/{name}"},
            "secrets": {"API_KEY": f"made-up-key-of-{name}"},
        }
        for name in (f"worker{number}" for number in range(count))
    }


def _outboxes(policies):
    return " ".join(policy["environment"]["OUTBOX"] for policy in policies.values())


@contextlib.contextmanager
def fresh_host(image, policies):
    """It has the folders that `policies` grant, which belong to a person."""
    host = Host(f"bench-{os.getpid()}")
    try:
        host.start(image)
        host.wait()
        if policies:
            host.run(f"install -d -o alice -g alice -m 0775 {_outboxes(policies)}")
        yield host
    finally:
        host.stop()


def wait_until_working(host, policies):
    """A figure counts only if every service has got its secret and has written to its grant."""
    host.run(
        f"timeout 60 sh -c 'for outbox in {_outboxes(policies)}; do until test -s $outbox/started; do sleep 0.1; "
        "done; done'"
    )
