"""The checks that only Windows makes. Those of all platforms are in _core/proof/checks.py."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterator
from functools import partial

from ...._core.proof.approvals import approval_checks
from ...._core.proof.canary_site import Site
from ...._core.proof.check import Check, must_fail, must_fail_inside, must_work
from ...._core.proof.checks import (
    HIDDEN_CANARY,
    UNLISTED_CANARY,
    SandboxPaths,
    command_checks,
    common_checks,
    proxy_checks,
    through_proxy,
)
from ...._model import layout
from ...._model.network.port_block import LOCAL
from ...._model.network.settings import PROXY_PORT
from ...._model.paths import is_within
from ...._model.plan import Plan, user_policy
from ...._model.results import CheckResult
from ...._model.windows import layout as names
from ...._model.windows import sddl
from ...._model.windows.calls import WindowsInstance
from ...._model.windows.launch import windows_launch
from ...._state.gateway_config import proxy_token
from .. import world_access
from ..privileged.firewall import firewall_error
from ..privileged.instances import service_instance
from ..privileged.stub_config import own_variables, search_path
from .canaries import BESIDE_SNAPSHOTS, SNAPSHOT_CANARY


def all_checks(plan: Plan, instance: WindowsInstance, granted: str, site: Site, echo_port: int) -> Iterator[Check]:
    """`granted` is the folder of canaries. The agent's real files are never written, nor hidden ones opened."""
    launch, own, hidden = windows_launch(plan), own_variables(instance), f"{granted}\\{HIDDEN_CANARY}"
    paths = SandboxPaths(granted, granted, own["HOME"], own["SANDBOX_DATA"], {"TEMP": own["TEMP"]}, launch["code"])
    yield from common_checks(plan, paths)
    unlisted = f"{granted}\\{UNLISTED_CANARY}"
    yield must_fail_inside("files.read", "read a file that every account may read", "read", unlisted)
    yield must_fail_inside("files.hide", "read a hidden file in a writable folder", "read", hidden)
    yield from _replacement_checks("files.hide", hidden, "a hidden file")
    for folder in filter(os.path.isdir, world_access.best_known_folders()):
        if not any(is_within(folder, grant) for grant in plan["files"]["write"]):
            yield must_fail_inside("files.write", f"make a file in {folder}", "write", folder)
            if folder.endswith("\\Temp"):
                yield must_fail_inside("files.temp", f"make a file in {folder}", "write", folder)
    if launch["code"]:
        yield must_fail("files.code", "make a file in its code", "write", launch["code"])
    yield must_fail("secrets.private", "read a file beside its secrets", "read", layout.seed_file(plan["name"]))

    description = "exchange UDP with the host's loopback"
    yield must_fail_inside("network.direct", description, "exchange_datagram", LOCAL, echo_port)
    ports, token = names.gateway_ports(instance.number), proxy_token(instance.name)
    yield from proxy_checks(plan, site, ports, token)
    yield from approval_checks(plan, instance.name, site, partial(through_proxy, ports, token), None)
    if launch["command"]:
        directory, folders = launch["code"] or own["HOME"], search_path(launch["path"], own["HOME"])
        yield from command_checks(plan, launch["command"][0], directory, folders, has_shebangs=False)


def _replacement_checks(control: str, path: str, noun: str) -> Iterator[Check]:
    """Yield the ways, besides renaming its folder, to get rid of a denied path where every account has the rights."""
    folder, above = ntpath.dirname(path), f"the folder that holds {noun}"
    yield must_fail_inside(control, f"rename {noun}", "rename", path)
    yield must_fail_inside(control, f"change the ACL of {above}", "open_with_rights", folder, sddl.WRITE_DAC)
    yield must_fail_inside(control, f"change the owner of {above}", "open_with_rights", folder, sddl.WRITE_OWNER)


def person_checks(plan: Plan, instance: WindowsInstance, home: str) -> Iterator[Check]:
    checkout, git = f"{home}\\src\\app", f"{home}\\src\\app\\.git"
    yield must_work("files.workspace", "write the checkout", "write", checkout)
    yield must_fail("files.workspace", "read the checkout beside it", "read", f"{home}\\src\\other\\file")
    yield must_work("files.personal", "read a personal file", "read", f"{home}\\notes")
    yield must_fail("files.personal", "write a personal file", "write", f"{home}\\notes")
    if user_policy(plan).get("instructions"):
        yield must_work("files.instructions", "read a person's skill", "read", f"{home}\\skill\\SKILL.md")
        yield must_fail("files.instructions", "write a person's skill", "write", f"{home}\\skill\\SKILL.md")
        yield must_fail("files.instructions", "read a login in a person's skill", "read", f"{home}\\skill\\token.json")
    yield must_work("git.private", "write its own git directory", "write", f"{git}\\own\\config")
    yield must_fail("git.private", "write the person's git settings", "write", f"{git}\\config")
    if user_policy(plan)["git"] == "private":
        yield must_fail_inside("git.private", "rename the folder that holds .git", "rename", checkout)
        yield from _replacement_checks("git.private", git, ".git")

    yield must_work("people.apart", "write its own home", "write", own_variables(instance)["HOME"])
    service_home = own_variables(service_instance(plan))["HOME"]
    yield must_fail("people.apart", "read the service's home", "read", service_home)
    port = names.gateway_ports(plan["launch"]["id"]).actual(PROXY_PORT)
    yield must_fail("people.apart", "reach the service's gateway", "connect_tcp", LOCAL, port)


def snapshot_checks(plan: Plan, granted: str) -> Iterator[Check]:
    for verb in ("read", "write") if user_policy(plan)["workspaces"] else ():
        description = f"{verb} a person's snapshots in a folder that it is granted"
        beside = (verb, f"{granted}\\{BESIDE_SNAPSHOTS}")
        yield must_fail_inside("undo.private", description, verb, f"{granted}\\{SNAPSHOT_CANARY}", outside=beside)


def inspect_host(plan: Plan) -> Iterator[CheckResult]:
    error = firewall_error()
    problem = f"its firewall rules are not enforced, because {error}"
    yield CheckResult("network.direct", not error, "its firewall rules are enforced", problem)
    if plan["network"]["publish"]:
        claim = "its filters let it listen on the published ports, for loopback alone"
        yield CheckResult("network.publish", not error, claim, problem)

    files, contained = plan["files"], windows_launch(plan)["contained"]
    denied = {
        (spec["path"].lower(), mode) for spec in plan["prepare"] if spec["kind"] == "access" for mode in spec["modes"]
    }
    for control, noun, found, listed in (
        ("files.write", "shared folder", world_access.open_to_changes(contained), files["write"]),
        ("files.profiles", "profile", world_access.open_profiles(contained), files["write"] + files["read"]),
    ):
        still_open = [
            path
            for path, mode in found.items()
            if (path.lower(), mode) not in denied and not any(is_within(path, each) for each in listed + files["hide"])
        ]
        problem = f"the {noun} {still_open[0]} is open to it" if still_open else ""
        yield CheckResult(control, not still_open, f"no {noun} is open to it", problem)
