"""Figures, and the Markdown that shows them."""

from __future__ import annotations

import os
import platform
import re
import statistics
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    name: str
    result: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


def median_text(samples, unit, digits=1):
    spread = f" ({min(samples):.{digits}f} to {max(samples):.{digits}f})" if len(samples) > 1 else ""
    return f"{statistics.median(samples):.{digits}f} {unit}{spread}"


def table(figures):
    verdicts = {True: "met", False: "**missed**", None: ""}
    rows = [("Measure", "Result", "Baseline", "Target", "Verdict"), ("---",) * 5]
    rows += [(figure.name, figure.result, figure.baseline, figure.target, verdicts[figure.met]) for figure in figures]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def machine_facts():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (
        f"Machine: {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, "
        f"Linux {platform.release()}, ansible-core {version('ansible-core')} on Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f} at the start. The hosts are containers on it, reached over SSH."
    )
