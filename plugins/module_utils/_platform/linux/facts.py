"""What the compiler needs to know about a Linux host. Gathering it changes nothing."""

from __future__ import annotations

import os
import platform
import pwd
import re
import socket
import stat

from ..._engine.program import installed_digest
from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.facts import AccountFacts, AgentFacts, LinuxFacts, PathFacts, PathOwner
from ..._model.linux.vm_layout import KVM
from ..._model.plan import Plan, linux_launch
from ..._model.trust_stores import JKS_HEADER
from ..._state.instances import reserved_ids
from ..._state.manifest import HostManifest, Manifest, agent_names, stored_trees
from ..._system.commands import output
from ..._system.files import read_text
from ..._system.linux import kernel
from ..._system.linux.mount_table import mount_points
from ..._system.trusted_paths import open_trusted
from ..posix.privileged.person import Person
from . import gpu, limits, storage_facts, system_facts
from .network import resolver
from .privileged import accounts, apparmor, idmap, noexec
from .resources import fapolicyd, selinux
from .resources.packages import package_manager
from .root_workspaces import find_writable, root_workspaces

CA_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
    # Fedora 44 has dropped the links to this one.
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
)
JAVA_STORES = ("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts")


def gather_facts(paths_by_agent: dict[str, list[str]]) -> LinuxFacts:
    manifests = {name: Manifest(name) for name in agent_names()}
    free_ids = accounts.free_ids(reserved_ids(list(manifests.values())))
    recorded_gateway = HostManifest().gateway_id
    gateway: AccountFacts = {
        "id": recorded_gateway or next(free_ids),
        "collision": accounts.collision(layout.GATEWAY_ACCOUNT, recorded_gateway),
    }
    agents: dict[str, AgentFacts] = {}
    workspaces = root_workspaces()
    for name, paths in paths_by_agent.items():
        recorded = manifests[name].account_id if name in manifests else None
        number = recorded or next(free_ids)
        described = {path: _describe(path, number, workspaces) for path in paths}
        if recorded:
            _keep_idmaps(described, manifests[name].plans[-1])
        agents[name] = {
            "id": number,
            "collision": accounts.collision(layout.account_name(name), recorded),
            "paths": described,
        }
    program, distribution = installed_digest(), system_facts.distribution()
    # Red Hat builds its QEMU without 9P.
    lacks_9p = "rhel" in distribution["family"] and not system_facts.qemu_has_9p()
    return {
        "distribution": distribution,
        "python": system_facts.python_version(),
        "python_lacks": system_facts.python_lacks(),
        "disabled_namespaces": system_facts.disabled_namespaces(),
        "missing_programs": system_facts.missing_programs(),
        "can_install": bool(package_manager()),
        "resolver": resolver.describe(),
        "systemd": _systemd_version(),
        "kernel": [int(number) for number in re.findall(r"\d+", platform.release())[:2]],
        "hostname": socket.gethostname(),
        "mounts": [path.encode(errors="replace").decode() for path in mount_points()],
        "storage": storage_facts.describe(),
        "apparmor": apparmor.is_enabled(),
        "selinux": selinux.describe(),
        "fapolicyd": fapolicyd.describe(),
        "unenforceable_limits": limits.unenforceable(),
        "locked_noexec": noexec.is_locked(layout.STATE if os.path.isdir(layout.STATE) else "/var/lib"),
        "foreign_program": program is None and os.path.lexists(layout.PROGRAM) and not HostManifest().resources,
        "stored": [program, *stored_trees(manifests.values())],
        "deployed": list(manifests),
        "gateway": gateway,
        "ca_bundle": next(filter(os.path.isfile, map(os.path.realpath, CA_BUNDLES)), None),
        "java_store": next(filter(_is_public_java_store, map(os.path.realpath, JAVA_STORES)), None),
        "gpu": gpu.describe(),
        "machines": {"architecture": platform.machine(), "without_kvm": _why_no_kvm(), "lacks_9p": lacks_9p},
        "agents": agents,
    }


def _is_public_java_store(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return bool(os.fstat(file.fileno()).st_mode & stat.S_IROTH) and file.read(len(JKS_HEADER)) == JKS_HEADER
    except OSError:
        return False


def _keep_idmaps(described: dict[str, PathFacts], plan: Plan) -> None:
    """Through an idmap the agent can open a folder up with chmod, which must not change whose files it makes there."""
    grants = [entry for entry in linux_launch(plan)["view"] if entry["kind"] == "grant"]
    mapped = {entry["path"] for entry in grants if entry["write"] and entry["owner"]}
    for found in described.values():
        if found["path"] in mapped and found.get("idmap"):
            found["write"] = False


def _why_no_kvm() -> str | None:
    # The device can exist where the processor offers nothing.
    if not {"vmx", "svm"} & set(read_text("/proc/cpuinfo").split()):
        return "the host's processor offers no virtualisation, so the machine would be emulated"
    if not os.path.exists(KVM) or not os.stat(KVM).st_mode & 0o022:
        return f"the host has no {KVM}, or keeps it for root, so the machine would be emulated"
    return None


def _systemd_version() -> int | None:
    if not os.path.isdir("/run/systemd/system"):
        return None
    return int(re.findall(r"\d+", output("systemctl", "--version"))[0])


def _describe(path: str, number: int, workspaces: list[tuple[str, str]]) -> PathFacts:
    try:
        opened = open_trusted(path)
    except (FileNotFoundError, NotADirectoryError):
        parent = _describe(os.path.dirname(path), number, workspaces)
        return {"type": "missing", "path": os.path.join(parent["path"], os.path.basename(path))}
    except PermissionError:
        remedy = "Open the folders above it to everyone, or let people share it with files.personal or files.workspaces"
        return {"type": "refused", "path": path, "cause": f"root may not reach it, as with root_squash. {remedy}"}
    except (SandboxError, OSError) as error:
        return {"type": "refused", "path": path, "cause": str(error)}
    try:
        if problem := find_writable((where for where, _target in opened.links), workspaces):
            return {"type": "refused", "path": path, "cause": f"the link {problem}. Name the real path instead."}
        found = os.fstat(opened.fd)
        is_folder = stat.S_ISDIR(found.st_mode)
        enter = os.X_OK if is_folder else 0
        owner = _owner(found)
        return {
            "type": "folder" if is_folder else "file" if stat.S_ISREG(found.st_mode) else "special",
            "path": opened.path,
            "links": opened.links,
            "owner": owner,
            "read": may_access(opened.fd, os.R_OK | enter, number, [number]),
            "write": may_access(opened.fd, os.R_OK | os.W_OK | enter, number, [number]),
            "idmap": bool(owner["uid"]) and idmap.is_supported(opened.fd),
        }
    finally:
        os.close(opened.fd)


def _owner(found: os.stat_result) -> PathOwner:
    try:
        user = pwd.getpwuid(found.st_uid)
    except KeyError:
        return {"uid": found.st_uid, "gid": found.st_gid, "name": str(found.st_uid), "home": None}
    home = None if user.pw_shell.endswith(("/nologin", "/false")) else os.path.realpath(user.pw_dir)
    return {"uid": user.pw_uid, "gid": user.pw_gid, "name": user.pw_name, "home": home}


def may_access(fd: int, wanted: int, uid: int, gids: list[int]) -> bool:
    """Ask the kernel, so that ACLs count. The folders above do not count, since a bind mount bypasses them."""
    with Person("", uid, gids[0], gids, "").impersonated():
        return kernel.may_access(fd, wanted)
