"""Runs an install through the launcher, with an account, a network and a gateway of its own.

All its writable folders are in memory, and its sandbox dies with this process. So a killed deploy leaves none of it.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import time

from ...._broker.instances import build_resource
from ...._broker.run import require_confined
from ...._engine.reconcile import Reconciler
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.install import DEFAULT_MINUTES, DEFAULT_SIZE, InstallJob
from ...._model.launch import LinuxLaunch
from ...._model.mounts import MountSpec
from ...._model.network.rules import join_port
from ...._model.printable import listing, printable
from ...._model.resources import ResourceSpec
from ...._state.instances import INSTALLER, Instance, reserved_ids
from ...._state.manifest import Manifest, agent_names, runtime_folder
from ...._state.state_file import write_record
from ...._system.commands import run
from ...._system.files import read_text, unlink
from ..network import namespace
from ..privileged import accounts, confinement_check, systemd
from ..privileged.instances import KINDS
from ..privileged.mounting import OpenMounts
from ..privileged.sandbox import Sandbox
from ..privileged.sandbox_start import SandboxStart
from ..privileged.tier_hooks import NATIVE
from .copying import Copier
from .network import InstallNetwork

SHOWN_BYTES, SHOWN_LINES = 4000, 25
# Found in the output of a command that failed, each leads to a remedy.
HINTS = {
    "No space left on device": "If it needs more room, raise install.size.",
    "ENOSPC": "If it needs more room, raise install.size.",
    "Read-only file system": "It can write only $SANDBOX_INSTALL, its home and /tmp.",
    "EROFS": "It can write only $SANDBOX_INSTALL, its home and /tmp.",
    **dict.fromkeys(("npm: not found", "pip: not found", "ensurepip"), "List what it uses in install.tools."),
}


def run_install(job: InstallJob, network: InstallNetwork, target: str, planned_ids: set[int]) -> None:
    """Run the job, and copy what it leaves to the new folder `target`.

    `planned_ids` are those of the deploy's agents, of which some may have no account or manifest yet.
    """
    launch, settings = _as_installer(job["launch"], planned_ids), job["settings"]
    agent, instance = launch["agent"], launch["instance"]
    with contextlib.ExitStack() as cleanup:
        end_install(agent)
        cleanup.callback(end_install, agent)
        runtime_folder("network")
        write_record(layout.install_gateway_file(instance), {"settings": network.gateway})
        run("systemctl", "start", "--", layout.gateway_unit(instance, "socket"))
        namespace.load_ports(instance, network.gateway["host_ports"])
        require_confined(confinement_check.check_profile(launch))
        mounts = cleanup.enter_context(OpenMounts(launch["view"] + network.mounts, launch["id"]))
        sandbox = SandboxStart("once", launch, "install", layout.PARENT_SLICE, NATIVE).wait()
        try:
            require_confined(sandbox.check_confinement(launch))
            mounts.attach(sandbox.pid, NATIVE)
            variables = {**launch["environment"], **network.variables}
            failure, output = _attend(sandbox, launch, variables, settings.get("minutes", DEFAULT_MINUTES))
        finally:
            sandbox.end()
        if failure:
            raise SandboxError(_explain(failure, output, instance))
        Copier(settings.get("size", DEFAULT_SIZE)).copy_folder(mounts.mount_at(layout.INSIDE_INSTALL), ".", target)


def end_install(agent: str) -> None:
    """Stop an install's sandbox, gateway and network, and forget the registries' logins."""
    instance = layout.install_instance(agent)
    # The file is written first and deleted last, so without it nothing is left.
    if os.path.exists(layout.install_gateway_file(instance)):
        systemd.stop(systemd.loaded_units(layout.transient_unit(agent, "install")))
        gateway = [layout.gateway_unit(instance, kind) for kind in ("socket", "service")]
        systemd.stop([*gateway, layout.network_unit(instance)])
        unlink(layout.install_gateway_file(instance))


def _as_installer(launch: LinuxLaunch, planned_ids: set[int]) -> LinuxLaunch:
    """Give it an account that is not the agent's, so that neither can signal the other. It is made at its first use."""
    installer = Instance.of(launch["agent"], INSTALLER, 0)
    reserved = planned_ids | reserved_ids([Manifest(name) for name in agent_names()])
    number = installer.number or next(accounts.free_ids(reserved))
    account, files = layout.instance_account(number), layout.account_files(launch["agent"], number)
    spec: ResourceSpec = {"kind": "account", "name": account, "number": number, "home": "/nonexistent"}
    installer.number, installer.resources = number, [{**spec, "control": "account.unprivileged"}]
    installer.save()
    Reconciler(check_mode=False).ensure(build_resource(KINDS, spec))
    texts: dict[str, MountSpec] = {
        f"/etc/{name}": {"kind": "text", "path": f"/etc/{name}", "content": text} for name, text in files.items()
    }
    return {
        **launch,
        "account": account,
        "id": number,
        "settings": [("User", account), ("Group", account), *launch["settings"]],
        "view": [texts.get(mount["path"], mount) if mount["kind"] == "own" else mount for mount in launch["view"]],
    }


