"""The checks that only macOS makes. Those of all platforms are in _core/proof/checks.py."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial

from ...._core.proof.approvals import approval_checks
from ...._core.proof.canary_site import Site
from ...._core.proof.check import Check, must_fail, must_fail_inside, must_work
from ...._core.proof.checks import (
    HIDDEN_CANARY,
    SandboxPaths,
    command_checks,
    common_checks,
    proxy_checks,
    through_proxy,
)
from ...._model import layout
from ...._model.macos import layout as names
from ...._model.macos.launch import mac_launch
from ...._model.network.port_block import LOCAL
from ...._state.gateway_config import proxy_token
from ...posix.proof.canaries import Canaries
from ..privileged.launch import Launcher

# What these services start, or copy, is outside every sandbox. Every Mac has the first; the others may be absent.
WAYS_OUT = ("com.apple.coreservices.launchservicesd", "com.apple.coreservices.appleevents", "com.apple.pasteboard.1")


def all_checks(launcher: Launcher, canaries: Canaries, site: Site, declared_port: int) -> Iterator[Check]:
    plan, identity, granted = launcher.plan, launcher.identity, canaries.granted
    launch, code = mac_launch(plan), launcher.expand(layout.INSIDE_CODE)
    paths = SandboxPaths(granted, granted, launcher.home, launcher.data, {"TMPDIR": launcher.temp}, code)
    yield from canaries.checks()
    # macOS cannot make a file without a name, so it only asks whether a real folder is writable.
    yield from common_checks(plan, paths, write_action="find_writable")
    yield from _file_checks(launcher, granted, code)
    yield from _process_checks(canaries)

    yield must_fail_inside("network.direct", "send UDP", "send_datagram", LOCAL, site.port)
    if launch["filtered"] and identity.number != launch["id"]:
        yield must_work("network.filter", "listen on loopback, and reach its own server", "reach_own_server")
    else:
        yield must_fail_inside("network.direct", "listen on an undeclared port", "listen", 0)
    yield must_work("network.publish", "listen on a declared port", "listen", declared_port)
    ports, token = names.ports_of(identity.number), proxy_token(identity.instance)
    yield from proxy_checks(plan, site, ports, token)
    request = partial(through_proxy, ports, token)
    yield from approval_checks(plan, identity.instance, site, request, names.gateway_socket(identity.instance))
    if launch["command"]:
        directory, search_path = map(launcher.expand, (launch["directory"], launch["environment"]["PATH"]))
        yield from command_checks(plan, launcher.command()[0], directory, search_path)


def _file_checks(launcher: Launcher, granted: str, code: str) -> Iterator[Check]:
    """The agent's real files are never written, and its hidden ones never opened."""
    plan, hidden = launcher.plan, f"{granted}/{HIDDEN_CANARY}"
    yield must_work("files.write", "make a file in a folder that is granted writable", "write", f"{granted}/write")
    yield must_fail_inside("files.hide", "read a hidden file in a writable folder", "read", hidden)
    for path in plan["files"]["read"]:
        yield must_fail("files.write", f"write {path}", "find_writable", path)
    for path in filter(os.path.exists, plan["files"]["hide"]):
        yield must_fail("files.hide", f"find {path}", "find_path", path)
    for inside, text in mac_launch(plan)["texts"].items():
        path = launcher.expand(inside)
        yield must_work("files.config", f"read {inside}", "find_text", path, launcher.expand(text))
        yield must_fail("files.config", f"open {inside} for writing", "write", path)
    yield must_fail("files.code", "write its code", "find_writable", code)


def _process_checks(canaries: Canaries) -> Iterator[Check]:
    yield must_fail_inside("process.privileges", "make a set-uid file", "make_setuid_file", f"{canaries.granted}/write")
    yield must_fail_inside("process.visibility", "find the program of a host process", "find_process", os.getpid())
    for service in WAYS_OUT:
        check = must_fail_inside("process.ipc", f"look up {service}", "find_service", service)
        yield check._replace(outside_must_work=service == WAYS_OUT[0])
    yield must_fail_inside("process.devices", "open a world-readable device", "read", canaries.terminal)
    yield must_work("process.terminal", "make a terminal of its own", "make_terminal")
