"""Runs Molecule scenarios side by side, and shows each one's output in one piece."""

from __future__ import annotations

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from .system import LabError, say


def _run(name):
    say(f"Running the scenario {name}.")
    started = time.monotonic()
    done = subprocess.run(
        ["molecule", "test", "--scenario-name", name],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    print(done.stdout, flush=True)
    say(f"The scenario {name} {'FAILED' if done.returncode else 'passed'} in {time.monotonic() - started:.0f} s.")
    return done.returncode == 0


def run_scenarios(names):
    # The VM takes longest, so it starts first.
    names = sorted(names, key=lambda name: name != "vm")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        failed = [name for name, passed in zip(names, pool.map(_run, names)) if not passed]
    if failed:
        raise LabError(f"These scenarios failed: {', '.join(failed)}")
