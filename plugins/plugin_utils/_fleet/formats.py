"""Writes a report as JSON, as JUnit XML and as one page."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path

from .junit import junit_text
from .page import page_text
from .report import FleetReport

PAGE = "report.html"
FORMATS: dict[str, Callable[[FleetReport], str]] = {
    "report.json": json.dumps,
    "report.xml": junit_text,
    PAGE: page_text,
}


def write_report(report: FleetReport, folder: str) -> None:
    """Each file is replaced in one step, since a web server may be serving the last one."""
    os.makedirs(folder, exist_ok=True)
    for name, render in FORMATS.items():
        partial = Path(folder, f".{name}.{os.getpid()}")
        try:
            with partial.open("x", encoding="utf-8") as file:
                file.write(render(report) + "\n")
            partial.replace(Path(folder, name))
        finally:
            partial.unlink(missing_ok=True)
