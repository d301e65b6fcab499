"""What every mechanism of confinement provides to the compiler."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Protocol

from ...module_utils._model.resources import ResourceSpec
from .._policy.load import Policy
from .._policy.problems import Problems
from .network import Network

Facts = dict[str, Any]


@dataclass(frozen=True)
class Compiled:
    # The plan's resources and launch spec.
    body: dict[str, Any]
    # Each control that applies, with the cause if this host cannot enforce it.
    controls: dict[str, str | None]
    notices: list[str]


class Backend(Protocol):
    def check_host(self, facts: Facts, problems: Problems) -> None: ...

    def shared_resources(self, facts: Facts, program_digest: str) -> list[ResourceSpec]: ...

    def compile_agent(
        self, policy: Policy, code_digest: str | None, network: Network, facts: Facts, problems: Problems
    ) -> Compiled: ...


def short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
