"""Turns a plan's resources, which are plain data, into the engine's."""

from __future__ import annotations

import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any

from .._engine.files import Directory, File, GuestFile, Link, RandomFile, SecretFile
from .._engine.reconcile import Resource
from .._engine.trees import Tree
from . import layout
from .ledger import record_text
from .manifest import Plan
from .platforms import mechanism
from .program import Program

Spec = dict[str, Any]


class Builder:
    """Holds what travels beside a plan: archives, in one bundle, and secrets."""

    def __init__(self, bundle: str | None = None, secrets: dict[str, dict[str, dict[str, str]]] | None = None) -> None:
        self.manager = mechanism().new_manager()
        self._bundle = zipfile.ZipFile(bundle) if bundle else None
        self._secrets = secrets or {}
        # Those of the deploy under way, which no manifest may list yet.
        self.coming_plans: list[Plan] = []
        self._kinds: dict[str, Callable[..., Resource]] = {
            "directory": Directory,
            "file": File,
            "guest_file": GuestFile,
            "link": Link,
            "program": partial(Program, open_archive=self.open_archive),
            "random_file": RandomFile,
            "secrets": self.secret_file,
            "tree": partial(Tree, open_archive=self.open_archive),
            **mechanism().resource_kinds(self),
        }

    def build(self, spec: Spec) -> Resource:
        return self._kinds[spec["kind"]](**{key: value for key, value in spec.items() if key not in ("kind", "control")})

    def drifted(self, specs: list[Spec]) -> list[Spec]:
        return [spec for spec in specs if self.build(spec).drift()]

    def missing_archives(self, specs: list[Spec]) -> list[str]:
        at_hand = self._bundle.namelist() if self._bundle else []
        return [spec["archive"] for spec in specs if "archive" in spec and spec["archive"] not in at_hand]

    def open_archive(self, digest: str) -> zipfile.ZipFile:
        if not self._bundle:
            raise FileNotFoundError(f"The archive {digest} was not sent.")
        return zipfile.ZipFile(self._bundle.open(digest))

    def secrets_of(self, agent: str, store: str) -> dict[str, str] | None:
        return self._secrets.get(agent, {}).get(store)

    def secret_file(self, agent: str, store: str) -> SecretFile:
        values = self.secrets_of(agent, store)
        return SecretFile(layout.store_file(agent, store), None if values is None else record_text({"secrets": values}))
