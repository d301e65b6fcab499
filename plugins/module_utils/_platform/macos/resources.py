"""The kinds of resource that plans for macOS can hold."""

from __future__ import annotations

from ..._engine.builder import Builder, Kinds, Secrets, ServiceManager
from .accounts import Account
from .launchd import Job
from .privileged import acl
from .privileged.folders import AgentDirectory, Gate
from .privileged.profile_file import Profile


def new_builder(bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
    return Builder(resource_kinds, ServiceManager(), bundle, secrets)


def resource_kinds(builder: Builder) -> Kinds:
    return {
        "account": Account,
        "acl": acl.Grant,
        "agent_directory": AgentDirectory,
        "gate": Gate,
        "launchd_job": Job,
        "only_acls": acl.OnlyGrants,
        "seatbelt_profile": Profile,
    }
