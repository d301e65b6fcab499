"""Ends an agent's processes and units on Linux: in order, or at once for an emergency stop."""

from __future__ import annotations

import contextlib
import glob
import os
import signal
import time

from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.layout import CGROUP_ROOT
from ..._state.instances import instances_of
from ..._state.manifest import Manifest, agent_names
from ..._state.service_record import record_path
from ..._state.state_file import DamagedRecord
from ..._system.commands import run
from ..._system.files import read_text, unlink
from ..._system.linux.processes import status_of
from ..posix.privileged.accounts import find_user
from .etc import copy as etc_copy
from .network.gateway_control import reconcile_network
from .privileged import systemd

DYING_SECONDS = 5


def stop_everything(name: str) -> None:
    _stop_units([name])


def _stop_units(names: list[str]) -> None:
    """Stop the units of any number of agents, with as few calls of systemctl as for one."""
    systemd.stop([*map(layout.service_unit, names), *systemd.loaded_units(*map(layout.transient_unit, names))])
    instances = [instance for name in names for instance in (name, layout.instance_name(name, "*"))]
    kinds = ("socket", "service")
    others = systemd.loaded_units(
        *(layout.publisher_unit(name, "*", kind) for name in names for kind in kinds),
        *(layout.gateway_unit(instance, kind) for instance in instances for kind in kinds),
        *map(layout.network_unit, instances),
    )
    systemd.stop(others)
    for name in names:
        for path in (record_path(name), *glob.glob(layout.run_record(layout.transient_unit(name)))):
            unlink(path)


def has_processes(name: str) -> bool:
    return _is_populated(name) or bool(_processes_of([name]))


def _uids_of(name: str) -> list[int]:
    """Return the uids of the agent's accounts, as far as they are still the accounts that we made."""
    recorded, uids = {}, []
    with contextlib.suppress(SandboxError, OSError):
        recorded[layout.account_name(name)] = Manifest(name).account_id
    with contextlib.suppress(SandboxError, OSError):
        for instance in instances_of(name):
            if instance.number:
                recorded[layout.instance_account(instance.number)] = instance.number
    for account, number in recorded.items():
        if (user := find_user(account)) and user.pw_uid == number:
            uids.append(user.pw_uid)
    return uids


def _processes_of(names: list[str]) -> dict[int, str]:
    """Return the agent for each pid that has its account. Root can start one outside any sandbox, as with cron."""
    owners, found = {str(uid): name for name in names for uid in _uids_of(name)}, {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, KeyError):
            fields = status_of(pid)
            # In somebody's container, the same number is another user.
            if fields["Uid"][0] in owners and fields["State"][0] != "Z" and len(fields.get("NSpid", ())) < 2:
                found[int(pid)] = owners[fields["Uid"][0]]
    return found


def _is_populated(name: str) -> bool:
    """Return True if any sandbox of the agent has a process, since none can leave the agent's slice."""
    try:
        return "populated 1" in read_text(f"{CGROUP_ROOT}{layout.slice_cgroup(name)}/cgroup.events")
    except OSError:
        return False


def _frozen_units(name: str) -> list[str]:
    frozen = []
    for folder, _children, _files in os.walk(f"{CGROUP_ROOT}{layout.slice_cgroup(name)}"):
        with contextlib.suppress(OSError):
            if read_text(f"{folder}/cgroup.freeze").strip() == "1":
                frozen.append(os.path.basename(folder))
    return frozen


def kill_agents(names: list[str]) -> dict[str, str]:
    """Kill the agents' processes. Return the cause for each agent of which something may be left."""
    # Without a pattern, systemctl would list every unit of the host.
    if not names:
        return {}
    if busy := [layout.slice_unit(name) for name in names if _is_populated(name)]:
        # systemd 257 neither stops nor starts a frozen unit, and thaws only one that is alive.
        # STOP keeps its processes from running between the thaw and the KILL.
        if frozen := [unit for name in names for unit in _frozen_units(name)]:
            run("systemctl", "kill", "--signal=STOP", "--", *busy, check=False)
            run("systemctl", "thaw", "--", *frozen, check=False)
        run("systemctl", "kill", "--signal=KILL", "--", *busy, check=False)
    try:
        _stop_units(names)
    except (SandboxError, OSError) as error:
        return dict.fromkeys(names, f"Its units could not be stopped: {error}")
    deadline = time.monotonic() + DYING_SECONDS
    while True:
        survivors = _processes_of(names)
        if not (alive := {*survivors.values(), *filter(_is_populated, names)}) or time.monotonic() > deadline:
            break
        for pid in survivors:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    problem = "A process outlives KILL, most likely in a hung file system."
    return {name: f"{problem} See: systemctl status {layout.slice_unit(name)}" for name in alive}


def end_runs(units: list[str]) -> None:
    systemd.stop(units)


def restart_helpers() -> None:
    """Have each gateway and publisher end once it has no connection. The next one runs the new program."""
    # Not systemd.stop(), which would not let them linger.
    run("systemctl", "stop", "--", layout.gateway_unit("*"), layout.publisher_unit("*", "*", "service"), check=False)
    # These two would otherwise keep their units' old settings. Runs and services go on.
    run("systemctl", "try-restart", "--", layout.HELPER_UNIT, layout.LAUNCHER_UNIT, check=False)
    # The packet rules belong to the program too, also for agents that this deploy leaves out.
    for name in agent_names():
        with contextlib.suppress(DamagedRecord):
            reconcile_network(name, Manifest(name).current)


def release(name: str | None) -> None:
    systemd.stop([layout.slice_unit(name) if name else layout.PARENT_SLICE])
    if not name:
        etc_copy.remove()
