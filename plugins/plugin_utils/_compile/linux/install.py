"""Compiles `install`: the sandbox in which a deploy runs it, and how the agent sees what it leaves."""

from __future__ import annotations

import shlex
from dataclasses import replace
from typing import NamedTuple

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.install import DEFAULT_MINUTES, DEFAULT_SIZE, RUNTIMES, InstallJob, tools_of
from ....module_utils._model.launch import LinuxLaunch
from ....module_utils._model.layout import INSIDE_INSTALL
from ....module_utils._model.linux.apparmor import hiding_rules
from ....module_utils._model.mounts import MountSpec, mount_order
from ....module_utils._model.policy import InstallSettings
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..backend import short_digest
from ..network import Network
from ..trust import MORE_TRUST_VARIABLES, TRUST_VARIABLES
from . import apparmor, disk, units

SEARCH_PATH = [f"{INSIDE_INSTALL}/bin", f"{INSIDE_INSTALL}/node_modules/.bin"]
# Node looks for modules in each folder above a program, so the agent's code finds those that were installed.
NODE_MODULES: MountSpec = {"kind": "link", "path": f"{layout.INSIDE}/node_modules", "target": "install/node_modules"}
# These keys only decide whether an install may run, so changing them does not run it again.
BOUNDS = ("minutes", "size", *RUNTIMES.values())
# An npm whose prefix is /usr keeps the host's settings here, and they may hold a login.
NPM_SETTINGS = "/usr/etc"
TOOL_VENV = f"{INSIDE_INSTALL}/tool"
# Only the package's own commands go on PATH. Its python and pip would hide those of the user's project.
LINK_COMMANDS = """\
import importlib.metadata, os, sys
for file in importlib.metadata.files(sys.argv[1]):
    path = os.path.normpath(file.locate())
    if os.path.dirname(path) == sys.prefix + "/bin":
        os.symlink(path, os.path.join(sys.argv[2], file.name))
"""
TOOL_VARIABLES = {
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_NO_INPUT": "1",
}


class Install(NamedTuple):
    """What an install adds to its agent's plan."""

    resources: list[ResourceSpec]
    mounts: list[MountSpec]
    variables: dict[str, str]
    profile_rules: list[str]


def with_install_path(policy: Policy) -> Policy:
    """Return the policy with the install's programs first on its `path`."""
    if "install" not in policy.settings:
        return policy
    return replace(policy, settings={**policy.settings, "path": SEARCH_PATH + policy.settings["path"]})


def compile_install(policy: Policy, agents_mounts: list[MountSpec], network: Network, facts: LinuxFacts) -> Install:
    if not (settings := policy.settings.get("install")):
        return Install([], [], {}, [])
    mounts = _mounts(settings, agents_mounts)
    code = next((mount["source"] for mount in mounts if mount["path"] == layout.INSIDE_CODE), None)
    inputs = [{key: value for key, value in settings.items() if key not in BOUNDS}, code]
    folder = f"{layout.agent_folder(policy.name)}/install-{short_digest(inputs)}"

    resources: list[ResourceSpec] = [{"kind": "package_manager", "program": tool} for tool in tools_of(settings)]
    profile = None
    if facts["apparmor"]:
        resources.append(apparmor.resource(policy.name, _profile_rules(mounts)))
        profile = resources[-1]["name"]
    job: InstallJob = {
        "settings": settings,
        "launch": _launch(policy.name, settings, mounts, profile, facts["ca_bundle"]),
        "deny": network.gateway["deny"],
        "proxy": network.gateway["proxy"],
        "ca_bundle": facts["ca_bundle"],
    }
    resources.append({"kind": "install", "path": folder, "job": job, "control": "files.install"})
    own: MountSpec = {"kind": "own", "path": INSIDE_INSTALL, "source": f"{folder}/files"}
    rules = [f"{INSIDE_INSTALL}/{{,**}} rkmix"]
    return Install(resources, [own, NODE_MODULES], {"SANDBOX_INSTALL": INSIDE_INSTALL}, rules)


