"""A drop-in that puts the fence around somebody's own service."""

from __future__ import annotations

import hashlib
import os
import pwd
import re
import shlex
from typing import Any

from .._engine.reconcile import Change, Reconciler
from .._model import limits
from .._model.errors import SandboxError
from .._model.layout import UNIT_FOLDER
from .._model.linux.confinement import FENCE, Settings, limit_settings, unit_text
from .._platform.linux.limits import unenforceable
from .._platform.linux.privileged import apparmor, systemd
from .._platform.linux.resources.units import Manager, UnitFile
from .._platform.posix import accounts
from .._system.commands import run
from .._system.files import remove_if_empty
from .arguments import Notices, matching, parsed, profile_name, refusal
from .privileged_settings import check_privileged_settings
from .profile import NO_APPARMOR
from .service_files import file_settings
from .service_processes import Expected, restart, unconfined_process

# Drop-ins apply in the order of their names, and the last one wins.
DROP_IN = "zz-aiagent-sandbox.conf"
# What the unit may have set that would add to the fence's lists, or displace its empty root.
CLEARED = (
    "AmbientCapabilities", "BindPaths", "DeviceAllow", "ExecPaths", "ExtensionImages", "IPCNamespacePath", "MountImages",
    "NoExecPaths", "ReadOnlyPaths", "ReadWritePaths", "RestrictAddressFamilies", "RootDirectory", "RootImage",
    "SupplementaryGroups", "SystemCallArchitectures", "SystemCallFilter", "TemporaryFileSystem",
)  # fmt: skip
SWITCHED_OFF = ("DynamicUser", "PermissionsStartOnly", "ProtectHome", "ProtectSystem")
PROPERTIES = ("LoadState", "ActiveState", "DropInPaths", "JoinsNamespaceOf", "NeedDaemonReload", "NotifyAccess")


def manage_confinement(params: dict[str, Any], reconciler: Reconciler) -> dict[str, Any]:
    unit = _unit_name(params["unit"])
    path = f"{UNIT_FOLDER}/{unit}.d/{DROP_IN}"
    notices, manager = Notices(reconciler.check_mode), Manager()
    if not os.path.isdir("/run/systemd/system"):
        raise SandboxError("systemd is not running here. Use a host that boots with systemd.")
    expected = None
    if params["state"] == "absent":
        state = systemd.show([unit], *PROPERTIES)[unit]
        changed = reconciler.discard(UnitFile(path, "", manager))
        if changed and not reconciler.check_mode:
            remove_if_empty(os.path.dirname(path))
    else:
        user = _account(params["user"], notices)
        settings = _settings(params, user, notices)
        state = _confinable_state(unit, notices)
        check_privileged_settings(unit, params["write"], params["hide"], notices)
        if state["NotifyAccess"] != "none":
            settings.append(("BindReadOnlyPaths", "/run/systemd/notify"))
        # The kernel shows this mount for each process, which tells under which settings it was started.
        marker = f"/run/confinement-{hashlib.sha256(unit_text(Service=settings).encode()).hexdigest()[:16]}"
        settings.append(("TemporaryFileSystem", f"{marker}:ro"))
        expected = Expected(marker, user.pw_uid if user else None, has_own_network=not params["network"])
        order = {"Unit": [("After", "apparmor.service")]} if params["apparmor_profile"] else {}
        changed = reconciler.ensure(UnitFile(path, unit_text(**order, Service=settings), manager))
    manager.reload_if_outdated()

    is_running = state["LoadState"] == "loaded" and state["ActiveState"] in ("active", "activating", "reloading")
    # An earlier run may have written the drop-in and not restarted the service.
    is_outdated = is_running and (changed or bool(expected and unconfined_process(unit, expected)))
    if is_outdated and not params["restart"]:
        notices.add("unit", unit, "keeps its old settings until it is restarted")
    elif is_outdated:
        reconciler.changes.append(Change(f"process of {unit}", {"state": "outdated"}, {"state": "restarted"}))
        if not reconciler.check_mode:
            _restart_and_check(unit, expected)
    return {"path": path, "restarted": is_outdated and params["restart"], "notices": notices.lines}


