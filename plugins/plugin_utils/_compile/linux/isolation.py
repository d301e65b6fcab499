"""What a tier changes in the native Linux backend. All else (account, grants, gateway, limits, service) is the same in every tier."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._model.linux.confinement import Settings
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.resources import ResourceSpec
from . import units


@dataclass(frozen=True)
class IsolationBackend:
    # Made before the proof: engines and images.
    resources: list[ResourceSpec] = field(default_factory=list)
    # Added to the launch spec, and so part of the generation.
    launch: dict[str, Any] = field(default_factory=dict)
    # From the native view.
    view: Callable[[list[MountSpec]], list[MountSpec]] = list
    # From the agent's name and its profile.
    settings: Callable[[str, str | None], Settings] = units.sandbox_settings
    # What the service's unit starts, from the launch spec.
    command: Callable[[dict[str, Any]], list[str]] = lambda launch: list(launch["stub"])
    # Whether the host's /usr is out of its sight.
    has_own_root: bool = False
    # Added to the AppArmor profile.
    profile_rules: tuple[str, ...] = ()


NATIVE = IsolationBackend()
