"""The kinds of resource that plans for Linux can hold."""

from __future__ import annotations

from functools import partial
from typing import cast

from ...._engine.agent_folders import AgentDirectory
from ...._engine.builder import Builder, Kinds, Secrets
from ..images.store import Image
from ..install.package_managers import PackageManager
from ..install.resource import Install
from ..privileged.accounts import Account
from ..privileged.apparmor import Profile
from . import fapolicyd, selinux, units
from .packages import Package
from .volumes import Volume


def new_builder(bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
    return Builder(resource_kinds, units.Manager(), bundle, secrets)


def resource_kinds(builder: Builder) -> Kinds:
    manager = cast(units.Manager, builder.manager)
    return {
        "account": Account,
        "agent_directory": AgentDirectory,
        "apparmor_profile": Profile,
        "image": partial(Image, coming_plans=builder.coming_plans),
        "install": partial(Install, builder=builder),
        "listening": partial(units.Listening, manager=manager),
        "no_drop_ins": partial(units.NoDropIns, manager=manager),
        "package": Package,
        "package_manager": PackageManager,
        "program": partial(fapolicyd.TrustedProgram, open_archive=builder.open_archive),
        "schedule": partial(units.Schedule, manager=manager),
        "selinux_module": selinux.Module,
        "timer": partial(units.Started, manager=manager),
        "unit": partial(units.Unit, manager=manager),
        "volume": partial(Volume, manager=manager),
    }
