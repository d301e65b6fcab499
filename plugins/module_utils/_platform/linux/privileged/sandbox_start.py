"""Has systemd build a sandbox, as a transient unit with the settings that the service's unit file has."""

from __future__ import annotations

import os
import socket

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._state.manifest import runtime_folder
from ...._system import commands
from .confinement_check import instance_of
from .sandbox import START_SECONDS, Sandbox
from .systemd import failure_cause
from .tier_hooks import TierHooks


class SandboxStart:
    """systemd works from the moment at which this is made, so the caller can do other things before wait()."""

    def __init__(self, generation: str, launch: LinuxLaunch, purpose: str, slice_unit: str, tier: TierHooks) -> None:
        serial = os.urandom(4).hex()
        suffix = f"{launch['id']}-{serial}" if "instance" in launch else serial
        self._launch, self._unit = launch, layout.transient_unit(launch["agent"], purpose, generation, suffix)
        self._address = os.path.join(runtime_folder("waiting"), serial)
        settings = [*launch["needs"], *launch["settings"], *layout.channel_settings(self._address)]
        # A run cannot be started again, so a tool that restarts units after a package update would only end it.
        settings += [("Slice", slice_unit), ("RefuseManualStop", "yes")]
        options = ["--quiet", "--collect", f"--unit={self._unit}", f"--description=Agent {launch['agent']} ({purpose})"]
        options += [f"--property={key}={value}" for key, value in settings]
        command = tier.start_command(launch)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self._address)
        self._listener.listen()
        self._listener.settimeout(START_SECONDS)
        self._systemd_run = commands.start("systemd-run", *options, "--", *command)

    def wait(self) -> Sandbox:
        """Return once the stub has reported."""
        try:
            said = self._systemd_run.communicate()[0].decode(errors="replace").strip()
            channel = None if self._systemd_run.returncode else self._listener.accept()[0]
        finally:
            self._listener.close()
            os.unlink(self._address)
        if channel and (sandbox := Sandbox.await_report(channel)):
            return sandbox
        instance = instance_of(self._launch)
        cause = failure_cause(self._unit, layout.network_unit(instance), layout.gateway_unit(instance, "socket"))
        if "217/USER" in cause:
            cause += " The sysctl user.max_user_namespaces may be 0 or used up."
        raise SandboxError(f"{self._launch.get('engine', 'systemd')} could not build the sandbox: {cause or said}")
