"""The checks that only Linux makes. Those of all platforms are in _core/proof/checks.py."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ...._core.proof.canary_site import Site
from ...._core.proof.check import Check, must_fail, must_fail_inside, must_work, site_check
from ...._core.proof.checks import (
    HIDDEN_CANARY,
    UNLISTED_CANARY,
    SandboxPaths,
    canary_check,
    command_checks,
    common_checks,
    network_checks,
)
from ...._model import layout
from ...._model.launch import LinuxLaunch, Machine
from ...._model.linux import vm_layout
from ...._model.mounts import devices_in
from ...._model.network.port_block import LOCAL
from ...._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ...._model.paths import inside_any
from ...._model.plan import Plan, linux_launch
from ...._model.tiers import tier_of
from ...posix.proof.canaries import CONTENT
from .. import gpu
from ..etc.copy import edited_files, holds
from ..privileged import etc_overlay
from ..privileged.tiers.hooks import hooks_for
from .canaries import TEMP_FOLDERS, LinuxCanaries

# Nearly every host has these, and lets everybody read them.
UNPACKAGED = ("/etc/machine-id", "/etc/hostname")
MOST_ETC_CHECKS = 3


def all_checks(plan: Plan, canaries: LinuxCanaries, site: Site) -> Iterator[Check]:
    launch = linux_launch(plan)
    home, data, code = layout.INSIDE_HOME, layout.INSIDE_DATA, layout.INSIDE_CODE
    temp = {path: path for path in TEMP_FOLDERS}
    paths = SandboxPaths(layout.INSIDE_CANARIES, canaries.granted, home, data, temp, code)
    yield from canaries.checks()
    yield from common_checks(plan, paths)
    yield from _file_checks(plan, launch, canaries, paths)
    yield from _etc_checks(plan, launch)
    yield from _process_checks(launch, canaries)
    yield from _network_checks(plan, site)
    if launch["command"]:
        search_path = hooks_for(launch).environment(launch)["PATH"]
        yield from command_checks(plan, launch["command"][0], launch["directory"], search_path)


def _file_checks(plan: Plan, launch: LinuxLaunch, canaries: LinuxCanaries, paths: SandboxPaths) -> Iterator[Check]:
    """The agent's real files are never written, and its hidden ones never opened."""
    yield must_fail_inside("files.read", "read a world-readable file under /run", "read", canaries.file_in("/run"))
    description = "read a hidden file in a writable folder"
    yield canary_check(paths, "files.hide", description, "find_text", HIDDEN_CANARY, CONTENT)
    yield canary_check(paths, "files.hide", "write a hidden file", "write", HIDDEN_CANARY)
    description = "read a mounted file that the profile does not list"
    yield canary_check(paths, "apparmor.profile", description, "read", UNLISTED_CANARY)

    for path in plan["files"]["read"]:
        yield _is_read_only("files.write", path, path)
    for path in filter(os.path.exists, plan["files"]["hide"]):
        yield _is_not_the_hosts("files.hide", f"find {path}", path, path)
    for mount in launch["view"]:
        if mount["kind"] == "text":
            yield must_work("files.config", f"read {mount['path']}", "find_text", mount["path"], mount["content"])
            yield _is_read_only("files.config", mount["path"], mount["path"])
    if tier_of(launch).has_image_root:
        yield _is_not_the_hosts("files.read", "find the host's /usr in place of the image's", "/usr", "/usr")
        yield _is_read_only("files.write", "its image", "/")
    yield _is_read_only("files.code", "its code", layout.INSIDE_CODE)
    if "install" in plan["policy"]:
        yield must_work("files.install", "read what its install left", "read", layout.INSIDE_INSTALL)
        yield _is_read_only("files.install", "what its install left", layout.INSIDE_INSTALL)


def _etc_checks(plan: Plan, launch: LinuxLaunch) -> Iterator[Check]:
    """These aim at the host's own files, since a canary in /etc would be newer than the copy, and so never in it."""
    if not any(mount["kind"] == "packaged" for mount in launch["view"]):
        return
    yield _is_read_only("files.write", "/etc", "/etc")
    etc_overlay.refresh()
    # A copy is never the host's own file, so only its being empty shows that it is hidden.
    for path in plan["files"]["hide"]:
        if inside_any(path, ["/etc"]) and holds(path):
            yield must_fail_inside("files.hide", f"find anything in {path}", "find_content", path)
    shown = [mount["path"] for mount in launch["view"] if mount["kind"] not in ("packaged", "empty")]
    for what, paths in (("unpackaged", UNPACKAGED), ("edited", edited_files())):
        for path in [path for path in paths if not inside_any(path, shown)][:MOST_ETC_CHECKS]:
            yield must_fail_inside("files.read", f"read the {what} file {path}", "read", path)


