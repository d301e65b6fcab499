"""The native Linux backend: an account, systemd's fence, an empty root that the launcher furnishes, and AppArmor."""

from __future__ import annotations

import re

from ....module_utils._model import layout
from ....module_utils._model.layout import CGROUP_ROOT, UNIT_FOLDER
from ....module_utils._model.linux.apparmor import hiding_rules
from ....module_utils._model.linux.confinement import ETC_PATHS, MASKED_PATHS, SYSTEM_FOLDERS
from ....module_utils._model.mounts import MountSpec, devices_in, mount_order
from ....module_utils._model.paths import is_in_home
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts, short_digest
from ..common import agent_variables, stored_secrets
from ..completion import completion_files
from ..config_files import config_files
from ..controls import applicable_controls
from ..network import TRUST_VARIABLES, Network
from ..people import compile_people
from . import apparmor, disk, network_units, proof_units, units
from .gpu import compile_gpu
from .grants import compile_grants
from .isolation import NATIVE, IsolationBackend

OLDEST_SYSTEMD, OLDEST_KERNEL = 249, [5, 12]
# Runtimes size their thread pools and heaps from these.
SYS_PATHS = ("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/transparent_hugepage")


def check_host(facts: Facts, problems: Problems) -> None:
    if not facts["systemd"]:
        problems.add(
            "host",
            "systemd is not running here, and the sandbox is built on it. Deploy to a host that boots with systemd",
        )
    elif facts["systemd"] < OLDEST_SYSTEMD:
        problems.add("host", f"systemd {facts['systemd']} cannot build the fence. Upgrade to {OLDEST_SYSTEMD} or later")
    if facts["kernel"] < OLDEST_KERNEL:
        problems.add(
            "host", f"Linux {'.'.join(map(str, facts['kernel']))} cannot build the fence. Upgrade to 5.12 or later"
        )
    if collision := facts["gateway"]["collision"]:
        problems.add("host", f"{collision}. No account is ever adopted: rename that one")
    if facts["foreign_program"]:
        problems.add("host", f"{layout.PROGRAM} is some other program. Move it away")


def shared_resources(facts: Facts, program_digest: str) -> list[ResourceSpec]:
    programs = ["python3", "useradd", "ip", "nft", *(["apparmor_parser"] if facts["apparmor"] else [])]
    specs: list[ResourceSpec] = [
        *({"kind": "package", "program": program} for program in programs),
        {"kind": "directory", "path": layout.STATE, "mode": "0700", "control": "files.private"},
        {"kind": "program", "archive": program_digest, "control": "process.launch"},
        {
            "kind": "account",
            "name": layout.GATEWAY_ACCOUNT,
            "number": facts["gateway"]["id"],
            "home": "/nonexistent",
            "control": "network.gateway",
        },
        *completion_files(),
        *units.shared_units(),
        *network_units.shared_units(),
        *proof_units.shared_units(),
    ]
    # Starting a unit makes systemd reload those written since, which is slow.
    return sorted(specs, key=lambda spec: spec["kind"] in ("listening", "timer"))


def compile_agent(
    policy: Policy,
    code_digest: str | None,
    network: Network,
    facts: Facts,
    problems: Problems,
    wall: IsolationBackend = NATIVE,
) -> Compiled:
    name, settings = policy.name, policy.settings
    number = facts["agents"][name]["id"]
    if collision := facts["agents"][name]["collision"]:
        problems.add(policy.where, f"{collision}. No account is ever adopted: choose another name")
    grants, people = compile_grants(policy, facts, problems), compile_people(policy, layout.SYSTEM_PATH, problems)
    texts = {_in_own_home(path): text for path, text in config_files(policy, network, problems).items()}
    gpu = compile_gpu(policy, facts, wall.has_own_root)

    size = None if "disk" in facts["unenforceable_limits"] else settings["limits"].get("disk")
    prepare, view = _account_and_folders(name, number, code_digest)
    prepare[:0] = disk.resources(name, size)
    view += disk.view(name, size)
    etc_resources, etc_view = _generated_etc(name, number, facts["hostname"])
    prepare += [*wall.resources, *etc_resources, units.slice_unit(name, settings["limits"])]
    if network.placeholders:
        prepare.append({"kind": "random_file", "path": layout.seed_file(name), "control": "credentials.brokered"})
    view += [{"kind": "text", "path": path, "content": content} for path, content in texts.items()]
    view = sorted(wall.view(_system_view(name) + view + etc_view + gpu.view + grants.view), key=mount_order)
    devices = devices_in(view)
    profile = None
    if facts["apparmor"]:
        files = {**grants.files, "read": grants.files["read"] + gpu.readable}
        covers = [entry for entry in grants.view if entry["kind"] == "hide"]
        rules = [
            *wall.profile_rules,
            *(rule for entry in covers for rule in hiding_rules(entry["path"], entry["owned_by_agent"])),
        ]
        prepare.append(
            apparmor.resource(name, files, [entry["path"] for entry in etc_view], sorted(texts), devices, rules)
        )
        profile = prepare[-1]["name"]

    wanted_limits = {**dict.fromkeys(units.DEFAULT_LIMITS), **settings["limits"]}
    launch = {
        "agent": name,
        "account": layout.account_name(name),
        "id": number,
        "stub": units.STUB,
        "needs": layout.network_needs(name),
        "settings": [*wall.settings(name, profile), *(("DeviceAllow", f"{path} rw") for path in devices)],
        "profile": profile,
        "limits": {
            limit: value
            for limit, value in wanted_limits.items()
            if limit not in ("disk", *facts["unenforceable_limits"])
        },
        **({"disk": size} if size else {}),
        "view": view,
        "directory": layout.INSIDE_CODE if code_digest else layout.INSIDE_HOME,
        "command": settings.get("command", []),
        "environment": gpu.extend(_environment(policy, network, facts["ca_bundle"])),
        "secrets": settings["secrets"],
        "placeholders": network.placeholders,
        **wall.launch,
    }
    activate = stored_secrets(policy, network)
    activate += [spec for port in settings["network"]["publish"] for spec in network_units.publisher_units(name, port)]
    activate.append(
        {"kind": "link", "path": layout.shortcut(name), "target": layout.PROGRAM, "control": "process.launch"}
    )
    service = None
    if settings["service"]:
        activate += units.service_units(
            name, wall.command(launch), launch["settings"] + disk.service_settings(name, size)
        )
        mounted = [spec["path"] for spec in prepare if spec["kind"] in ("tree", "file", "random_file")]
        service = {
            "depends_on": [*mounted, layout.store_file(name, "secrets"), f"{UNIT_FOLDER}/{layout.service_unit(name)}"]
        }

    causes = {
        "apparmor.profile": None if facts["apparmor"] else "the host has no AppArmor",
        **{f"limits.{limit}": cause for limit, cause in facts["unenforceable_limits"].items()},
        **gpu.controls,
    }
    body = {
        "prepare": prepare,
        "activate": activate,
        "launch": launch,
        "service": service,
        "files": grants.files,
        "people": people,
    }
    return Compiled(body, applicable_controls(policy, "linux", causes), grants.notices)


