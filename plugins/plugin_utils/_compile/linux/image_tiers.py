"""The tiers whose root is an image and whose kernel is the host's: chroot and the containers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.launch import LinuxLaunch
from ....module_utils._model.layout import SYSTEM_FOLDERS
from ....module_utils._model.linux.confinement import ETC_PATHS, MASKED_PATHS, Settings
from ....module_utils._model.linux.images import EMPTY_SOURCE, folder_of, supervisor_command
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.paths import is_within
from ....module_utils._model.tiers import TIERS
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled
from ..network import Network
from . import backend, units
from .isolation import IsolationBackend, build_tools, image_resources, image_source

# An image may keep its programs anywhere, so all is readable but /run, which has the launcher's own files.
PROFILE_RULES = ("/{[^r],r[^u],ru[^n],run[^/]}** rkmix", f"{layout.INSIDE_HOST_USR}/{{,**}} rmix")
# By their kind, the native mounts that are about the host's own programs.
HOST_SYSTEM_MOUNTS = {"system": SYSTEM_FOLDERS + ETC_PATHS, "empty": MASKED_PATHS}
# Those of a native sandbox's settings that are about its unit, and confine nothing.
UNIT_KEYS = ("Type", "SyslogIdentifier", "KillMode", "TimeoutStopSec", "TasksMax", "OOMPolicy")


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: LinuxFacts, problems: Problems
) -> Compiled[LinuxLaunch]:
    tier, source = TIERS[policy.settings["isolation"]], image_source(policy, problems)
    programs = [*([tier.program] if tier.program else []), *build_tools(source, facts)]
    resources = image_resources(policy.name, tier.image_format, source, programs)
    if tier.needs_pause_container:
        resources += image_resources(policy.name, tier.image_format, EMPTY_SOURCE, [])
    folder = folder_of(tier.image_format, source)
    # An engine mounts the root itself.
    mounts = partial(_mounts, None if tier.kind == "container" else f"{folder}/root", facts["ca_bundle"])
    isolation = IsolationBackend(
        resources, {"image": folder}, mounts, has_own_root=True, has_hosts_etc=False, profile_rules=PROFILE_RULES
    )
    if tier.kind == "container":
        isolation = replace(isolation, settings=_supervisor_settings, command=supervisor_command)
        isolation.launch["engine"] = tier.name
    return backend.compile_agent(policy, code_digest, network, facts, problems, isolation)


def _mounts(root: str | None, ca_bundle: str | None, native: list[MountSpec]) -> list[MountSpec]:
    """Replace the host's system with the image. Only the host's trusted CAs stay, since a company's are among them."""
    granted = [entry["path"] for entry in native if entry["kind"] == "grant"]
    mounts: list[MountSpec] = [{"kind": "image", "path": "/", "source": root}]
    if ca_bundle:
        mounts.append({"kind": "own", "path": ca_bundle, "source": ca_bundle})
    for entry in native:
        kind, path = entry["kind"], entry["path"]
        if kind == "hide" and not any(is_within(path, grant) for grant in granted):
            mounts.append({**entry, "optional": True})
        elif path not in HOST_SYSTEM_MOUNTS.get(kind, ()):
            mounts.append(entry)
    return mounts


def _supervisor_settings(agent: str, profile: str | None) -> Settings:
    """Leave the supervisor unconfined, as root. The rule for devices is for the stub, which it moves into its unit."""
    kept = [setting for setting in units.sandbox_settings(agent, profile) if setting[0] in UNIT_KEYS]
    return [*kept, ("DevicePolicy", "closed")]
