"""Turns a plan's resource specs, which are plain data, into Resource objects."""

from __future__ import annotations

import zipfile
from collections.abc import Callable
from functools import partial

from .._model import layout
from .._model.plan import Plan
from .._model.resources import ResourceSpec
from .._model.results import record_text
from .files import File
from .host_files import Directory, ForeignFolderFile, Link, RandomFile, SecretFile
from .lines import Line
from .program import Program
from .reconcile import Resource
from .trees import Tree

# The values of each agent's stores, by agent, store and variable.
Secrets = dict[str, dict[str, dict[str, str]]]
Kinds = dict[str, Callable[..., Resource]]


class ServiceManager:
    """A service manager that is told of each change as it is made, as launchd and the Task Scheduler are."""

    # Whether its files have changed since it last read them.
    outdated = False

    def reload_if_outdated(self) -> None:
        self.outdated = False


class Builder:
    """Makes resources. It holds what is sent beside the plans: the secrets, and a bundle of archives."""

    def __init__(
        self,
        platform_kinds: Callable[[Builder], Kinds],
        manager: ServiceManager,
        bundle: str | None,
        secrets: Secrets | None,
    ) -> None:
        self.manager = manager
        self._bundle = zipfile.ZipFile(bundle) if bundle else None
        self._secrets = secrets or {}
        # The plans of the deploy under way, which no manifest may list yet.
        self.coming_plans: list[Plan] = []
        self._kinds: Kinds = {
            "directory": Directory,
            "file": File,
            "guest_file": ForeignFolderFile,
            "line": Line,
            "link": Link,
            "program": partial(Program, open_archive=self.open_archive),
            "random_file": RandomFile,
            "secrets": self.secret_file,
            "tree": partial(Tree, open_archive=self.open_archive),
            **platform_kinds(self),
        }

    def build(self, spec: ResourceSpec) -> Resource:
        arguments = {key: value for key, value in spec.items() if key not in ("kind", "control")}
        return self._kinds[spec["kind"]](**arguments)

    def drifted(self, specs: list[ResourceSpec]) -> list[ResourceSpec]:
        return [spec for spec in specs if self.build(spec).drift()]

    def missing_archives(self, specs: list[ResourceSpec]) -> list[str]:
        sent = self._bundle.namelist() if self._bundle else []
        return [spec["archive"] for spec in specs if "archive" in spec and spec["archive"] not in sent]

    def open_archive(self, digest: str) -> zipfile.ZipFile:
        if not self._bundle:
            raise FileNotFoundError(f"The archive {digest} was not sent.")
        return zipfile.ZipFile(self._bundle.open(digest))

    def secrets_of(self, agent: str, store: str) -> dict[str, str] | None:
        return self._secrets.get(agent, {}).get(store)

    def secret_file(self, agent: str, store: str) -> SecretFile:
        values = self.secrets_of(agent, store)
        return SecretFile(layout.store_file(agent, store), None if values is None else record_text({"secrets": values}))
