"""Checks that a deploy's time and memory grow no faster than the number of agents, rules and code files."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ..lab.playbooks import CONNECTION, Outcome, user_environment
from ..lab.releases import deploy_release
from ..lab.system import LabError, say
from .report import Figure
from .workload import STOCK, agents, fresh_host, wait_until_working

# Runs a program and records its peak memory. A child inherits its parent's peak, so the parent must be small.
# It does not read stdin, so pipelining works.
METER = """#!/usr/bin/python3 -IS
import os, sys
_pid, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, "{program}", ["{program}", *sys.argv[1:]]), 0)
print(usage.ru_maxrss, file=open("{peaks}", "a"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    controller_mb: float
    host_mb: float


def _with_agents(count, _folder):
    return agents(count)


def _with_rules(count, _folder):
    kinds = (
        lambda n: f"host{n}.example",
        lambda n: f"*.zone{n}.example:8443",
        lambda n: f"10.{n // 256}.{n % 256}.0/24:5432",
    )
    rules = [kinds[number % 3](number) for number in range(count)]
    return {
        name: {**policy, "network": {"allow": rules[::2], "deny": rules[1::2]}} for name, policy in agents(1).items()
    }


def _with_files(count, folder):
    (folder / "code").mkdir()
    (folder / "code/agent.py").write_bytes((STOCK / "files/worker/agent.py").read_bytes())
    for number in range(count - 1):
        path = folder / f"code/package{number // 50}/module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# {os.urandom(2048).hex()}\n")
    return {name: {**policy, "code": str(folder / "code")} for name, policy in agents(1).items()}


SERIES = {
    "agents": (_with_agents, 10, 100),
    "rules": (_with_rules, 100, 10_000),
    "code files": (_with_files, 1_000, 10_000),
}
BASELINE, SHARE_OF_BASELINE = "0.2.0", 0.4
RUNS = ("First deploy", "No change")


def _deploy(host, inventory, should_change):
    peak = inventory.with_name("peak")
    meter = METER.format(program="ansible-playbook", peaks=peak)
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-ISc", meter, "-i", inventory, "aiagent.sandbox.deploy"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=user_environment(),
        check=False,
    )
    seconds = time.monotonic() - started
    if done.returncode or Outcome(0, done.stdout).changed != should_change:
        raise LabError(
            f"The deploy should have changed {'something' if should_change else 'nothing'}:\n{done.stdout[-3000:]}"
        )
    host_peak = max(map(int, host.run("cat /run/peaks && rm /run/peaks").stdout.split()))
    return Cost(seconds, int(peak.read_text().split()[-1]) / 1024, host_peak / 1024)


def _costs(make_policies, count):
    with tempfile.TemporaryDirectory() as folder:
        policies = make_policies(count, Path(folder))
        with fresh_host("debian13", policies) as host:
            meter = METER.format(program="/usr/bin/python3", peaks="/run/peaks")
            host.run("cat >/usr/local/bin/meter && chmod +x /usr/local/bin/meter", input=meter)
            variables = {**CONNECTION, "ansible_python_interpreter": "/usr/local/bin/meter", "sandbox_agents": policies}
            inventory = Path(folder, "hosts.json")
            inventory.write_text(json.dumps({"all": {"hosts": {host.name: variables}}}))
            first = _deploy(host, inventory, True)
            wait_until_working(host, policies)
            return first, _deploy(host, inventory, False)


def _text(cost):
    return f"{cost.seconds:.1f} s; {cost.controller_mb:.0f} MB here, {cost.host_mb:.0f} MB on the host"


def _against_release(seconds, count):
    say(f"Timing the first deploy of {count} agents with release {BASELINE}.")
    policies = agents(count)
    with fresh_host("debian13", policies) as host:
        started = time.monotonic()
        deploy_release(BASELINE, host.name, policies)
        before = time.monotonic() - started
        wait_until_working(host, policies)
    result = f"{seconds:.1f} s, {seconds / before:.2f} of {BASELINE}"
    target = f"{SHARE_OF_BASELINE} of {BASELINE}"
    name = f"First deploy of {count} agents"
    return Figure(name, result, f"{BASELINE}: {before:.1f} s", target, seconds <= SHARE_OF_BASELINE * before)


def measure(_rounds):
    """Measure each size once, since a few percent do not matter here. Memory is the peak of the largest process."""
    for what, (make_policies, few, many) in SERIES.items():
        say(f"Timing deploys of {few:,} and {many:,} {what}.")
        small_costs, large_costs = _costs(make_policies, few), _costs(make_policies, many)
        if what == "agents":
            yield _against_release(large_costs[0].seconds, many)
        for run, small, large in zip(RUNS, small_costs, large_costs):
            growth = [after / before for before, after in zip(small, large)]
            result = f"{_text(large)} ({', '.join(f'{factor:.1f}' for factor in growth)} times)"
            yield Figure(
                f"{run}, {many:,} {what}",
                result,
                f"{few:,}: {_text(small)}",
                f"at most {many // few} times",
                max(growth) <= many / few,
            )
