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
LONGEST_FIRST = ("vm", "fleet", "people", "lifecycle", "tiers", "proof", "presets")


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


def run_scenarios(names):
    names = sorted(names, key=lambda name: (*LONGEST_FIRST, name).index(name))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        failed = [name for name, passed in zip(names, pool.map(_run, names)) if not passed]
    if failed:
        raise LabError(f"These scenarios failed: {', '.join(failed)}")
