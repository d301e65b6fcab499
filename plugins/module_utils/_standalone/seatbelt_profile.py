"""A Seatbelt profile for a program that the user starts with sandbox-exec."""

from __future__ import annotations

import os
from typing import Any

from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError
from .._model.macos import seatbelt
from .._model.macos.forbidden import danger
from .._model.macos.seatbelt import Rule
from .._model.paths import clean_path
from .._platform.macos.facts import developer_tools, resolve
from .._platform.macos.privileged.profile_file import Profile
from .._system.files import remove_if_empty
from .arguments import Notices, parsed, profile_name, refusal

FOLDER = "/etc/sandbox.d"


def manage_profile(params: dict[str, Any], reconciler: Reconciler) -> dict[str, Any]:
    name = profile_name("name", params["name"])
    path, notices = f"{FOLDER}/{name}.sb", Notices(reconciler.check_mode)
    found = Profile(path, "", []).observe()
    if found and not found.get("content", "").startswith(seatbelt.HEADING):
        raise refusal("name", name, f"is in use as {path}, and this module did not make it. Choose another name")
    if params["state"] == "absent":
        if reconciler.discard(Profile(path, "", [])):
            remove_if_empty(FOLDER)
        return {"path": path}
    if not os.path.exists(seatbelt.SANDBOX_EXEC):
        raise SandboxError(f"This host has no {seatbelt.SANDBOX_EXEC}, so it is no Mac. Skip this task here.")
    profile = Profile(path, seatbelt.profile_text(f"seatbelt.{name}", _rules(params, notices), inline=True), [])
    if reconciler.check_mode:
        profile.test()
    reconciler.ensure(profile)
    return {"path": path, "notices": notices.lines}


def _rules(params: dict[str, Any], notices: Notices) -> list[Rule]:
    rules = seatbelt.system_rules([tools["bundle"]] if (tools := developer_tools()) else [])
    for mode in ("read", "write", "hide"):
        for typed in params[mode]:
            real, links = _located(mode, parsed(mode, typed, clean_path), notices)
            if fault := danger(real, mode) or seatbelt.path_fault(real):
                raise refusal(mode, typed, fault)
            rules += [*(("notice", link) for link in links if mode != "hide"), (mode, real)]
    for key, kind in (("connect_ports", "connect"), ("listen_ports", "listen")):
        for port in params[key]:
            if not 0 < port < 65536:
                raise refusal(key, port, "is not a port. Give a number from 1 to 65535")
            rules.append((kind, seatbelt.loopback(port)))
    return rules + [("service", service) for service in seatbelt.TRUST_SERVICES if params["system_trust"]]


def _located(mode: str, path: str, notices: Notices) -> tuple[str, list[str]]:
    try:
        return resolve(path)
    except (FileNotFoundError, NotADirectoryError):
        if mode != "hide":
            notices.missing(mode, path, "does not exist on this host. Create it first")
        folder, links = _located("hide", os.path.dirname(path), notices)
        return os.path.join(folder, os.path.basename(path)), links
    except (SandboxError, OSError) as error:
        raise refusal(mode, path, f"cannot be used: {str(error).rstrip('.')}") from None
