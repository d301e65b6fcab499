"""The module seatbelt_profile: writes a profile for a program that is started with sandbox-exec."""

from __future__ import annotations

import os
from typing import Any, TypedDict

from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError
from .._model.macos import seatbelt
from .._model.macos.forbidden import danger
from .._model.macos.seatbelt import Rule
from .._model.paths import clean_path
from .._platform.macos.facts import developer_tools, resolve
from .._platform.macos.privileged.profile_file import Profile
from .._system.files import remove_if_empty
from .arguments import Notices, argument_error, parsed, profile_name

FOLDER = "/etc/sandbox.d"


class Options(TypedDict):
    name: str
    read: list[str]
    write: list[str]
    hide: list[str]
    connect_ports: list[int]
    listen_ports: list[int]
    system_trust: bool
    state: str


def manage_profile(params: Options, reconciler: Reconciler) -> dict[str, Any]:
    name = profile_name("name", params["name"])
    path, notices = f"{FOLDER}/{name}.sb", Notices(reconciler.check_mode)
    found = Profile(path, "", []).observe()
    if found and not found.get("content", "").startswith(seatbelt.HEADING):
        raise argument_error("name", name, f"is in use as {path}, and this module did not make it. Choose another name")
    if params["state"] == "absent":
        if reconciler.discard(Profile(path, "", [])):
            remove_if_empty(FOLDER)
        return {"path": path}
    if not os.path.exists(seatbelt.SANDBOX_EXEC):
        raise SandboxError(f"This host has no {seatbelt.SANDBOX_EXEC}, so it is not a Mac. Skip this task here.")
    profile = Profile(path, seatbelt.profile_text(f"seatbelt.{name}", _rules(params, notices), inline=True), [])
    if reconciler.check_mode:
        profile.test()
    reconciler.ensure(profile)
    return {"path": path, "notices": notices.lines}


def _rules(params: Options, notices: Notices) -> list[Rule]:
    rules = seatbelt.system_rules([tools["bundle"]] if (tools := developer_tools()) else [])
    rules += seatbelt.TOOL_RULES
    for mode, paths in (("read", params["read"]), ("write", params["write"]), ("hide", params["hide"])):
        for typed in paths:
            real, links = _resolved(mode, parsed(mode, typed, clean_path), notices)
            if problem := danger(real, mode) or seatbelt.path_error(real):
                raise argument_error(mode, typed, problem)
            rules += [*(("notice", link) for link in links if mode != "hide"), (mode, real)]
    for kind, ports in (("connect", params["connect_ports"]), ("listen", params["listen_ports"])):
        for port in ports:
            if not 0 < port < 65536:
                raise argument_error(f"{kind}_ports", port, "is not a port. Give a number from 1 to 65535")
            rules.append((kind, seatbelt.loopback(port)))
    return rules + [("service", service) for service in seatbelt.TRUST_SERVICES if params["system_trust"]]


def _resolved(mode: str, path: str, notices: Notices) -> tuple[str, list[str]]:
    try:
        return resolve(path)
    except (FileNotFoundError, NotADirectoryError):
        if mode != "hide":
            notices.missing(mode, path, "does not exist on this host. Create it first")
        folder, links = _resolved("hide", os.path.dirname(path), notices)
        return os.path.join(folder, os.path.basename(path)), links
    except (SandboxError, OSError) as error:
        raise argument_error(mode, path, f"cannot be used: {str(error).rstrip('.')}") from None
