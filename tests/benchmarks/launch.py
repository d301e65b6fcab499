"""The time to start a command in a sandbox and see it end."""

from __future__ import annotations

import shlex

from ..lab.playbooks import deploy
from .report import Figure, median_text
from .workload import agents, fresh_host, wait_until_working

LAUNCHES_PER_ROUND = 20
# Runs on the host, so that SSH is not timed.
TIMER = """
import subprocess, sys, time
for _ in range(int(sys.argv[1])):
    started = time.monotonic()
    subprocess.run(sys.argv[2:], stdin=subprocess.DEVNULL, check=True)
    print(1000 * (time.monotonic() - started))
"""


def _milliseconds(host, count, command):
    return [float(line) for line in host.run(f"python3 -c {shlex.quote(TIMER)} {count} {command}").stdout.split()]


def measure(rounds):
    policies, count = agents(1), rounds * LAUNCHES_PER_ROUND
    with fresh_host("debian13", policies) as host:
        deploy(host.name, policies)
        wait_until_working(host, policies)
        confined = _milliseconds(host, count, f"agent-sandbox exec {min(policies)} -- true")
        plain = _milliseconds(host, count, "systemd-run --quiet --pipe --wait true")
    yield Figure(
        f"`agent-sandbox exec NAME -- true`, {count} launches",
        median_text(confined, "ms", 0),
        f"`systemd-run`, unconfined: {median_text(plain, 'ms', 0)}",
    )
