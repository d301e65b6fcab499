"""Makes and removes the resources of plans on this host."""

from __future__ import annotations

from typing import NamedTuple

from .._engine.builder import Builder
from .._engine.reconcile import Reconciler
from .._model.plan import Plan
from .._model.resources import ResourceSpec
from .._state.manifest import Manifest
from .platform import Platform


class HostEditor(NamedTuple):
    platform: Platform
    builder: Builder
    reconciler: Reconciler

    @property
    def check_mode(self) -> bool:
        return self.reconciler.check_mode

    def ensure(self, spec: ResourceSpec) -> None:
        self.reconciler.ensure(self.builder.build(spec))

    def discard(self, spec: ResourceSpec) -> None:
        self.reconciler.discard(self.builder.build(spec))

    def discard_all(self, specs: list[ResourceSpec], keep: list[ResourceSpec]) -> None:
        """Remove each resource once, the last first, unless `keep` has it too."""
        done = {self.builder.build(spec).key for spec in keep} if specs else set()
        for resource in map(self.builder.build, reversed(specs)):
            if resource.key not in done:
                done.add(resource.key)
                self.reconciler.discard(resource)

    def discard_plans(self, plans: list[Plan], keep: list[ResourceSpec]) -> None:
        # Services go before profiles, because a process whose profile is unloaded runs on unconfined.
        prepared = [spec for plan in plans for spec in plan["prepare"]]
        self.discard_all(prepared + [spec for plan in plans for spec in plan["activate"]], keep)

    def remove_partial_files(self, manifest: Manifest) -> None:
        """Delete what a killed deploy left half made. It can be a secret or a whole image."""
        if manifest.pending:
            for plan in manifest.plans:
                for spec in plan["prepare"] + plan["activate"]:
                    self.builder.build(spec).remove_partial()
