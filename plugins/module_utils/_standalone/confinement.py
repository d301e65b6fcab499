"""The module systemd_confinement: writes a drop-in that confines an existing service."""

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
from .._model.linux.confinement import CONFINEMENT, Settings, limit_settings, unit_text
from .._platform.linux.limits import unenforceable
from .._platform.linux.privileged import apparmor, systemd
from .._platform.linux.resources.units import Manager, UnitFile
from .._platform.posix.privileged import accounts
from .._system.commands import run
from .._system.files import remove_if_empty
from .apparmor_profile import NO_APPARMOR
from .arguments import Notices, argument_error, matching, parsed, profile_name
from .privileged_settings import check_privileged_settings
from .service_files import FileOptions, file_settings
from .service_processes import Expected, restart, unconfined_process

# Drop-ins apply in the order of their names, and the last one wins.
DROP_IN = "zz-aiagent-sandbox.conf"
# The drop-in resets these, since the unit's own values would widen the confinement or replace its empty root.
CLEARED = (
    "AmbientCapabilities", "BindPaths", "DeviceAllow", "ExecPaths", "ExtensionImages", "IPCNamespacePath",
    "MountImages", "NoExecPaths", "ReadOnlyPaths", "ReadWritePaths", "RestrictAddressFamilies", "RootDirectory",
    "RootImage", "SupplementaryGroups", "SystemCallArchitectures", "SystemCallFilter", "TemporaryFileSystem",
)  # fmt: skip
SWITCHED_OFF = ("DynamicUser", "PermissionsStartOnly", "ProtectHome", "ProtectSystem")
PROPERTIES = ("LoadState", "ActiveState", "DropInPaths", "JoinsNamespaceOf", "NeedDaemonReload", "NotifyAccess")


class Options(FileOptions):
    unit: str
    user: str
    limits: dict[str, str | int | None] | None
    apparmor_profile: str | None
    restart: bool
    state: str


def manage_confinement(params: Options, reconciler: Reconciler) -> dict[str, Any]:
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
        # A process's mount table then shows which settings it was started with.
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
    if expected and (problem := unconfined_process(unit, expected)):
        raise SandboxError(
            f"{unit} was restarted, but is not confined: its {problem}. End what KillMode= left running, "
            f"or see journalctl -u {unit} for a setting that systemd dropped."
        )


def _unit_name(typed: str) -> str:
    if re.search(r"\.(socket|timer|target|path|mount|automount|swap|slice|scope|device)$", typed):
        raise argument_error("unit", typed, "is not a service. Name the service that it starts")
    word = r"[A-Za-z0-9:_.\\-]{1,120}"
    problem = "is not the name of one service. Write it like app.service, or app@one.service for a template's instance"
    name = matching("unit", typed, rf"(?!.*@\.service$){word}(@{word})?", problem)
    if name.startswith(("agent-sandbox-", "agent-sandbox.")):
        raise argument_error(
            "unit", typed, "has a name that is reserved for the deploy's own units. Change those through the policy"
        )
    return name if name.endswith(".service") else f"{name}.service"


def _settings(params: Options, user: pwd.struct_passwd | None, notices: Notices) -> Settings:
    return [
        *((key, "") for key in CLEARED),
        *((key, "no") for key in SWITCHED_OFF),
        ("User", params["user"]),
        ("Group", str(user.pw_gid) if user else params["user"]),
        *CONFINEMENT,
        *([] if params["network"] else [("NetworkNamespacePath", ""), ("PrivateNetwork", "yes")]),
        *file_settings(params, user, notices),
        *limit_settings(_limits(params["limits"] or {})),
        *_profile_settings(params["apparmor_profile"], notices),
    ]


def _account(name: str, notices: Notices) -> pwd.struct_passwd | None:
    problem = "is not an account's name. Give the name, not the id"
    user = accounts.find_user(matching("user", name, r"[A-Za-z_][A-Za-z0-9_.-]*", problem))
    if not user:
        notices.missing("user", name, "is not an account on this host. Make it with agent_user")
    elif 0 in (user.pw_uid, *os.getgrouplist(name, user.pw_gid)):
        remedy = "Name an unprivileged account, such as one from agent_user"
        raise argument_error("user", name, f"is root, or in root's group. {remedy}")
    return user


def _limits(typed: dict[str, str | int | None]) -> dict[str, int]:
    given = {limit: value for limit, value in typed.items() if value is not None}
    values = {limit: parsed(f"limits.{limit}", value, limits.PARSERS[limit]) for limit, value in given.items()}
    for limit, cause in unenforceable().items():
        if limit in values:
            problem = f"would be ignored, because {cause}. Enable the controller, or remove the limit"
            raise argument_error(f"limits.{limit}", typed[limit], problem)
    return values


def _profile_settings(name: str | None, notices: Notices) -> Settings:
    if name is None:
        return []
    mode = apparmor.loaded_mode(profile_name("apparmor_profile", name))
    if not apparmor.is_enabled():
        problem = f"would be ignored, because {NO_APPARMOR}. Enable it, or remove the option"
        raise argument_error("apparmor_profile", name, problem)
    if mode != "enforce":
        problem = "is not loaded in enforce mode. Load it with the apparmor_profile module"
        notices.missing("apparmor_profile", name, problem)
    return [("AppArmorProfile", name)]


def _confinable_state(unit: str, notices: Notices) -> dict[str, str]:
    state = systemd.show([unit], *PROPERTIES)[unit]
    # The checks must see the settings that the next start will use.
    if state["NeedDaemonReload"] == "yes" and not notices.check_mode:
        run("systemctl", "daemon-reload")
        state = systemd.show([unit], *PROPERTIES)[unit]
    if state["LoadState"] != "loaded":
        remedy = "Check the name, and install the unit first"
        notices.missing("unit", unit, f"is not a service that systemd can load ({state['LoadState']}). {remedy}")
    if state["Id"] != unit:
        raise argument_error("unit", unit, f"is an alias. Name {state['Id']}")
    if later := [path for path in shlex.split(state["DropInPaths"]) if os.path.basename(path) > DROP_IN]:
        remedy = f"Give it a name that sorts before {DROP_IN}"
        raise argument_error("unit", unit, f"has the drop-in {later[0]}, which could undo the confinement. {remedy}")
    if other := state["JoinsNamespaceOf"]:
        raise argument_error(
            "unit", unit, f"shares its network and temporary folders with {other}. Remove JoinsNamespaceOf="
        )
    return state
