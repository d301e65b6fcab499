"""Times a deploy of ten agents, and a deploy that changes nothing, against a playbook of stock modules."""

from __future__ import annotations

import math
import statistics
import time

from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux.confinement import CONFINEMENT

from ..lab.playbooks import run_playbook
from ..lab.system import LabError, say
from .report import Figure, median_text
from .workload import STOCK, agents, fresh_host, wait_until_working

AGENTS = agents(10)
# Both playbooks turn pipelining on, and gather no facts.
PLAYBOOKS = {
    "collection": ("aiagent.sandbox.deploy", {"sandbox_agents": AGENTS}),
    "stock": (STOCK / "playbook.yml", {"agents": AGENTS, "confinement": CONFINEMENT}),
}
RUNS = (("First deploy of 10 agents, proof included", 10), ("Run that changes nothing, 10 agents", 20))


def _time_both_runs(playbook, variables):
    seconds = []
    with fresh_host("debian13", AGENTS) as host:
        for should_change in (True, False):
            started = time.monotonic()
            outcome = run_playbook(playbook, host.name, variables)
            seconds.append(time.monotonic() - started)
            if outcome.changed != should_change:
                raise LabError(
                    f"{playbook} should have changed {'something' if should_change else 'nothing'}:\n{outcome.output}"
                )
            wait_until_working(host, AGENTS)
    return seconds


def measure(rounds):
    samples = {side: [] for side in PLAYBOOKS}
    for number in range(rounds):
        # They take turns to go first, so that a drift in the machine's load favours neither.
        for side in sorted(PLAYBOOKS, reverse=bool(number % 2)):
            say(f"Round {number + 1} of {rounds}: timing the {side} playbook.")
            samples[side].append(_time_both_runs(*PLAYBOOKS[side]))
    for (name, target), ours, stock in zip(RUNS, zip(*samples["collection"]), zip(*samples["stock"])):
        # Rounded down, so that a near miss does not read as the target.
        ratio = math.floor(10 * statistics.median(stock) / statistics.median(ours)) / 10
        result = f"{median_text(ours, 's')}, {ratio} times as fast"
        yield Figure(name, result, f"stock modules: {median_text(stock, 's')}", f"{target} times", ratio >= target)
