"""Records the ACL entries that people's runs were given, and revokes them. Each stays on record until it is gone."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from typing import TypedDict

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.paths import is_within
from ...._model.resources import ResourceSpec
from ...._model.windows import sddl
from ...._model.windows.specs import reaches_beneath
from ...._state.state_file import read_record, write_record
from ...._system.files import unlink
from . import acl_cleanup
from .access import sids_of

IS_NOW_A_LINK = "The path now leads through a link. Put the folder back, or delete the link."


class ShareRecord(TypedDict):
    """The file is called loan.INSTANCE.json and has the key `lent`, as 0.2.0 stored it."""

    lent: dict[str, ResourceSpec]  # By path, in lower case.
    failures: list[str]  # Why entries were left at the last attempt to revoke them.


def record_path(instance: str) -> str:
    return f"{layout.agent_folder(layout.agent_of(instance))}/loan.{instance}.json"


def recorded_instances(agent: str) -> list[str]:
    """Return the agent's instances that have a record."""
    records = glob.glob(f"{glob.escape(layout.agent_folder(agent))}/loan.*.json")
    return sorted(os.path.basename(record).removeprefix("loan.").removesuffix(".json") for record in records)


def _read(instance: str) -> ShareRecord:
    stored = read_record(record_path(instance))
    return {"lent": stored.get("lent", {}), "failures": stored.get("failures", [])}


def recorded_failures(agent: str) -> list[str]:
    return [failure for instance in recorded_instances(agent) for failure in _read(instance)["failures"]]


def record_shares(instance: str, specs: list[ResourceSpec]) -> list[ResourceSpec]:
    """Record entries before they are made. Return the specs, each with the modes that its path has already."""
    record = _read(instance)
    for spec in specs:
        earlier = record["lent"].get(spec["path"].lower(), spec)
        record["lent"][spec["path"].lower()] = {**spec, "modes": sorted({*spec["modes"], *earlier["modes"]})}
    write_record(record_path(instance), {**record})
    return [record["lent"][spec["path"].lower()] for spec in specs]


def revoke_all_shares(agent: str) -> None:
    """Revoke every share of an agent that has no runs."""
    if failures := [failure for instance in recorded_instances(agent) for failure in revoke_shares(instance)]:
        raise SandboxError(" ".join(failures))


def revoke_shares(instance: str, in_use: Iterable[ResourceSpec] = ()) -> list[str]:
    """Remove the recorded entries that `in_use` does not need. Return a message for each path that keeps some."""
    path, shared = record_path(instance), _read(instance)["lent"]
    kept, failures = _needed_by(list(in_use), shared.values()), []
    # Grants go first, so that one that cannot be removed keeps the denials within it.
    for grants_only in (True, False):
        for spec in shared.values():
            if spec in kept or (grants_only and not _is_grant(spec)):
                continue
            try:
                _clear(spec, grants_only)
            except (SandboxError, OSError) as error:
                failures.append(f"The entries for {spec['trustees'][0]} on {spec['path']} are still there. {error}")
                kept = _needed_by([*kept, spec], shared.values())
    if kept:
        write_record(path, {"lent": {key: spec for key, spec in shared.items() if spec in kept}, "failures": failures})
    else:
        unlink(path)
    return failures


def _is_grant(spec: ResourceSpec) -> bool:
    return bool({"read", "write"} & set(spec["modes"]))


def _needed_by(specs: list[ResourceSpec], shared: Iterable[ResourceSpec]) -> list[ResourceSpec]:
    """Return those of `shared` that lie on the way to one of `specs` or within it, and what those need in turn."""
    pending, rest, needed = list(specs), list(shared), []
    while pending:
        spec = pending.pop()
        top, is_tree = spec["path"], reaches_beneath(spec)
        found = [each for each in rest if is_within(top, each["path"]) or (is_tree and is_within(each["path"], top))]
        rest = [each for each in rest if each not in found]
        needed += found
        pending += found
    return needed


def _clear(spec: ResourceSpec, grants_only: bool) -> None:
    path, sids = spec["path"], sids_of(spec["trustees"])
    owners = sids[:1] if "write" in spec["modes"] else []

    def is_unwanted(entry: sddl.Entry) -> bool:
        return entry.sid in sids and (entry.allows or not grants_only)

    try:
        acl_cleanup.clear(path, is_unwanted, owners, acl_cleanup.non_agent_owner(path))
    except FileNotFoundError:
        if _is_grant(spec) and not os.path.isdir(path[:3]):
            raise SandboxError(f"Connect or unlock the drive {path[:2]}, and try again.") from None
        return
    except NotADirectoryError:
        if _is_grant(spec):
            raise SandboxError(IS_NOW_A_LINK) from None
        return
    # A write grant has no inheritable denial, so its tree needs no second walk.
    if reaches_beneath(spec) and (grants_only or {"read", "hide"} & set(spec["modes"])):
        acl_cleanup.clear_beneath(path, is_unwanted, owners)