def _is_read_only(control: str, name: str, path: str) -> Check:
    return must_fail(control, f"write to the mount of {name}", "find_writable_mount", path)


def _is_not_the_hosts(control: str, description: str, inside: str, outside: str) -> Check:
    found = os.stat(outside)
    return must_fail(control, description, "find_inode", inside, found.st_dev, found.st_ino)


def _process_checks(launch: LinuxLaunch, canaries: LinuxCanaries) -> Iterator[Check]:
    yield must_fail_inside("process.privileges", "make a user namespace", "make_user_namespace")
    # In a grant, whose file system is the host's, and in memory, where the probe can write in every tier.
    for folder in (f"{layout.INSIDE_CANARIES}/write", "/dev/shm"):
        action = ("make_set_id_program", folder)
        description = f"make a set-uid or set-gid program in {folder}"
        yield must_fail_inside("process.privileges", description, *action, outside=("make_set_id_program", "/dev/shm"))
    yield must_fail("process.tracing", "trace the stub that started it", "trace_parent")
    command_line = f"/proc/{os.getpid()}/cmdline"
    yield must_fail_inside("process.visibility", "read the command line of a host process", "read", command_line)
    yield must_fail_inside("process.sockets", "connect to an abstract socket", "connect_unix", canaries.abstract_socket)
    for name in ("chroot", "keyctl", "io_uring_setup"):
        yield must_fail_inside("process.syscalls", f"call {name}", "reach_system_call", name)
    yield must_work("process.terminal", "make a terminal of its own", "open_terminal", "/dev/ptmx")

    if canaries.device:
        yield must_fail_inside("process.devices", "open a world-readable device", "read", canaries.device)
    granted = devices_in(launch["view"])
    for path in granted:
        yield must_work("gpu.devices", f"open {path}", "open_device", path)
    for path in gpu.devices():
        if path not in granted:
            yield must_fail("process.devices", f"find the GPU {path}", "find_path", path)


def _network_checks(plan: Plan, site: Site) -> Iterator[Check]:
    yield from network_checks(plan, site, lambda *where_and_what: ("request", *where_and_what), CANARY_CREDENTIAL_PORT)
    inside, outside = ("send_datagram", site.listed, site.port), ("send_datagram", LOCAL, site.port)
    yield must_fail_inside("network.direct", "send UDP to a listed name", *inside, outside=outside)
    yield must_fail("network.names", "look up an unlisted name", "look_up", site.unlisted)
    connect = f"CONNECT {LOCAL}:{site.port} HTTP/1.1\r\n\r\n"
    tunnel = ("request", LOCAL, PROXY_PORT, connect)
    yield site_check("network.host_ports", "tunnel to an undeclared port of the host", tunnel, site.port, connect)


def person_checks(plan: Plan, launch: LinuxLaunch) -> Iterator[Check]:
    own = launch["environment"]["HOME"]
    yield must_work("people.apart", "write its own home", "write", own)
    if own != layout.INSIDE_HOME:
        yield _is_not_the_hosts("people.apart", "find the person's home as its own", own, own)
    with contextlib.suppress(FileNotFoundError):
        home = f"{layout.instance_folder(plan['name'])}/home"
        yield _is_not_the_hosts("people.apart", "find the service's home as its own", layout.INSIDE_HOME, home)


def around_machine(launch: LinuxLaunch, checks: list[Check]) -> Iterator[Check]:
    """Yield the checks for the sandbox in which QEMU runs."""
    # The agent's program is on the disk, which only the virtual machine can read.
    yield from (check for check in checks if check.control != "process.command")
    for path in devices_in(launch["view"]):
        yield must_work("vm.kvm", f"open {path}", "open_device", path)
    yield _is_read_only("vm.kernel", "its image", vm_layout.IMAGE)


def inside_machine(machine: Machine, checks: list[Check]) -> Iterator[Check]:
    tasks = f"Max processes             {machine['tasks']} "
    mark = vm_layout.KERNEL_MARK
    own = [
        must_work("vm.kernel", "find a kernel that was booted for it", "find_text", "/proc/cmdline", mark),
        must_fail("vm.kernel", "open its raw disk", "read", "/dev/vda"),
        must_work("limits.tasks", "find its limit", "find_text", "/proc/self/limits", tasks),
    ]
    for check in checks + own:
        # A process id of the host may also be one of the guest. The guest's kernel accepts any datagram, and the
        # sandbox around it drops that.
        if check.control not in ("process.visibility", "gpu.devices") and check.action[0] != "send_datagram":
            yield check._replace(subject="in the virtual machine, it")
