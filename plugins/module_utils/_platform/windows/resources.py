"""The kinds of resource that plans for Windows can hold."""

from __future__ import annotations

from ..._engine.builder import Builder, Kinds, Secrets, ServiceManager
from .files import file_kinds
from .hidden_folders import HiddenContents
from .leftover_access import NoOldAccess
from .privileged import powershell
from .privileged.access import Access
from .privileged.accounts import LocalUser
from .privileged.firewall import Firewall


def new_builder(bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
    return Builder(resource_kinds, ServiceManager(), bundle, secrets)


def resource_kinds(builder: Builder) -> Kinds:
    return {
        **file_kinds(builder),
        "access": Access,
        "feature": powershell.Feature,
        "firewall": Firewall,
        "hidden_contents": HiddenContents,
        "local_group": lambda name: powershell.EngineResource(f"group {name}", "AgentGroup", {"name": name}),
        "local_user": LocalUser,
        "loopback_exemption": lambda package: powershell.EngineResource(
            f"loopback exemption of {package}", "AgentLoopback", {"package": package}
        ),
        "no_old_access": NoOldAccess,
        "sandbox_file": lambda **spec: powershell.EngineResource(spec["path"], "AgentSandboxConfig", spec),
        "task": lambda **spec: powershell.EngineResource(f"task {spec['name']}", "AgentTask", spec),
    }
