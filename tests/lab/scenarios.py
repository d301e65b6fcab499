"""Runs Molecule scenarios side by side, and shows each one's output in one piece."""

from __future__ import annotations

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from .system import THOROUGH, LabError, say

# CI has no time for a second Debian in every scenario.
LEAN = {} if THOROUGH else {"ANSIBLE_INVENTORY_IGNORE_REGEX": "^thorough"}
# So that the last to finish are short ones.
LONGEST_FIRST = (
    "vm",
    "wine",
    "faults",
    "fleet",
    "people",
    "lifecycle",
    "engines",
    "agents",
    "tiers",
    "proof",
    "presets",
)
# Each group's scenarios run in turn: those that need QEMU, and those that have the same hosts.
IN_TURN = (
    ("vm", "power-cuts", "engines-vm", "machine", "machine-vm", "nfs-vm", "stacked-vm", "selinux-vm", "arm64-vm"),
    ("fleet", "rollout"),
)


def _run(name):
    say(f"Running the scenario {name}.")
    started = time.monotonic()
    done = subprocess.run(
        ["molecule", "test", "--scenario-name", name],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **LEAN},
        text=True,
        check=False,
    )
    print(done.stdout, flush=True)
    # Molecule is content with a scenario in which it finds no test.
    passed = done.returncode == 0 and re.search(r"\d+ passed", done.stdout) is not None
    say(f"The scenario {name} {'passed' if passed else 'FAILED'} in {time.monotonic() - started:.0f} s.")
    return passed


def _failures(names):
    return [name for name in names if not _run(name)]


def run_scenarios(names):
    lanes = {}
    for name in sorted(names, key=lambda name: (*LONGEST_FIRST, name).index(name)):
        lanes.setdefault(next((group for group in IN_TURN if name in group), name), []).append(name)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        failed = [name for failures in pool.map(_failures, lanes.values()) for name in failures]
    if failed:
        raise LabError(f"These scenarios failed: {', '.join(failed)}")