def _attend(sandbox: Sandbox, launch: LinuxLaunch, variables: dict[str, str], minutes: int) -> tuple[str | None, bytes]:
    """Start the command and wait. Return how it failed, if it did, and the end of its output."""
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as stream:
        with open(writer, "wb"), open(os.devnull, "rb") as nothing:
            # So that it can open /dev/stdout.
            os.fchmod(writer, 0o666)
            streams = [nothing.fileno(), writer, writer]
            sandbox.release(launch["command"], variables, launch["directory"], streams, umask=0o022)
        output, deadline, watched = b"", time.monotonic() + minutes * 60, [sandbox.channel.fileno(), reader]
        failure: str | None = f"it was not done after {minutes} min. If it needs longer, raise install.minutes."
        # The output ends soon after the command, since systemd then kills whatever is left in the sandbox.
        while watched and (seconds := deadline - time.monotonic()) > 0:
            ready = select.select(watched, [], [], seconds)[0]
            if reader in ready:
                chunk = stream.read(1 << 16)
                output = (output + chunk)[-SHOWN_BYTES:]
                if not chunk:
                    watched.remove(reader)
            if sandbox.channel.fileno() in ready:
                words = sandbox.channel.recv(4096).split()
                if not words or not os.WIFSTOPPED(int(words[-1])):
                    failure = _failure_of(int(words[-1])) if words else "its sandbox was ended."
                    watched.remove(sandbox.channel.fileno())
    return failure, output


def _failure_of(status: int) -> str | None:
    if os.WIFSIGNALED(status):
        return f"it was killed by signal {os.WTERMSIG(status)}, as when the host runs out of memory."
    return f"it exited with status {os.WEXITSTATUS(status)}." if status else None


def _explain(failure: str, output: bytes, instance: str) -> str:
    text, sentences = output.decode(errors="replace"), [failure]
    if refused := _refused_hosts(instance):
        sentences.append(f"It was refused {printable(listing(refused))}. Add what it needs to install.allow.")
    sentences += dict.fromkeys(hint for sign, hint in HINTS.items() if sign in text)
    if lines := [f"  {printable(line.expandtabs())}" for line in text.splitlines() if line.strip()]:
        sentences.append("\n".join(["The end of its output:", *lines[-SHOWN_LINES:]]))
    return " ".join(sentences)


def _refused_hosts(instance: str) -> list[str]:
    found = set()
    with contextlib.suppress(FileNotFoundError):
        for line in read_text(layout.refusals_file(instance)).splitlines():
            with contextlib.suppress(ValueError, KeyError, TypeError):
                refusal = json.loads(line)
                if (host := refusal["host"]) and refusal["kind"] != "credential":
                    found.add(join_port(str(host), refusal["port"]))
    return sorted(found)
