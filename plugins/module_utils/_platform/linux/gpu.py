"""Finds a Linux host's NVIDIA, AMD and Intel GPUs: their devices, their part of /sys, and their drivers' files."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import stat
from typing import Any

from ..._model import layout
from ..._model.errors import SandboxError
from ..._system.commands import output

# For computing and drawing off screen. Not /dev/dri/card*, through which a program takes over the display.
DEVICES = (
    "/dev/nvidia[0-9]*", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset", "/dev/nvidia-caps/*",
    "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg",
)  # fmt: skip
SYS_PATHS = (
    "/sys/module/nvidia*", "/sys/module/amdgpu", "/sys/module/i915", "/sys/module/xe",
    "/sys/class/kfd", "/sys/devices/virtual/kfd", "/sys/class/drm",
)  # fmt: skip
# The vendors' runtimes outside /usr, and the lists by which loaders find them.
RUNTIME_PATHS = (
    "/opt/rocm*",
    "/opt/amdgpu*",
    "/opt/cuda",
    "/opt/intel/oneapi",
    "/etc/OpenCL",
    "/etc/vulkan",
    "/etc/glvnd",
)
# These must match the kernel's driver, so no image can bring its own. AMD's and Intel's need not.
DRIVER_LIBRARY = re.compile(r"lib(cuda|cudadebugger|nvcuvid|nvoptix|dxcore|nvidia-[\w-]+|\w+_nvidia)\.so[.\d]*")
DRIVER_PROGRAMS = ("/usr/bin/nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi")
LENT_LIBRARIES, LENT_PROGRAMS = f"{layout.RUNTIME}/gpu/lib", f"{layout.RUNTIME}/gpu/bin"
PCI_DEVICES = "/sys/bus/pci/devices"
VENDORS = ("0x10de", "0x1002", "0x8086")
# Display controllers, and the processing accelerators as which AMD's largest cards appear.
PCI_CLASSES = ("0x03", "0x12")


def devices() -> list[str]:
    """Less those that the host keeps for root alone."""
    found = {path: os.lstat(path).st_mode for pattern in DEVICES for path in glob.glob(pattern)}
    return sorted(path for path, mode in found.items() if stat.S_ISCHR(mode) and mode & 0o066)


def describe() -> dict[str, Any] | None:
    if not (nodes := devices()):
        return None
    numbers = [os.stat(node).st_rdev for node in nodes if node.startswith("/dev/dri/")]
    links = [*_cards(), *(f"/sys/dev/char/{os.major(number)}:{os.minor(number)}" for number in numbers)]
    links = list(filter(os.path.islink, links))
    # libdrm goes from a render node's number to its card, which lies two folders up.
    cards = {re.sub(r"/drm/renderD\d+$", "", os.path.realpath(link)) for link in links}
    libraries = driver_libraries(_loader_cache())
    return {
        "devices": nodes,
        "paths": sorted(
            {*links, *cards, *(path for pattern in SYS_PATHS + RUNTIME_PATHS for path in glob.glob(pattern))}
        ),
        "libraries": {name: os.path.realpath(path) for name, path in libraries.items() if os.path.exists(path)},
        "programs": {
            os.path.basename(path): os.path.realpath(path) for path in DRIVER_PROGRAMS if os.path.exists(path)
        },
    }


def driver_libraries(cache: str) -> dict[str, str]:
    """By name, from the output of `ldconfig -p`. As for the loader, the first of a name counts."""
    listed = re.findall(r"^\t(\S+) \([^)]*(?:x86-64|AArch64|64bit)[^)]*\) => (/.*)$", cache, re.MULTILINE)
    return {name: path for name, path in reversed(listed) if DRIVER_LIBRARY.fullmatch(name)}


def _loader_cache() -> str:
    try:
        return output("ldconfig", "-p")
    except SandboxError:
        return ""


def _cards() -> list[str]:
    cards = []
    for card in glob.glob(f"{PCI_DEVICES}/*"):
        with (
            contextlib.suppress(OSError),
            open(f"{card}/vendor", encoding="ascii") as vendor,
            open(f"{card}/class", encoding="ascii") as kind,
        ):
            if vendor.read().startswith(VENDORS) and kind.read().startswith(PCI_CLASSES):
                cards.append(card)
    return cards
