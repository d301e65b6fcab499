"""The Linux backend: an account, a confined systemd unit, a mount plan for its empty root, and an AppArmor profile."""

from __future__ import annotations

import re
from pathlib import Path

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.launch import LinuxLaunch
from ....module_utils._model.layout import CGROUP_ROOT, LOADER_PATHS, SYSTEM_FOLDERS, UNIT_FOLDER
from ....module_utils._model.linux.confinement import ETC_PATHS, MASKED_PATHS
from ....module_utils._model.mounts import MountSpec, devices_in, mount_order
from ....module_utils._model.paths import overlaps
from ....module_utils._model.plan import Service
from ....module_utils._model.policy import FileRules
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import (
    Compiled,
    account_id,
    compile_people,
    gateway_account,
    in_agents_home,
    posix_environment,
    posix_service,
    short_digest,
    shortcut,
    stored_secrets,
)
from ..config_files import config_files
from ..controls import applicable_controls
from ..findings import unenforceable
from ..network import Network
from ..trust import TRUST_VARIABLES
from . import apparmor, disk, gateway_profile, network_units, resolver, selinux, units
from .findings import host_findings, needed_programs
from .gpu import compile_gpu
from .grants import compile_grants
from .inside_command import compile_command
from .install import compile_install, with_install_path
from .intercept import intercept_resources
from .isolation import NATIVE, IsolationBackend
from .schedule import job_units
from .storage import compile_sharing
from .trust import compile_trust

# Runtimes size their thread pools and heaps from these.
SYS_PATHS = ("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/transparent_hugepage")
# Debian's PostgreSQL tools insist on these, even for a cluster that keeps everything elsewhere.
EXPECTED_FOLDERS = ("/run/postgresql", "/var/log/postgresql")
# Where each shell looks for local additions. Debian's fish does not look under /usr/local.
COMPLETIONS = {
    "agent-sandbox.bash": "/usr/local/share/bash-completion/completions/agent-sandbox",
    "agent-sandbox.zsh": "/usr/local/share/zsh/site-functions/_agent-sandbox",
    "agent-sandbox.fish": "/etc/fish/completions/agent-sandbox.fish",
}


def shared_resources(facts: LinuxFacts, program_digest: str) -> list[ResourceSpec]:
    specs: list[ResourceSpec] = [{"kind": "package", "program": program} for program in needed_programs(facts)]
    specs += [
        {"kind": "directory", "path": layout.STATE, "mode": "0700", "control": "files.private"},
        *selinux.resources(facts),
        # Before the program, which admits no gateway without it.
        *([gateway_profile.resource(resolver.profile_rules(facts))] if facts["apparmor"] else []),
        {"kind": "program", "archive": program_digest, "control": "process.launch"},
        gateway_account(facts, home="/nonexistent"),
        *map(_completion_file, COMPLETIONS),
        units.needrestart_settings(),
        *units.shared_units(selinux.helper_settings(facts)),
        *network_units.shared_units(facts["apparmor"], resolver.mounted_paths(facts)),
        *units.proof_units(selinux.helper_settings(facts)),
    ]
    # Starting a unit makes systemd reload those written since, which is slow.
    return sorted(specs, key=lambda spec: spec["kind"] in ("listening", "timer"))


def _completion_file(name: str) -> ResourceSpec:
    script = Path(__file__).with_name("completions") / name
    return {"kind": "guest_file", "path": COMPLETIONS[name], "content": script.read_text(encoding="utf-8")}


