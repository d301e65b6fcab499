"""Explains why a host gave no facts, for the deploy and the preflight alike."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ._compile.findings import EVERY_AGENT, Finding
from ._compile.macos.findings import NO_PYTHON as NO_MAC_PYTHON
from ._windows_calls import NO_PYTHON as NO_WINDOWS_PYTHON


def finding_for_failure(result: Mapping[str, Any]) -> Finding | None:
    """Return what the host lacks, if the failed result of the call `facts` shows that."""
    output = f"{result.get('msg')} {result.get('module_stderr')} {result.get('module_stdout')}"
    if re.search("xcode-select|xcrun: error|Xcode license", output):
        return NO_MAC_PYTHON
    if result.get("msg") == NO_WINDOWS_PYTHON:
        cause, _stop, remedy = NO_WINDOWS_PYTHON.rstrip(".").partition(". ")
        return Finding("python-missing", cause.replace("This", "this", 1), remedy, EVERY_AGENT)
    if result.get("rc") == 127:
        cause = "the host lacks a program that Ansible needs, most likely the package python3"
        if said := str(result.get("module_stderr") or "").strip():
            cause += f" ({said})"
        return Finding("python-missing", cause, "Install it", EVERY_AGENT)
    # The first is from our module, the second from Ansible, and the third from a Python that cannot parse either.
    if re.search(r"needs Python 3\.9|requires (a minimum of )?Python|future feature annotations", output):
        remedy = "Install Python 3.9 or later, and set ansible_python_interpreter to it"
        return Finding("python-old", "the Python that Ansible uses on this host is too old", remedy, EVERY_AGENT)
    return None
