"""How the controller scales with agents and hosts, how long a stop takes, and what a large report costs."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ..lab.hosts import Host
from ..lab.playbooks import CONNECTION, ansible_playbook, deploy, run_playbook
from ..lab.recordings import fleet_like, record
from ..lab.system import LabError, say
from .report import Figure, median_text
from .workload import agents, fresh_host, wait_until_working

HOST_COUNTS, REPORTED_HOSTS = (2, 10, 20), 1000
# With ten times the hosts, the cost per host may grow by this factor and still count as flat.
FLAT = 1.25
PLAYBOOKS = ("deploy", "verify", "report", "stop", "resume")
BUILD_REPORT = """
import json, sys
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.formats import write_report
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.report import build_report
with open(sys.argv[1]) as file:
    write_report(build_report(json.load(file)), sys.argv[2])
with open("/proc/self/status") as file:
    print(*(line.split()[1] for line in file if line.startswith("VmHWM")))
"""
TIME_STOP = """
pkill -STOP -f '^python3 agent.py' || exit
start=$(date +%s%N); agent-sandbox stop --all >/dev/null || exit; end=$(date +%s%N)
! pgrep -f '^python3 agent.py' >/dev/null && echo $((end - start))
"""


def _module_calls(host, policies, folder):
    variables = {"sandbox_agents": policies, "sandbox_report_dir": folder}
    return [
        run_playbook(f"aiagent.sandbox.{name}", host.name, variables, "-vvv").output.count("Using module file")
        for name in PLAYBOOKS
    ]


def _time_stop(host, policies):
    """Time a stop while every service is frozen with SIGSTOP and every gateway is running."""
    wait_until_working(host, policies)
    host.run("".join(f"agent-sandbox exec {name} -- getent hosts unlisted.example; " for name in policies) + "true")
    seconds = int(host.run(TIME_STOP).stdout) / 1e9
    host.run("rm /srv/*/started; agent-sandbox resume --all")
    return seconds


def _on_one_host(rounds, folder):
    calls = {}
    for count in (1, 10):
        say(f"Counting module calls with {count} of the agents.")
        policies = agents(count)
        with fresh_host("debian13", policies) as host:
            calls[count] = _module_calls(host, policies, folder)
            seconds = [_time_stop(host, policies) for _round in range(rounds)]
            yield Figure(
                f"`agent-sandbox stop` of {count} suspended service{'s' * (count > 1)}",
                median_text(seconds, "s", 2),
                "",
                "under 2 s",
                max(seconds) < 2,
            )
    if not all(calls[1]):
        raise LabError(f"No module call was seen in Ansible's output: {calls}")
    ten, one = (", ".join(map(str, calls[count])) for count in (10, 1))
    yield Figure(f"Module calls of {', '.join(PLAYBOOKS)}, 10 agents", ten, f"1 agent: {one}", "the same", ten == one)


def _time_play(name, hosts, folder):
    """The controller's processor time. The hosts share this machine, so the wall time would mostly be theirs."""
    inventory = Path(folder, "hosts.json")
    variables = {
        **CONNECTION,
        "sandbox_agents": {"one": {}},
        "sandbox_report_dir": folder,
        "sandbox_report_prove": False,
    }
    inventory.write_text(json.dumps({"all": {"hosts": dict.fromkeys(host.name for host in hosts), "vars": variables}}))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ansible_playbook("-i", inventory, f"aiagent.sandbox.{name}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _over_hosts(rounds, folder):
    few, _some, many = HOST_COUNTS
    hosts = [Host(f"bench-{os.getpid()}-{number}") for number in range(many)]
    with contextlib.ExitStack() as cleanup:
        for host in hosts:
            cleanup.callback(host.stop)
            host.start("debian12")
        for host in hosts:
            host.wait()
        _time_play("deploy", hosts, folder)
        for name, title in (("deploy", "a deploy that changes nothing"), ("report", "a report")):
            say(f"Timing {title}.")
            totals = {
                count: [_time_play(name, hosts[:count], folder) for _round in range(rounds)] for count in HOST_COUNTS
            }
            each = {count: [total / count for total in totals[count]] for count in HOST_COUNTS}
            yield Figure(
                f"Controller processor time per host of {title}, {many} hosts",
                median_text(each[many], "s", 2),
                f"{few} hosts: {median_text(each[few], 's', 2)}",
                f"at most {FLAT} times",
                statistics.median(each[many]) <= FLAT * statistics.median(each[few]),
            )
            # Ansible's start-up time dominates in a small fleet, and could hide growth in the figure above.
            early, late = (
                f"{(statistics.median(totals[end]) - statistics.median(totals[start])) / (end - start):.2f} s from "
                f"{start} to {end} hosts"
                for start, end in itertools.pairwise(HOST_COUNTS)
            )
            yield Figure("Of that, what each further host adds", late, early)


def _large_report(rounds, folder):
    policies, recorded = agents(3), Path(folder, "recorded.json")
    with fresh_host("debian13", policies) as host:
        deploy(host.name, policies)
        recorded.write_text(json.dumps(fleet_like(record(host.name, policies), REPORTED_HOSTS)))
    seconds, megabytes = [], []
    for _round in range(rounds):
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-c", BUILD_REPORT, recorded, folder], capture_output=True, text=True, check=True
        )
        seconds.append(time.monotonic() - started)
        megabytes.append(int(done.stdout) * 1024 / 1e6)
    name = f"Report from the recorded results of {REPORTED_HOSTS:,} hosts with 3 agents each"
    yield Figure(name, median_text(seconds, "s"), "", "under 10 s", statistics.median(seconds) < 10)
    yield Figure("Its peak memory", median_text(megabytes, "MB", 0), "", "under 500 MB", max(megabytes) < 500)


def measure(rounds):
    with tempfile.TemporaryDirectory() as folder:
        for part in (_on_one_host, _over_hosts, _large_report):
            yield from part(rounds, folder)