def compile_agent(
    policy: Policy,
    code_digest: str | None,
    network: Network,
    facts: LinuxFacts,
    problems: Problems,
    isolation: IsolationBackend = NATIVE,
) -> Compiled[LinuxLaunch]:
    policy = with_install_path(policy)
    name, settings, number = policy.name, policy.settings, account_id(policy, facts, problems)
    grants, people = compile_grants(policy, facts, problems), compile_people(policy, layout.SYSTEM_PATH, problems)
    texts = {in_agents_home(path): text for path, text in config_files(policy, network, problems).items()}
    gpu, unenforced_limits = compile_gpu(policy, facts, isolation.has_own_root), facts["unenforceable_limits"]
    size = None if "disk" in unenforced_limits else settings["limits"].get("disk")
    own_resources, own_mounts = _account_and_folders(name, number, code_digest)
    etc_resources, etc_mounts = _generated_etc(name, number, facts["hostname"])

    mounts = _system_mounts(name) + own_mounts + disk.mounts(name, size)
    if isolation.has_hosts_etc:
        mounts += _expected_folders(grants.granted)
    has_packaged_etc = isolation.has_hosts_etc and "/etc" not in grants.granted
    if has_packaged_etc:
        # It covers the loader's paths that systemd has mounted, so they are mounted again.
        mounts.append({"kind": "packaged", "path": "/etc", "optional": True})
        mounts += [{"kind": "system", "path": path, "optional": True} for path in LOADER_PATHS]
    install = compile_install(policy, mounts + etc_mounts + grants.mounts, network, facts)
    mounts += install.mounts
    mounts += [{"kind": "text", "path": path, "content": content} for path, content in texts.items()]
    command, command_mounts = compile_command(name, mounts + grants.mounts, isolation.has_own_root)
    trust = compile_trust(policy, network, facts, isolation)
    mounts += command_mounts + trust.mounts
    mounts = sorted(isolation.mounts(mounts + etc_mounts + gpu.mounts + grants.mounts), key=mount_order)
    devices = devices_in(mounts)

    prepare = compile_sharing(policy, people, facts, problems)
    prepare += disk.resources(name, size) + own_resources + isolation.resources + etc_resources
    prepare += [command, units.slice_unit(name, settings["limits"])]
    prepare += install.resources
    if network.placeholders:
        prepare.append({"kind": "random_file", "path": layout.seed_file(name), "control": "credentials.brokered"})
    profile, rules = None, []
    if facts["apparmor"]:
        files: FileRules = {**grants.files, "read": grants.files["read"] + gpu.readable}
        rules = apparmor.rules(files, [entry["path"] for entry in etc_mounts], sorted([*texts, *trust.files]), devices)
        rules += install.profile_rules
        if has_packaged_etc:
            rules += apparmor.packaged_etc_rules(mounts)
        rules += [f"{layout.INSIDE_COMMAND} r", *isolation.profile_rules, *grants.hiding_rules()]
        prepare.append(apparmor.resource(name, rules))
        profile = prepare[-1]["name"]

    limits = {**dict.fromkeys(units.DEFAULT_LIMITS), **settings["limits"]}
    # No hard link crosses from the home's mount to another, and uv would warn of that at every install.
    defaults = {"LANG": "C.UTF-8", "UV_LINK_MODE": "copy"}
    if facts["ca_bundle"]:
        defaults.update(dict.fromkeys(TRUST_VARIABLES, facts["ca_bundle"]))
    launch: LinuxLaunch = {
        "agent": name,
        "account": layout.account_name(name),
        "id": number,
        "stub": units.STUB,
        "needs": layout.network_needs(name),
        "settings": [*isolation.settings(name, profile), *(("DeviceAllow", f"{path} rw") for path in devices)],
        "profile": profile,
        "limits": {limit: value for limit, value in limits.items() if limit not in ("disk", *unenforced_limits)},
        "view": mounts,
        "directory": layout.INSIDE_CODE if code_digest else layout.INSIDE_HOME,
        "command": settings.get("command", []),
        "environment": {
            **gpu.extend(posix_environment(policy, network, defaults, layout.SYSTEM_PATH)),
            **trust.variables,
            **install.variables,
        },
        "secrets": settings["secrets"],
        "placeholders": network.placeholders,
        **isolation.launch,
    }
    if size:
        launch["disk"] = size

    activate = stored_secrets(policy, network) + intercept_resources(policy)
    activate += [spec for port in settings["network"]["publish"] for spec in network_units.publisher_units(name, port)]
    activate.append(shortcut(name, layout.PROGRAM))
    if schedule := settings.get("schedule"):
        activate += job_units(name, schedule, disk.service_settings(name, size) + selinux.helper_settings(facts))
    service: Service | None = None
    if settings["service"]:
        unit_settings = launch["settings"] + disk.service_settings(name, size)
        activate += units.service_units(name, isolation.command(launch), unit_settings)
        service = posix_service(name, prepare, f"{UNIT_FOLDER}/{layout.service_unit(name)}")

    controls = applicable_controls(policy, "linux", unenforceable(host_findings(facts)))
    return Compiled(prepare, activate, launch, service, grants.files, people, controls, grants.notices, rules)


def _account_and_folders(name: str, number: int, code_digest: str | None) -> tuple[list[ResourceSpec], list[MountSpec]]:
    home, data = (f"{layout.instance_folder(name)}/{folder}" for folder in ("home", "data"))
    account = layout.account_name(name)
    resources: list[ResourceSpec] = [
        {"kind": "account", "name": account, "number": number, "home": home, "control": "account.unprivileged"}
    ]
    mounts: list[MountSpec] = []
    for source, inside in ((home, layout.INSIDE_HOME), (data, layout.INSIDE_DATA)):
        resources.append(
            {"kind": "agent_directory", "path": source, "uid": number, "gid": number, "control": "files.private"}
        )
        mounts.append({"kind": "own", "path": inside, "source": source, "write": True})
    if code_digest:
        code = f"{layout.agent_folder(name)}/code-{code_digest}"
        resources.append({"kind": "tree", "path": code, "archive": code_digest, "control": "files.code"})
        mounts.append({"kind": "own", "path": layout.INSIDE_CODE, "source": code})
    else:
        mounts.append({"kind": "empty", "path": layout.INSIDE_CODE})
    return resources, mounts


def _generated_etc(name: str, number: int, hostname: str) -> tuple[list[ResourceSpec], list[MountSpec]]:
    """Write the sandbox's own /etc files, since the host's would tell the agent which machines people use."""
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


def _expected_folders(granted: list[str]) -> list[MountSpec]:
    paths = [path for path in EXPECTED_FOLDERS if not any(overlaps(path, grant) for grant in granted)]
    folders: list[MountSpec] = [{"kind": "empty", "path": path, "source": path, "optional": True} for path in paths]
    return [{"kind": "link", "path": "/var/run", "target": "/run"}, *folders]


def _system_mounts(name: str) -> list[MountSpec]:
    shown = (*SYSTEM_FOLDERS, *ETC_PATHS, *SYS_PATHS, CGROUP_ROOT + layout.slice_cgroup(name))
    emptied = (*MASKED_PATHS, "/sys", "/dev/hugepages")
    mounts: list[MountSpec] = [{"kind": "empty", "path": path, "optional": True} for path in emptied]
    mounts += [{"kind": "system", "path": path, "optional": True} for path in shown]
    return [*mounts, {"kind": "terminals", "path": "/dev/pts"}]
