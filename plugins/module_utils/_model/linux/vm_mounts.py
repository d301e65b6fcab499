"""What a virtual machine is shown, from what its fence is."""

from __future__ import annotations

from .. import layout
from ..mounts import MountSpec
from ..paths import is_within
from . import vm_layout
from .confinement import MASKED_PATHS

# The machine has its own, or no use for them.
NOT_PASSED_ON = (*MASKED_PATHS, vm_layout.IMAGE, "/etc/resolv.conf", "/dev/hugepages", layout.JOURNAL_SOCKETS)


def guest_view(view: list[MountSpec]) -> list[MountSpec]:
    """The fence has done the idmapping and the hiding. The guest repeats the mounts, so that programs find the same answers."""
    shown = [entry["path"] for entry in view if entry["kind"] in ("own", "grant")]
    entries: list[MountSpec] = []
    for entry in view:
        kind, path = entry["kind"], entry["path"]
        if kind in ("system", "device", "temp") or (kind != "grant" and path in NOT_PASSED_ON):
            continue
        if kind in ("own", "grant"):
            entries.append({"kind": "own", "path": path, "source": path, "write": entry.get("write", False)})
        elif kind == "hide":
            entries.append(
                {**entry, "optional": entry.get("optional") or not any(is_within(path, folder) for folder in shown)}
            )
        else:
            entries.append(entry)
    return entries
