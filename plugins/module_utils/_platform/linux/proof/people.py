"""Proves people's runs on Linux with a made-up person: nobody, with a home and two checkouts that exist for one proof."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ...._core.proof.check import Check
from ...._model import layout
from ...._model.evidence import Evidence
from ...._model.launch import LinuxLaunch
from ...._model.plan import Plan
from ...posix.proof.canary_files import PREFIX
from ...posix.proof.canary_home import CanaryHome
from ...posix.proof.unauthorised_user import nobody
from ..privileged import idmap, instances
from ..privileged.shared_mounts import lent_view
from .canaries import HOME_PARENTS


def _can_be_idmapped(folder: str) -> bool:
    fd = os.open(folder, os.O_PATH)
    try:
        return idmap.is_supported(fd)
    finally:
        os.close(fd)


class CanaryPerson(CanaryHome):
    """Canaries sweeps its home away. That has the same path each time, so the probe's profile is compiled once."""

    def __init__(self) -> None:
        parents = [parent for parent in HOME_PARENTS if os.path.isdir(parent)]
        super().__init__(
            os.path.realpath(next(filter(_can_be_idmapped, parents), parents[0])) + f"/{PREFIX}person", nobody()
        )

    def checks(self, plan: Plan) -> Iterator[Check]:
        yield from self.checks_with(plan, layout.INSIDE_HOME)
        with contextlib.suppress(FileNotFoundError):
            shared = os.stat(f"{layout.instance_folder(plan['name'])}/home")
            yield Check(
                "people.apart",
                "find the service's home as its own",
                ("find_inode", layout.INSIDE_HOME, shared.st_dev, shared.st_ino),
            )

    @contextlib.contextmanager
    def lending(self, evidence: Evidence) -> Iterator[LinuxLaunch]:
        """A run's launch spec, made the way that the helper makes one. The caller holds the host's lock."""
        plan, steward = evidence.plan, self.steward(evidence, layout.INSIDE_GIT)
        try:
            places = steward.locations
            launch = instances.provide(
                {**plan, "people": self.terms_of(plan)}, self.person, places, contextlib.nullcontext
            )
            yield {**launch, "view": lent_view(launch["view"], self.person, places, steward.opening())}
        finally:
            steward.finish(killed=False)
        self.inspect(evidence, launch["id"])
        is_apart = not os.path.samefile(
            *(layout.network_namespace(name) for name in (plan["name"], launch["instance"]))
        )
        evidence.add(
            "people.apart",
            is_apart,
            "inspected",
            f"a person's run has {'its own' if is_apart else 'a SHARED'} loopback network",
        )
