"""Which distribution a Linux host is, and which of the programs and kernel features that we need it lacks."""

from __future__ import annotations

import contextlib
import os
import re
import sys

from ..._model import layout
from ..._model.facts import Distribution
from ..._model.linux import qemu
from ..._system.commands import find_program, output
from ..._system.files import read_text
from .resources.packages import PACKAGE_NAMES, is_present

OS_RELEASE = ("/etc/os-release", "/usr/lib/os-release")
# Those that a sandbox or its gateway is made of.
NAMESPACES = ("user", "mnt", "net", "ipc", "uts")
# A Python that was built against an old libc, or without libffi, lacks these whatever its version.
NEEDED_OF_PYTHON = ("os.pidfd_open", "os.memfd_create", "signal.pidfd_send_signal", "ctypes.CDLL")
PRINT_MISSING = """
import sys
for name in sys.argv[1:]:
    try:
        getattr(__import__(name.split(".")[0]), name.split(".")[1])
    except (ImportError, AttributeError):
        print(name)
"""


def distribution() -> Distribution:
    text = next((read_text(path) for path in OS_RELEASE if os.path.exists(path)), "")
    fields = {key: value.strip().strip("\"'") for key, value in re.findall(r"^(\w+)=(.*)", text, re.MULTILINE)}
    family = f"{fields.get('ID', '')} {fields.get('ID_LIKE', '')}".split()
    return {"name": fields.get("PRETTY_NAME", "Linux"), "family": family}


def disabled_namespaces() -> list[str]:
    """Return the kinds of namespace whose limit is 0, which holds for root too."""
    disabled = []
    for kind in NAMESPACES:
        with contextlib.suppress(FileNotFoundError):
            if int(read_text(f"/proc/sys/user/max_{kind}_namespaces")) == 0:
                disabled.append(kind)
    return disabled


def missing_programs() -> list[str]:
    return [program for program in (*PACKAGE_NAMES, "docker") if not is_present(program)]


def python_version() -> list[int] | None:
    """Return the version of the Python that runs our program, which need not be the one that Ansible uses."""
    if not os.path.exists(layout.PYTHON):
        return None
    return [int(number) for number in re.findall(r"\d+", output(layout.PYTHON, "-V"))[:2]]


def python_lacks() -> dict[str, list[str]]:
    """Ansible's Python counts too, since a deploy's proof runs in it."""
    pythons = {os.path.realpath(path): path for path in (sys.executable, layout.PYTHON) if os.path.exists(path)}
    lacks = {path: output(path, "-ISBc", PRINT_MISSING, *NEEDED_OF_PYTHON).split() for path in pythons.values()}
    return {path: names for path, names in lacks.items() if names}


def qemu_has_9p() -> bool:
    return bool(find_program(qemu.PROGRAM)) and "virtio-9p-pci" in output(qemu.PROGRAM, "-device", "help", check=False)
