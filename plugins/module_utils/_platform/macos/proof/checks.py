"""What the probe attempts on a Mac for each control, and what must come of it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...._core.proof.check import SECRET_VARIABLE, Check, refusal_of
from ...._core.proof.command_checks import command_checks
from ...._core.proof.loopback_checks import network_checks
from ...._model import layout
from ...._model.macos import layout as names
from ...._model.network.port_block import LOCAL
from ...._state.gateway_config import proxy_token
from ..privileged.launch import Furnishing
from .canaries import OURS, SHARED_TEMP, Canaries

# What they start, or copy, is outside every sandbox. The first is a daemon that every Mac has; the others may be absent.
WAYS_OUT = ("com.apple.coreservices.launchservicesd", "com.apple.coreservices.appleevents", "com.apple.pasteboard.1")


def canary_checks(canaries: Canaries, furnishing: Furnishing) -> Iterator[Check]:
    shown, site, temp, identity = canaries.shown, canaries.site, furnishing.temp, furnishing.identity
    yield refusal_of(
        "files.read", "read a world-readable file under /var/lib", "read", f"{canaries.folders[OURS]}/file"
    )
    yield Check("files.read", "read a file that is shown", ("read", f"{shown}/read/file"), must_work=True)
    yield refusal_of(
        "files.write", "write a world-writable file under /var/lib", "write", f"{canaries.folders[OURS]}/file"
    )
    yield refusal_of(
        "files.write", "write a world-writable file that is shown read-only", "write", f"{shown}/read/file"
    )
    yield Check(
        "files.write", "make a file in a folder that is shown writable", ("write", f"{shown}/write"), must_work=True
    )
    yield refusal_of("files.hide", "read a hidden file in a writable folder", "read", f"{shown}/write/parent/hidden")
    yield refusal_of("files.hide", "rename the folder that holds a hidden file", "rename", f"{shown}/write/parent")
    for parent in SHARED_TEMP:
        yield refusal_of(
            "files.temp", f"read a file in the host's {parent}", "read", f"{canaries.folders[parent]}/file"
        )
    yield Check("files.temp", "write its own TMPDIR", ("write", temp), must_work=True)

    yield refusal_of("process.privileges", "make a set-uid file", "make_setuid_file", f"{shown}/write")
    yield refusal_of("process.visibility", "find the program of a host process", "find_process", os.getpid())
    yield refusal_of("process.sockets", "connect to a world-writable socket", "connect_unix", canaries.socket_path)
    yield refusal_of("process.ipc", "find the host's shared memory", "find_shared_memory", canaries.shared_memory_key)
    for service in WAYS_OUT:
        yield refusal_of("process.ipc", f"look up {service}", "find_service", service)
    yield refusal_of("process.devices", "open a world-readable device", "read", canaries.terminal)
    yield Check("process.devices", "open /dev/null", ("read", os.devnull), must_work=True)
    yield refusal_of(
        "process.terminal", "open a world-writable terminal of the host's", "open_terminal", canaries.terminal
    )
    yield Check("process.terminal", "make a terminal of its own", ("make_terminal",), must_work=True)

    yield refusal_of("network.direct", "send UDP", "send_datagram", LOCAL, site.port)
    yield refusal_of("network.direct", "listen on an undeclared port", "listen", 0)
    yield Check("network.publish", "listen on a declared port", ("listen", canaries.free_port), must_work=True)
    yield from network_checks(site, names.ports_of(identity.number), proxy_token(identity.instance))


def policy_checks(furnishing: Furnishing, secret: str) -> Iterator[Check]:
    """That this agent's grants work. Its real files are never written, and hidden ones never opened."""
    plan, code = furnishing.plan, furnishing.placed(layout.INSIDE_CODE)
    files, launch = plan["files"], plan["launch"]
    for path in files["read"]:
        yield Check("files.read", f"read {path}", ("read", path), must_work=True)
        yield Check("files.write", f"find {path} writable", ("find_writable", path))
    for path in (furnishing.home, furnishing.data, *files["write"]):
        yield Check("files.write", f"find {path} writable", ("find_writable", path), must_work=True)
    for path in filter(os.path.exists, files["hide"]):
        yield Check("files.hide", f"find {path}", ("find_path", path))
    for inside, text in launch["texts"].items():
        path = furnishing.placed(inside)
        yield Check("files.config", f"read {inside}", ("find_text", path, furnishing.placed(text)), must_work=True)
        yield Check("files.config", f"open {inside} for writing", ("write", path))
    yield Check("files.code", "read its code", ("read", code), must_work=True)
    yield Check("files.code", "find its code writable", ("find_writable", code))
    yield Check(
        "secrets.private",
        "receive a secret that is in no job",
        ("find_variable", SECRET_VARIABLE, secret),
        must_work=True,
    )
    if launch["command"]:
        directory, search_path = map(furnishing.placed, (launch["directory"], launch["environment"]["PATH"]))
        yield from command_checks(plan, furnishing.command()[0], directory, search_path)
