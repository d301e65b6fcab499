"""The kinds of resource that a deploy can build on Windows."""

from __future__ import annotations

from functools import partial

from ..._engine import files, program
from ..._engine.builder import Builder, Kinds, Secrets, ServiceManager
from ..._engine.host_files import RandomFile
from ..._engine.reconcile import State
from ..._engine.trust_store import TrustStore
from .files import AclFile, Python, ReadableFolder, Tree, read_root_store
from .git_wrapper import GitWrapper
from .hidden_folders import HiddenContents
from .leftover_access import NoOldAccess
from .privileged.instances import RUN_KINDS
from .privileged.powershell import EngineResource
from .privileged.user_sids import StoredSids


class SandboxFeature(EngineResource):
    """The Windows Sandbox feature. A removal leaves it enabled, since people may use it for other things."""

    def __init__(self) -> None:
        super().__init__("the Windows Sandbox feature", "AgentFeature", {})

    def removed(self) -> State | None:
        return self.observe()


def new_builder(bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
    return Builder(_resource_kinds, ServiceManager(), bundle, secrets)


def _resource_kinds(builder: Builder) -> Kinds:
    return {
        **RUN_KINDS,
        "feature": SandboxFeature,
        "file": lambda path, content: AclFile(files.File(path, content)),
        "git_wrapper": GitWrapper,
        "hidden_contents": HiddenContents,
        "local_group": lambda name: EngineResource(f"group {name}", "AgentGroup", {"name": name}),
        "no_old_access": NoOldAccess,
        "program": lambda archive: AclFile(program.Program(archive, builder.open_archive)),
        "python": Python,
        "random_file": lambda path: AclFile(RandomFile(path), is_secret=True),
        "readable_folder": ReadableFolder,
        "secrets": lambda agent, store: AclFile(builder.secret_file(agent, store), is_secret=True),
        "task": lambda **spec: EngineResource(f"task {spec['name']}", "AgentTask", spec),
        "tree": partial(Tree, open_archive=builder.open_archive),
        "trust_store": lambda **spec: AclFile(TrustStore(**spec, read_hosts_cas=read_root_store)),
        "user_sids": StoredSids,
    }
