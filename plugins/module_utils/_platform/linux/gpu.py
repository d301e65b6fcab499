"""Finds a Linux host's NVIDIA, AMD and Intel GPUs: their devices, their part of /sys, and their drivers' files."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import stat

from ..._model.errors import SandboxError
from ..._model.facts import GpuFacts
from ..._system.commands import output
from ..._system.files import read_text

# For computing and drawing off screen. Not /dev/dri/card*, through which a program takes over the display.
DEVICES = (
    "/dev/nvidia[0-9]*", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset",
    "/dev/nvidia-caps/*", "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg",
)  # fmt: skip
SYS_PATHS = (
    "/sys/module/nvidia*", "/sys/module/amdgpu", "/sys/module/i915", "/sys/module/xe",
    "/sys/class/kfd", "/sys/devices/virtual/kfd", "/sys/class/drm",
)  # fmt: skip
# The vendors' runtimes outside /usr, and the lists by which loaders find them.
RUNTIME_PATHS = ("/opt/rocm*", "/opt/amdgpu*", "/opt/cuda", "/opt/intel/oneapi")
LOADER_LISTS = ("/etc/OpenCL", "/etc/vulkan", "/etc/glvnd")
# These must match the kernel's driver, so no image can bring its own. AMD's and Intel's need not.
DRIVER_LIBRARY = re.compile(r"lib(cuda|cudadebugger|nvcuvid|nvoptix|dxcore|nvidia-[\w-]+|\w+_nvidia)\.so[.\d]*")
DRIVER_PROGRAMS = ("/usr/bin/nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi")
PCI_DEVICES = "/sys/bus/pci/devices"
VENDORS = ("0x10de", "0x1002", "0x8086")
# Display controllers, and the processing accelerators as which AMD's largest cards appear.
PCI_CLASSES = ("0x03", "0x12")


def devices() -> list[str]:
    """Return the GPUs' devices, without those that the host keeps for root alone."""
    found = {path: os.lstat(path).st_mode for pattern in DEVICES for path in glob.glob(pattern)}
    return sorted(path for path, mode in found.items() if stat.S_ISCHR(mode) and mode & 0o066)


def describe() -> GpuFacts | None:
    if not (nodes := devices()):
        return None
    numbers = [os.stat(node).st_rdev for node in nodes if node.startswith("/dev/dri/")]
    links = [*_cards(), *(f"/sys/dev/char/{os.major(number)}:{os.minor(number)}" for number in numbers)]
    links = list(filter(os.path.islink, links))
    # libdrm goes from a render node's number to its card, which lies two folders up.
    cards = {re.sub(r"/drm/renderD\d+$", "", os.path.realpath(link)) for link in links}
    paths = [path for pattern in SYS_PATHS + RUNTIME_PATHS + LOADER_LISTS for path in glob.glob(pattern)]
    return {
        "devices": nodes,
        "paths": sorted({*links, *cards, *paths}),
        "libraries": _resolve(driver_libraries(_loader_cache())),
        "programs": _resolve({os.path.basename(path): path for path in DRIVER_PROGRAMS if os.path.exists(path)}),
    }


def _resolve(paths: dict[str, str]) -> dict[str, str]:
    return {name: os.path.realpath(path) for name, path in paths.items() if os.path.exists(path)}


def driver_libraries(cache: str) -> dict[str, str]:
    """Pick the driver's libraries from the output of `ldconfig -p`. As for the loader, the first of a name counts."""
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
        with contextlib.suppress(OSError):
            if read_text(f"{card}/vendor").startswith(VENDORS) and read_text(f"{card}/class").startswith(PCI_CLASSES):
                cards.append(card)
    return cards
