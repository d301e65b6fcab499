"""What a tier changes in the native Linux backend. The account, grants, gateway, limits and service are the same."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.forbidden import danger
from ....module_utils._model.launch import LinuxLaunch, LinuxOptions
from ....module_utils._model.linux.confinement import Settings
from ....module_utils._model.linux.images import DEBIAN_KEYRING
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.policy import ImageSource
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems
from . import units


@dataclass(frozen=True)
class IsolationBackend:
    # Engines and images, which are made before the proof.
    resources: list[ResourceSpec] = field(default_factory=list)
    launch: LinuxOptions = field(default_factory=LinuxOptions)
    # Turns the native mount plan into the tier's.
    mounts: Callable[[list[MountSpec]], list[MountSpec]] = list
    # Returns the unit's settings, given the agent's name and its AppArmor profile.
    settings: Callable[[str, str | None], Settings] = units.sandbox_settings
    # Returns what the service's unit starts.
    command: Callable[[LinuxLaunch], list[str]] = lambda launch: list(launch["stub"])
    # True if the sandbox does not see the host's /usr.
    has_own_root: bool = False
    # False if the agent's /etc is an image's.
    has_hosts_etc: bool = True
    # Added to the AppArmor profile.
    profile_rules: tuple[str, ...] = ()


NATIVE = IsolationBackend()


def image_source(policy: Policy, problems: Problems) -> ImageSource:
    """Return the policy's image, in a form in which equal images compare equal."""
    source: ImageSource = policy.settings.get("image", {}).copy()
    if "packages" in source:
        source["packages"] = sorted(set(source["packages"]))
    if "folder" in source and (reason := danger(source["folder"], "read")):
        problem = f"{reason.partition('. ')[0]}. Give the image a folder of its own"
        problems.add_value(f"{policy.where}.image.folder", source["folder"], problem)
    return source


def build_tools(source: ImageSource, facts: LinuxFacts) -> list[str]:
    if "suite" not in source:
        return []
    # Ubuntu's apt does not trust Debian's archive. mmdebstrap then turns to this keyring, if it has gpg to read it.
    # A mirror that is a whole line of sources.list names its own key.
    if "ubuntu" in facts["distribution"]["family"] and not source.get("mirror", "").startswith("deb "):
        return ["mmdebstrap", DEBIAN_KEYRING, "gpg"]
    return ["mmdebstrap"]


def image_resources(agent: str, image_format: str, source: ImageSource, programs: list[str]) -> list[ResourceSpec]:
    """Return the packages with `programs`, and then the image."""
    resources: list[ResourceSpec] = [{"kind": "package", "program": program} for program in programs]
    resources.append(
        {"kind": "image", "agent": agent, "form": image_format, "source": source, "control": "process.launch"}
    )
    return resources
