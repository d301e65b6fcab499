"""What a host offers to virtual machines."""

from __future__ import annotations

import os
import platform
from typing import Any

from ...._model.linux.vm_layout import KVM
from ...._system.files import read_text


def describe() -> dict[str, Any]:
    return {"architecture": platform.machine(), "without_kvm": _why_no_kvm()}


def _why_no_kvm() -> str | None:
    # The device can exist where the processor offers nothing.
    if not {"vmx", "svm"} & set(read_text("/proc/cpuinfo").split()):
        return "the host's processor offers no virtualisation, so the machine would be emulated"
    if not os.path.exists(KVM) or not os.stat(KVM).st_mode & 0o022:
        return f"the host has no {KVM}, or keeps it for root, so the machine would be emulated"
    return None
