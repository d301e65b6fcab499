"""Compares deployed agents with the inventory's policy. Only salted digests arrive, and only names go back."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Optional

from .._engine.program import installed_digest
from .._model.errors import SandboxError
from .._model.plan import Plan
from .._state.manifest import Manifest, agent_names
from .._state.secrets import read_stored

# The digest of each value by its name, or None where the controller does not know the value.
Digests = dict[str, Optional[str]]

OTHER_PROGRAM = "the agent-sandbox program, which is not that of this release"


def digests(
    settings: Mapping[str, Any], code: str | None, secrets: dict[str, str], keys: dict[str, str], salt: str
) -> Digests:
    """Return a digest of each setting, secret and key of one agent, and of its code."""
    values = {**dict(_flatten(settings)), "code": code}
    values.update({f"secrets.{name}": value for name, value in secrets.items()})
    values.update({f"keys.{name}": value for name, value in keys.items()})
    # An empty value counts as absent, so that a key which a newer release added is no difference.
    return {
        name: hashlib.sha256(json.dumps([salt, name, value], sort_keys=True).encode()).hexdigest()
        for name, value in values.items()
        if value not in (None, [])
    }


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        # The content of a settings file is the user's own data, in which an empty value does matter.
        if prefix == "files.config.":
            yield f"{prefix}{key}", json.dumps(value, sort_keys=True)
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def code_digest(plan: Plan) -> str | None:
    return next((spec["archive"] for spec in plan["prepare"] if spec["kind"] == "tree"), None)


def differing_names(wanted: Digests, found: Digests) -> list[str]:
    unknown = {name for name, digest in wanted.items() if digest is None}
    return sorted(name for name in {*wanted, *found} - unknown if wanted.get(name) != found.get(name))


def compare(wanted: dict[str, Digests], salt: str, program: str) -> dict[str, Any]:
    """Return the host's agents and what differs for each. `program` is the digest of the controller's program."""
    # The installed program confines and proves every agent, so one of another release is a difference for each.
    shared = [] if installed_digest() == program else [OTHER_PROGRAM]
    deployed, differences = agent_names(), {}
    for name in sorted(wanted.keys() & set(deployed)):
        try:
            # An agent with no plan in force fails its proof, which says more than a comparison could.
            if plan := Manifest(name).current:
                found = digests(
                    plan["policy"], code_digest(plan), read_stored(name, "secrets"), read_stored(name, "keys"), salt
                )
                differences[name] = differing_names(wanted[name], found) + shared
        except (SandboxError, OSError) as error:
            differences[name] = [f"its records, which cannot be read ({error})"]
    return {"deployed": deployed, "differences": {name: names for name, names in differences.items() if names}}
