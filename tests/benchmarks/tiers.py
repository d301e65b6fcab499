"""Measures each tier's start time against its bare tool, its memory, and a deploy that changes nothing."""

from __future__ import annotations

import json
import shlex
import time
from pathlib import Path
from statistics import median

from ..lab.agents import Agent
from ..lab.playbooks import deploy
from ..lab.system import LabError
from ..lab.tiers import FOLDER, TARBALL, image_file
from .report import Figure, median_text
from .workload import fresh_host

STARTS_PER_ROUND = 3
FILES = Path(__file__).parents[2] / "molecule/tiers/files.sh"
TIMER = Path(__file__).with_name("launch_timer.py").read_text()
CONTAINED = "run --rm --network=none --read-only --cap-drop=all --user=65534"
BARE = {
    "native": "systemd-run --quiet --pipe",
    "chroot": f"chroot {FOLDER}",
    "nspawn": "systemd-nspawn --quiet --register=no --console=pipe --private-network --volatile=overlay "
    f"--directory={FOLDER}",
    "docker": f"docker {CONTAINED} bare",
    # The lab's containers have no cgroup controllers.
    "podman": f"podman {CONTAINED} --pids-limit=0 bare",
}
# The memory of every process. Shared pages are split among their users.
MEMORY = "cat /proc/[0-9]*/smaps_rollup 2>/dev/null | awk '/^Pss:/ {total += $2} END {print total / 1024}'"


def measure(rounds):
    with fresh_host("engines", {}) as host:
        host.run("sh", input=FILES.read_text())
        host.run(f"docker import {TARBALL} bare && podman import {TARBALL} bare")
        image = image_file(host)
        agents = {
            tier: {"isolation": tier, "users": ["alice"], **({} if tier == "native" else {"image": image})}
            for tier in BARE
        }
        deploy(host.name, agents)
        yield from _memory(host)
        yield from _starts(host, rounds * STARTS_PER_ROUND)
        yield from idle_deploys(host, agents, rounds * STARTS_PER_ROUND)


def _memory(host):
    for tier in BARE:
        agent = Agent(host, tier)
        with agent.in_background("true"):
            before = float(host.run(MEMORY).stdout)
            with agent.in_background("true"), agent.in_background("true"):
                each = (float(host.run(MEMORY).stdout) - before) / 2
        yield Figure(f"`{tier}`: memory of one more idle run, with its caller and engine", f"{each:.0f} MiB")


def _starts(host, count):
    """Time the starts. Root's runs never get a prewarmed sandbox."""
    cases = {}
    for tier, bare in BARE.items():
        ours = f"agent-sandbox exec {tier} --"
        for case, user, prefix in (("bare", "root", bare), ("fresh", "root", ours), ("ahead", "alice", ours)):
            # The case before a bare one leaves a container being prewarmed.
            before = "sleep 0.6" if case == "bare" else "true"
            cases[f"{tier} {case}"] = {
                "folder": "/",
                "argv": shlex.split(f"{prefix} echo"),
                "before": before,
                "user": user,
            }
    times = time_cases(host, cases, count)
    for tier in BARE:
        # The first of a person's runs makes their account.
        bare, fresh, ahead = (
            times[f"{tier} {case}"]["output"][case == "ahead" :] for case in ("bare", "fresh", "ahead")
        )
        for when, taken in (("from nothing", fresh), ("within 10 minutes of a person's last", ahead)):
            yield start_figure(f"`{tier}`: until a run's first output, {when}", taken, BARE[tier].split()[0], bare)


def time_cases(host, cases, count):
    return json.loads(
        host.run(
            f"python3 -c {shlex.quote(TIMER)}", input=json.dumps({"count": count, "cases": cases}), timeout=1800
        ).stdout
    )


def start_figure(name, taken, tool, bare):
    is_met = median(taken) <= median(bare) + max(150, 0.2 * median(bare))
    return Figure(
        name, median_text(taken, "ms", 0), f"`{tool}`: {median_text(bare, 'ms', 0)}", "within 150 ms or 20%", is_met
    )


def idle_deploys(host, agents, rounds):
    seconds = {tier: [] for tier in agents}
    for _round in range(rounds):
        for tier in agents:
            started = time.monotonic()
            if deploy(host.name, agents, sandbox_only=[tier]).changed:
                raise LabError(f"A second deploy of {tier} changed something.")
            seconds[tier].append(time.monotonic() - started)
    native = seconds.pop("native")
    for tier, taken in seconds.items():
        name, baseline = f"`{tier}`: a deploy that changes nothing", f"`native`: {median_text(native, 's', 2)}"
        yield Figure(
            name, median_text(taken, "s", 2), baseline, "the same, within 10%", median(taken) <= 1.1 * median(native)
        )