def _mounts(settings: InstallSettings, agents_mounts: list[MountSpec]) -> list[MountSpec]:
    """Take only the system, the generated /etc, the masks and the code from the agent's mounts."""
    mounts: list[MountSpec] = [NODE_MODULES, {"kind": "empty", "path": NPM_SETTINGS, "optional": True}]
    for mount in agents_mounts:
        kind, path = mount["kind"], mount["path"]
        if kind == "hide":
            # What is hidden from the agent must not reach it by way of the install.
            mounts.append({**mount, "optional": True, "owned_by_agent": True})
        elif path == layout.INSIDE_CODE:
            if kind == "own" and "command" in settings:
                mounts.append(mount)
        elif kind in ("system", "packaged", "empty", "terminals") or (kind == "own" and path.startswith("/etc/")):
            mounts.append(mount)
    size = settings.get("size", DEFAULT_SIZE)
    mounts.append({"kind": "empty", "path": layout.JOURNAL_SOCKETS})
    for path in (INSIDE_INSTALL, layout.INSIDE_HOME, *disk.TEMP_FOLDERS):
        mounts.append({"kind": "scratch", "path": path, "size": size})
    return sorted({(mount["kind"], mount["path"]): mount for mount in mounts}.values(), key=mount_order)


def _profile_rules(mounts: list[MountSpec]) -> list[str]:
    generated = [mount["path"] for mount in mounts if mount["kind"] == "own" and mount["path"].startswith("/etc/")]
    rules = apparmor.rules({"read": [], "write": []}, generated, [], [])
    rules += apparmor.packaged_etc_rules(mounts)
    rules.append(f"{INSIDE_INSTALL}/{{,**}} rwlkmix")
    return rules + [rule for mount in mounts if mount["kind"] == "hide" for rule in hiding_rules(mount["path"], True)]


def _launch(
    agent: str, settings: InstallSettings, mounts: list[MountSpec], profile: str | None, ca_bundle: str | None
) -> LinuxLaunch:
    instance = layout.install_instance(agent)
    own_settings = {
        "NetworkNamespacePath": layout.network_namespace(instance),
        "TasksMax": units.DEFAULT_LIMITS["tasks"][1],
        # The deploy enforces the time limit. This one is for a deploy that hangs.
        "RuntimeMaxSec": f"{settings.get('minutes', DEFAULT_MINUTES) + 1}min",
        # Its folders are in memory and count too. If the host runs out, the install dies before anything else.
        "MemoryMax": "75%",
        "OOMScoreAdjust": "1000",
    }
    # The host adds the account.
    replaced = ("User", "Group", *own_settings)
    common = [setting for setting in units.sandbox_settings(agent, profile) if setting[0] not in replaced]
    has_code = any(mount["path"] == layout.INSIDE_CODE for mount in mounts)
    return {
        "agent": agent,
        "instance": instance,
        "account": "",
        "id": 0,
        "stub": units.STUB,
        "needs": layout.network_needs(instance),
        "settings": [*common, *own_settings.items()],
        "profile": profile,
        "limits": {},
        "view": mounts,
        "directory": layout.INSIDE_CODE if has_code else INSIDE_INSTALL,
        "command": ["sh", "-ec", _script(settings), "install"],
        "environment": {
            **TOOL_VARIABLES,
            **(dict.fromkeys(TRUST_VARIABLES + MORE_TRUST_VARIABLES, ca_bundle) if ca_bundle else {}),
            "HOME": layout.INSIDE_HOME,
            "LANG": "C.UTF-8",
            "PATH": ":".join([*SEARCH_PATH, *layout.SYSTEM_PATH]),
            "SANDBOX_NAME": agent,
            "SANDBOX_CODE": layout.INSIDE_CODE,
            "SANDBOX_INSTALL": INSIDE_INSTALL,
            "npm_config_prefix": INSIDE_INSTALL,
        },
        "secrets": [],
        "placeholders": {},
    }


def _script(settings: InstallSettings) -> str:
    """Install the preset's tool, and then run the policy's command."""
    steps = [["mkdir", SEARCH_PATH[0]]]
    if "npm" in settings:
        steps.append(["npm", "install", "--global", f"{settings['npm']}@{settings['version']}"])
    if "pip" in settings:
        python, name = f"{TOOL_VENV}/bin/python", settings["pip"].partition("[")[0]
        steps.append([layout.PYTHON, "-m", "venv", TOOL_VENV])
        steps.append([python, "-Im", "pip", "install", f"{settings['pip']}=={settings['version']}"])
        steps.append([python, "-Ic", LINK_COMMANDS, name, SEARCH_PATH[0]])
    if "command" in settings:
        if "pip" in settings["tools"]:
            steps.append([layout.PYTHON, "-Im", "venv", INSIDE_INSTALL])
        steps.append(["exec", *settings["command"]])
    return "\n".join(map(shlex.join, steps))
