"""What each kind of tier does differently from a native launch. The launcher and the probe ask `hooks_for`."""

from __future__ import annotations

from ....._model import layout
from ....._model.launch import LinuxLaunch, Machine
from ....._model.linux.images import GPU_LIBRARIES, supervisor_command
from ....._model.mounts import MountSpec
from ....._model.tiers import tier_of
from ....._state.image_record import details_of
from ..tier_hooks import NATIVE, TierHooks
from . import host_python, image_root, syscall_filters


class _Image(TierHooks):
    def environment(self, launch: LinuxLaunch) -> dict[str, str]:
        """Lay the launch's variables over those that a container image sets, and merge the two search paths."""
        ours, theirs = super().environment(launch), details_of(launch["image"]).get("variables")
        if not theirs:
            return ours
        from_policy = [folder for folder in ours["PATH"].split(":") if folder not in layout.SYSTEM_PATH]
        folders = [*from_policy, *theirs.get("PATH", "").split(":"), *layout.SYSTEM_PATH]
        merged = {**theirs, **ours, "PATH": ":".join(dict.fromkeys(filter(None, folders)))}
        if ours.get("LD_LIBRARY_PATH") == GPU_LIBRARIES and theirs.get("LD_LIBRARY_PATH"):
            merged["LD_LIBRARY_PATH"] = f"{theirs['LD_LIBRARY_PATH']}:{GPU_LIBRARIES}"
        return merged


class _Chroot(_Image):
    def enter(self, pid: int, image: int) -> None:
        overlay = image_root.overlay_of(image)
        super().enter(pid, image)
        image_root.pivot_to(overlay)


class _Container(_Image):
    def start_command(self, launch: LinuxLaunch) -> list[str]:
        return supervisor_command(launch)


class _VirtualMachine(TierHooks):
    def machine(self, launch: LinuxLaunch) -> Machine | None:
        machine = launch["machine"]
        return {**machine, "filters": syscall_filters.programs()} if machine else None


HOOKS = {"host": NATIVE, "chroot": _Chroot(), "container": _Container(), "vm": _VirtualMachine()}


def hooks_for(launch: LinuxLaunch) -> TierHooks:
    return HOOKS[tier_of(launch).kind]


def probe_program(launch: LinuxLaunch) -> list[str]:
    """Return the command line of our program as the probe starts it inside."""
    return host_python.program() if tier_of(launch).has_image_root else launch["stub"][:-1]


def probe_mounts(launch: LinuxLaunch) -> list[MountSpec]:
    """Return what the probe needs beyond the agent's own mounts."""
    if not tier_of(launch).has_image_root:
        return []
    return [
        {"kind": "own", "path": layout.INSIDE_HOST_USR, "source": host_python.SOURCE},
        {"kind": "text", "path": host_python.PRELOAD, "content": ""},
    ]
