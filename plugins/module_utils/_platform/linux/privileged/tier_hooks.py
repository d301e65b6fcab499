"""The steps of a launch that depend on its tier, as a native sandbox takes them. tiers/hooks.py has the others."""

from __future__ import annotations

from collections.abc import Callable

from ...._model.launch import LinuxLaunch, Machine
from ...._system.linux import kernel


class TierHooks:
    def start_command(self, launch: LinuxLaunch) -> list[str]:
        """Return what the sandbox's unit starts."""
        return list(launch["stub"])

    def enter(self, pid: int, image: int) -> None:
        """Join the mount namespace of `pid`, to populate it. `image` is the open folder of a chroot's image, or -1."""
        kernel.enter_mount_namespace(pid)

    def environment(self, launch: LinuxLaunch) -> dict[str, str]:
        """Return the command's variables, without its secrets."""
        return dict(launch["environment"])

    def machine(self, launch: LinuxLaunch) -> Machine | None:
        """Return the virtual machine in which the stub is to run the command, if there is one."""
        return None


NATIVE = TierHooks()
ChooseHooks = Callable[[LinuxLaunch], TierHooks]