def _account_and_folders(name: str, number: int, code_digest: str | None) -> tuple[list[ResourceSpec], list[MountSpec]]:
    home, data = (f"{layout.instance_folder(name)}/{folder}" for folder in ("home", "data"))
    resources: list[ResourceSpec] = [
        {
            "kind": "account",
            "name": layout.account_name(name),
            "number": number,
            "home": home,
            "control": "account.unprivileged",
        }
    ]
    view: list[MountSpec] = []
    for source, inside in ((home, layout.INSIDE_HOME), (data, layout.INSIDE_DATA)):
        resources.append(
            {"kind": "agent_directory", "path": source, "uid": number, "gid": number, "control": "files.private"}
        )
        view.append({"kind": "own", "path": inside, "source": source, "write": True})
    if code_digest:
        code = f"{layout.agent_folder(name)}/code-{code_digest}"
        resources.append({"kind": "tree", "path": code, "archive": code_digest, "control": "files.code"})
        view.append({"kind": "own", "path": layout.INSIDE_CODE, "source": code})
    else:
        view.append({"kind": "empty", "path": layout.INSIDE_CODE})
    return resources, view


def _generated_etc(name: str, number: int, hostname: str) -> tuple[list[ResourceSpec], list[MountSpec]]:
    """The host's own would tell the agent which machines people use."""
    own_name = re.sub(r"[^\w.-]", "", hostname, flags=re.ASCII)
    files = {
        **layout.account_files(name, number),
        "hosts": f"127.0.0.1 localhost {own_name}\n::1 localhost\n",
        # Without "search .", the domain of the host's name would be tried after every refused name.
        "resolv.conf": "nameserver 127.0.0.1\noptions attempts:5\n" + ("search .\n" if "." in hostname else ""),
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n",
    }
    folder = f"{layout.agent_folder(name)}/etc-{short_digest(files)}"
    resources: list[ResourceSpec] = [{"kind": "directory", "path": folder}]
    resources += [
        {"kind": "file", "path": f"{folder}/{file}", "content": text, "control": "process.launch"}
        for file, text in files.items()
    ]
    return resources, [{"kind": "own", "path": f"/etc/{file}", "source": f"{folder}/{file}"} for file in files]


def _system_view(name: str) -> list[MountSpec]:
    shown = (*SYSTEM_FOLDERS, *ETC_PATHS, *SYS_PATHS, CGROUP_ROOT + layout.slice_cgroup(name))
    return [
        *({"kind": "empty", "path": path, "optional": True} for path in (*MASKED_PATHS, "/sys", "/dev/hugepages")),
        *({"kind": "system", "path": path, "optional": True} for path in shown),
        {"kind": "terminals", "path": "/dev/pts"},
    ]


def _in_own_home(path: str) -> str:
    return layout.INSIDE_HOME + path[1:] if is_in_home(path) else path


def _environment(policy: Policy, network: Network, ca_bundle: str | None) -> dict[str, str]:
    defaults = {"LANG": "C.UTF-8", **(dict.fromkeys(TRUST_VARIABLES, ca_bundle) if ca_bundle else {})}
    return agent_variables(
        policy, network, defaults, [*map(_in_own_home, policy.settings["path"]), *layout.SYSTEM_PATH]
    )