def _restart_and_check(unit: str, expected: Expected | None) -> None:
    restart(unit)
    if expected and (fault := unconfined_process(unit, expected)):
        raise SandboxError(
            f"{unit} was restarted, but is not confined: its {fault}. End what KillMode= left running, "
            f"or see journalctl -u {unit} for a setting that systemd dropped."
        )


def _unit_name(typed: str) -> str:
    if re.search(r"\.(socket|timer|target|path|mount|automount|swap|slice|scope|device)$", typed):
        raise refusal("unit", typed, "is not a service. Name the service that it starts")
    word = r"[A-Za-z0-9:_.\\-]{1,120}"
    fault = "is not the name of one service. Write it like app.service, or app@one.service for a template's instance"
    name = matching("unit", typed, rf"(?!.*@\.service$){word}(@{word})?", fault)
    if name.startswith(("agent-sandbox-", "agent-sandbox.")):
        raise refusal("unit", typed, "has a name that deploy keeps for its own units. Change those through the policy")
    return name if name.endswith(".service") else f"{name}.service"


def _settings(params: dict[str, Any], user: pwd.struct_passwd | None, notices: Notices) -> Settings:
    return [
        *((key, "") for key in CLEARED),
        *((key, "no") for key in SWITCHED_OFF),
        ("User", params["user"]),
        ("Group", str(user.pw_gid) if user else params["user"]),
        *FENCE,
        *([] if params["network"] else [("NetworkNamespacePath", ""), ("PrivateNetwork", "yes")]),
        *file_settings(params, user, notices),
        *limit_settings(_limits(params["limits"] or {})),
        *_profile_settings(params["apparmor_profile"], notices),
    ]


def _account(name: str, notices: Notices) -> pwd.struct_passwd | None:
    user = accounts.find_user(
        matching("user", name, r"[A-Za-z_][A-Za-z0-9_.-]*", "is not an account's name. Give the name, not the id")
    )
    if not user:
        notices.missing("user", name, "is not an account on this host. Make it with agent_user")
    elif 0 in (user.pw_uid, *os.getgrouplist(name, user.pw_gid)):
        raise refusal(
            "user", name, "is root, or in root's group. Name an unprivileged account, such as one from agent_user"
        )
    return user


def _limits(typed: dict[str, object]) -> dict[str, int]:
    values = {
        limit: parsed(f"limits.{limit}", value, limits.PARSERS[limit])
        for limit, value in typed.items()
        if value is not None
    }
    for limit, cause in unenforceable().items():
        if limit in values:
            raise refusal(
                f"limits.{limit}",
                typed[limit],
                f"would be ignored, because {cause}. Enable the controller, or remove the limit",
            )
    return values


def _profile_settings(name: str | None, notices: Notices) -> Settings:
    if name is None:
        return []
    mode = apparmor.loaded_mode(profile_name("apparmor_profile", name))
    if not apparmor.is_enabled():
        raise refusal(
            "apparmor_profile", name, f"would be ignored, because {NO_APPARMOR}. Enable it, or remove the option"
        )
    if mode != "enforce":
        notices.missing(
            "apparmor_profile", name, "is not loaded in enforce mode. Load it with the apparmor_profile module"
        )
    return [("AppArmorProfile", name)]


def _confinable_state(unit: str, notices: Notices) -> dict[str, str]:
    state = systemd.show([unit], *PROPERTIES)[unit]
    # What is judged must be what the next start uses.
    if state["NeedDaemonReload"] == "yes" and not notices.check_mode:
        run("systemctl", "daemon-reload")
        state = systemd.show([unit], *PROPERTIES)[unit]
    if state["LoadState"] != "loaded":
        notices.missing(
            "unit",
            unit,
            f"is not a service that systemd can load ({state['LoadState']}). Check the name, and install the unit first",
        )
    if state["Id"] != unit:
        raise refusal("unit", unit, f"is an alias. Name {state['Id']}")
    if later := [path for path in shlex.split(state["DropInPaths"]) if os.path.basename(path) > DROP_IN]:
        raise refusal(
            "unit",
            unit,
            f"has the drop-in {later[0]}, which could undo the confinement. Give it a name that sorts before {DROP_IN}",
        )
    if state["JoinsNamespaceOf"]:
        raise refusal(
            "unit", unit, f"shares its network and temp with {state['JoinsNamespaceOf']}. Remove JoinsNamespaceOf="
        )
    return state
