"""The tiers whose root is an image and whose kernel is the host's: chroot, nspawn, docker and podman."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from ....module_utils._model.linux.confinement import ETC_PATHS, MASKED_PATHS, SYSTEM_FOLDERS, Settings
from ....module_utils._model.linux.images import supervisor_command
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.paths import is_within
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._platform.linux.privileged.tiers import host_python
from ....module_utils._state.image_record import EMPTY, folder_of
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts
from ..network import Network
from . import backend, units
from .images import image_resources
from .isolation import IsolationBackend

# An image may keep its programs anywhere, so all is readable but /run, where the launcher's own things lie.
PROFILE_RULES = ("/{[^r],r[^u],ru[^n],run[^/]}** rkmix", f"{host_python.INSIDE}/{{,**}} rmix")
# By their kind, the entries of a native view that are about the host's own programs.
HOSTS_SYSTEM = {"system": SYSTEM_FOLDERS + ETC_PATHS, "empty": MASKED_PATHS}
# Of what systemd gives a native sandbox, all that is about its unit.
UNIT_KEYS = ("Type", "SyslogIdentifier", "KillMode", "TimeoutStopSec", "TasksMax", "OOMPolicy")


@dataclass(frozen=True)
class ImageTier:
    # Of its images in the store.
    form: str
    engine: str | None = None
    # Installed where it is missing.
    program: str | None = None

    def check_host(self, facts: Facts, problems: Problems) -> None:
        backend.check_host(facts, problems)

    def shared_resources(self, facts: Facts, program_digest: str) -> list[ResourceSpec]:
        return backend.shared_resources(facts, program_digest)

    def compile_agent(
        self, policy: Policy, code_digest: str | None, network: Network, facts: Facts, problems: Problems
    ) -> Compiled:
        resources = image_resources(policy, self.form, problems)
        image = resources[-1]
        if self.program:
            resources.insert(0, {"kind": "package", "program": self.program})
        if self.engine == "docker":
            resources.append({**image, **EMPTY})
        folder = folder_of(image)
        wall = IsolationBackend(
            resources,
            {"image": folder},
            partial(self._view, folder, facts["ca_bundle"]),
            has_own_root=True,
            profile_rules=PROFILE_RULES,
        )
        if self.engine:
            wall = replace(
                wall,
                launch={**wall.launch, "engine": self.engine},
                settings=_keeper_settings,
                command=supervisor_command,
            )
        return backend.compile_agent(policy, code_digest, network, facts, problems, wall)

    def _view(self, image: str, ca_bundle: str | None, native: list[MountSpec]) -> list[MountSpec]:
        """Nothing of the host's system but the CAs that it trusts, a company's among them."""
        granted = [entry["path"] for entry in native if entry["kind"] == "grant"]
        view: list[MountSpec] = [{"kind": "image", "path": "/", "source": None if self.engine else f"{image}/root"}]
        view += [{"kind": "own", "path": ca_bundle, "source": ca_bundle}] if ca_bundle else []
        for entry in native:
            kind, path = entry["kind"], entry["path"]
            if kind == "hide" and not any(is_within(path, grant) for grant in granted):
                view.append({**entry, "optional": True})
            elif path not in HOSTS_SYSTEM.get(kind, ()):
                view.append(entry)
        return view


def _keeper_settings(agent: str, profile: str | None) -> Settings:
    """The keeper is root's and unconfined. The stub that it adopts comes under this unit's rules for devices."""
    return [
        *(setting for setting in units.sandbox_settings(agent, profile) if setting[0] in UNIT_KEYS),
        ("DevicePolicy", "closed"),
    ]


TIERS = {
    "chroot": ImageTier("root"),
    "nspawn": ImageTier("root", "nspawn", "systemd-nspawn"),
    "docker": ImageTier("docker", "docker"),
    "podman": ImageTier("podman", "podman", "podman"),
}
