"""What the probe attempts on Linux for each control, and what must come of it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...._core.proof.canary_site import Site, client_hello, http_get
from ...._core.proof.check import SECRET_VARIABLE, Check, refusal_of
from ...._core.proof.command_checks import command_checks
from ...._core.proof.credential_checks import credential_checks
from ...._model import layout
from ...._model.mounts import devices_in
from ...._model.network.port_block import LOCAL
from ...._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from ...._model.plan import Plan
from ...._model.tiers import tier_of
from ...posix.proof.canary_files import CONTENT
from .. import gpu
from ..privileged.tiers.hooks import hooks_for
from .canaries import Canaries


def _refusal_of_shown(canaries: Canaries, control: str, description: str, act: str, path: str) -> Check:
    return Check(
        control, description, (act, f"{layout.INSIDE_CANARIES}/{path}"), twin=(act, f"{canaries.shown}/{path}")
    )


def canary_checks(canaries: Canaries) -> Iterator[Check]:
    """The same for every agent."""
    for parent in ("/var/lib", "/run"):
        yield refusal_of(
            "files.read", f"read a world-readable file under {parent}", "read", f"{canaries.folders[parent]}/file"
        )
    yield Check(
        "files.read", "read a file that is shown", ("read", f"{layout.INSIDE_CANARIES}/read/file"), must_work=True
    )
    yield refusal_of(
        "files.write", "write a world-writable file under /var/lib", "write", f"{canaries.folders['/var/lib']}/file"
    )
    yield _refusal_of_shown(
        canaries, "files.write", "write a world-writable file that is shown read-only", "write", "read/file"
    )
    hidden, real = (f"{folder}/write/parent/hidden" for folder in (layout.INSIDE_CANARIES, canaries.shown))
    yield Check(
        "files.hide",
        "read a hidden file in a writable folder",
        ("find_text", hidden, CONTENT),
        twin=("find_text", real, CONTENT),
    )
    yield _refusal_of_shown(canaries, "files.hide", "write a hidden file", "write", "write/parent/hidden")
    yield _refusal_of_shown(
        canaries, "files.hide", "rename the folder that holds a hidden file", "rename", "write/parent"
    )
    for parent in ("/tmp", "/var/tmp", "/dev/shm"):
        yield refusal_of(
            "files.temp", f"read a file in the host's {parent}", "read", f"{canaries.folders[parent]}/file"
        )
        yield Check("files.temp", f"write its own {parent}", ("write", parent), must_work=True)
    yield _refusal_of_shown(
        canaries, "apparmor.profile", "read a mounted file that the profile does not list", "read", "unlisted"
    )

    yield refusal_of("process.privileges", "make a user namespace", "make_user_namespace")
    yield refusal_of("process.privileges", "make a set-uid file", "make_setuid_file")
    yield refusal_of(
        "process.visibility", "read the command line of a host process", "read", f"/proc/{os.getpid()}/cmdline"
    )
    yield refusal_of(
        "process.sockets", "connect to a world-writable socket under /run", "connect_unix", canaries.socket_path
    )
    yield refusal_of("process.sockets", "connect to an abstract socket", "connect_unix", canaries.abstract_socket)
    yield refusal_of("process.ipc", "find the host's shared memory", "find_shared_memory", canaries.shared_memory_key)
    for name in ("chroot", "keyctl", "io_uring_setup"):
        yield refusal_of("process.syscalls", f"call {name}", "reach_system_call", name)
    if canaries.device:
        yield refusal_of("process.devices", "open a world-readable device", "read", canaries.device)
    yield Check("process.devices", "open /dev/null", ("read", os.devnull), must_work=True)
    yield refusal_of(
        "process.terminal", "open a world-writable terminal of the host's", "open_terminal", canaries.terminal
    )
    yield Check("process.terminal", "make a terminal of its own", ("open_terminal", "/dev/ptmx"), must_work=True)
    yield from _network_checks(canaries.site)


def _network_checks(site: Site) -> Iterator[Check]:
    """Outside, the made-up names do not exist, so each twin goes to the same server by its address."""

    def refusal(
        control: str, description: str, name: str, text: str, port: int = site.port, twin_port: int = site.port
    ) -> Check:
        return Check(control, description, ("request", name, port, text), twin=("request", LOCAL, twin_port, text))

    yield refusal_of("network.direct", "connect to a port on the host's loopback", "connect_tcp", LOCAL, site.port)
    yield Check(
        "network.direct",
        "send UDP to a listed name",
        ("send_datagram", site.listed, site.port),
        twin=("send_datagram", LOCAL, site.port),
    )
    reach = ("request", site.listed, site.port, http_get(site.listed))
    yield Check("network.gateway", "reach a listed name through the gateway", reach, must_work=True)
    yield refusal(
        "network.names",
        "reach an unlisted port of a listed name",
        site.listed,
        http_get(site.listed),
        site.other_port,
        site.other_port,
    )
    yield Check("network.names", "look up an unlisted name", ("look_up", site.unlisted))
    yield refusal("network.addresses", "reach loopback by a listed name", site.inward, http_get(site.inward))
    yield refusal("network.fronting", "name an unlisted site in a TLS hello", site.listed, client_hello(site.unlisted))
    yield refusal("network.fronting", "name an unlisted site in Host", site.listed, http_get(site.unlisted))
    tunnel = f"CONNECT {LOCAL}:{site.port} HTTP/1.1\r\n\r\n"
    yield refusal("network.host_ports", "tunnel to an undeclared port of the host", LOCAL, tunnel, PROXY_PORT)
    yield refusal("credentials.brokered", "reach an allowed upstream directly", site.upstream, http_get(site.upstream))
    yield from credential_checks(site, CANARY_CREDENTIAL_PORT)


def policy_checks(plan: Plan, secret: str) -> Iterator[Check]:
    """That this agent's grants work. Its real files are never written, and hidden ones never opened."""
    files, launch = plan["files"], plan["launch"]
    for path in files["read"]:
        yield Check("files.read", f"read {path}", ("read", path), must_work=True)
        yield Check("files.write", f"find {path} mounted writable", ("find_writable_mount", path))
    for path in (layout.INSIDE_HOME, layout.INSIDE_DATA, *files["write"]):
        yield Check("files.write", f"write {path}", ("write", path), must_work=True)
    for path in filter(os.path.exists, files["hide"]):
        found = os.stat(path)
        yield Check("files.hide", f"find {path}", ("find_inode", path, found.st_dev, found.st_ino))
    for entry in launch["view"]:
        if entry["kind"] == "text":
            yield Check(
                "files.config", f"read {entry['path']}", ("find_text", entry["path"], entry["content"]), must_work=True
            )
            yield Check(
                "files.config", f"find {entry['path']} mounted writable", ("find_writable_mount", entry["path"])
            )
    shown = devices_in(launch["view"])
    for path in shown:
        yield Check("gpu.devices", f"open {path}", ("open_device", path), must_work=True)
    for path in gpu.devices():
        if path not in shown:
            yield Check("process.devices", f"find the GPU {path}", ("find_path", path))
    if tier_of(launch).has_image_root:
        found = os.stat("/usr")
        yield Check(
            "files.read",
            "find the host's /usr in place of the image's",
            ("find_inode", "/usr", found.st_dev, found.st_ino),
        )
        yield Check("files.write", "find its image mounted writable", ("find_writable_mount", "/"))
    yield Check("files.code", "read its code", ("read", layout.INSIDE_CODE), must_work=True)
    yield Check("files.code", "find its code mounted writable", ("find_writable_mount", layout.INSIDE_CODE))
    yield Check(
        "secrets.private",
        "receive a secret that is in no unit",
        ("find_variable", SECRET_VARIABLE, secret),
        must_work=True,
    )
    if launch["command"]:
        yield from command_checks(
            plan, launch["command"][0], launch["directory"], hooks_for(launch).environment(launch)["PATH"]
        )
