"""The kinds of resource that plans for macOS can hold."""

from __future__ import annotations

from ..._engine.builder import Builder, Kinds, Secrets, ServiceManager
from .grants import Grant, OnlyGrants
from .privileged.instances import KINDS
from .privileged.profile_file import Profile


def new_builder(bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
    return Builder(resource_kinds, ServiceManager(), bundle, secrets)


def resource_kinds(builder: Builder) -> Kinds:
    return {**KINDS, "acl": Grant, "only_acls": OnlyGrants, "seatbelt_profile": Profile}
