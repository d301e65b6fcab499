"""Reads back from the kernel whether a process is confined, because systemd ignores some settings without a warning."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ...._model import layout
from ...._model.launch import LinuxLaunch
from ...._model.layout import LOADER_PATHS, SYSTEM_FOLDERS
from ...._model.linux.apparmor import is_enforced
from ...._model.paths import is_within
from ...._model.results import CheckResult
from ...._model.tiers import TIERS, Tier, tier_of
from ...._system.files import read_text
from ...._system.linux.mount_table import mount_points
from ...._system.linux.processes import Process, file_identity, status_of
from . import apparmor

# Besides the system's folders, all that systemd may have mounted in a new sandbox.
OWN_MOUNTS = ("/", "/run", "/tmp", "/var/tmp", "/run/systemd/incoming", layout.JOURNAL_SOCKETS, layout.INSIDE_PROGRAM)
OWN_TREES = ("/dev", "/proc", "/sys", "/run/host", "/run/credentials")
# Each tunnel driver that is loaded puts one of these, unconnected, in every namespace.
INERT_INTERFACES = {"lo", "erspan0", "gre0", "gretap0", "ip6_vti0", "ip6gre0", "ip6tnl0", "ip_vti0", "sit0", "tunl0"}
LIMIT_FILES = {"memory": "memory.max", "cpu": "cpu.max", "tasks": "pids.max"}


def instance_of(launch: LinuxLaunch) -> str:
    return launch.get("instance", launch["agent"])


def stub_of(pid: int) -> int:
    """Return the stub of the unit whose main process is `pid`. A container's supervisor holds a pidfd of its stub."""
    try:
        held = re.search(r"^Pid:\t(\d+)$", read_text(f"/proc/{pid}/fdinfo/{layout.STUB_PIDFD}"), re.MULTILINE)
        return int(held[1]) if held and "\nUid:\t0\t" in read_text(f"/proc/{pid}/status") else pid
    except OSError:
        return pid


def check_process(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    """Check an agent's process: its account, its isolation, its network and its AppArmor profile."""
    is_agents = process.ids() == {launch["id"]}
    problem = f"it runs with a user or group other than {launch['account']}"
    yield CheckResult("account.unprivileged", is_agents, f"it runs as {launch['account']}, in no other group", problem)
    yield from check_isolation(process, tier_of(launch))
    namespace = file_identity(layout.network_namespace(instance_of(launch)))
    is_inside = process.has_own("ns/net") and process.identity("ns/net") == namespace
    problem = "it is outside the agent's own network namespace"
    yield CheckResult("network.direct", is_inside, "it is in the agent's own network namespace", problem)
    interfaces = {line.partition(":")[0].strip() for line in process.read("net/dev").splitlines()[2:]}
    claim = "its network namespace has no interface but loopback"
    problem = "its network namespace has an interface besides loopback"
    yield CheckResult("network.direct", interfaces <= INERT_INTERFACES, claim, problem)
    if profile := launch["profile"]:
        holds = is_enforced(profile, process.apparmor_label())
        problem = f"AppArmor does not enforce {profile} on it"
        yield CheckResult("apparmor.profile", holds, f"it runs under {profile}, enforcing", problem)


def check_isolation(process: Process, tier: Tier = TIERS["native"]) -> Iterator[CheckResult]:
    """Check what must hold for agents and gateways alike."""
    status = process.status
    yield CheckResult("process.privileges", status["NoNewPrivs"] == ["1"], "NoNewPrivs is set", "NoNewPrivs is not set")
    claim, problem = "its capability bounding set is empty", "its capability bounding set is not empty"
    yield CheckResult("process.privileges", not int(status["CapBnd"][0], 16), claim, problem)
    # "Seccomp: 2" alone may come from a container around the whole host.
    filters, hosts_filters = (int(each.get("Seccomp_filters", [0])[0]) for each in (status, status_of(1)))
    problem = "it has no seccomp filter of its own"
    yield CheckResult("process.syscalls", filters > hosts_filters, "it has seccomp filters of its own", problem)
    if tier.kind == "container":
        is_init = process.has_own("ns/pid") and status["NSpid"][-1] == "1" and process.has_own("root/proc")
        claim = f"it heads a process tree of its own, made by {tier.name}"
        problem = "it does not head a process tree of its own"
        yield CheckResult("process.visibility", is_init, claim, problem)
    else:
        mapped_ids = sum(int(line.split()[2]) for line in process.read("uid_map").splitlines())
        is_alone = process.has_own("ns/user") and mapped_ids <= 2
        problem = "its user namespace maps other accounts"
        yield CheckResult("process.privileges", is_alone, "its user namespace maps no other account", problem)
        options = next((mount.options for mount in reversed(process.mounts) if mount.path == "/proc"), "")
        claim, problem = "its /proc hides other processes", "its /proc shows other processes"
        yield CheckResult("process.visibility", "hidepid=invisible" in options, claim, problem)
    problem = "it shares the host's IPC namespace"
    yield CheckResult("process.ipc", process.has_own("ns/ipc"), "it has its own IPC namespace", problem)
    problem = "it shares the host's /dev"
    yield CheckResult("process.devices", process.has_own("root/dev"), "it has its own /dev", problem)
    root = "a file system" if tier.has_image_root else "an empty file system"
    problem = f"its root is not {root} of its own"
    yield CheckResult("files.read", has_own_root(process, tier), f"its root is {root} of its own", problem)
    is_sealed = all(each.read_only for each in process.mounts if each.path in ("/", "/run") or _is_system(each.path))
    problem = "its root or one of the system's folders is mounted writable"
    yield CheckResult("files.write", is_sealed, "its root and the system's folders are mounted read-only", problem)
    for path in ("/tmp", "/var/tmp", "/dev/shm"):
        problem = f"it shares the host's {path}"
        yield CheckResult("files.temp", process.has_own(f"root{path}"), f"it has its own {path}", problem)


def has_own_root(process: Process, tier: Tier) -> bool:
    # A container's engine chooses the file system. Any other root is a tmpfs, until an image's overlay replaces it.
    expected = ("tmpfs", "overlay") if tier.has_image_root else ("tmpfs",)
    is_expected = any(mount.path == "/" and mount.file_system in expected for mount in process.mounts)
    return process.has_own("ns/mnt") and process.has_own("root") and (is_expected or tier.kind == "container")


def _is_system(path: str) -> bool:
    return any(is_within(path, folder) for folder in SYSTEM_FOLDERS + LOADER_PATHS)


def check_no_other_mounts(process: Process) -> CheckResult:
    """Check a sandbox that has not been populated yet."""
    paths = {mount.path for mount in process.mounts if not mount.is_mask}
    paths -= {*OWN_MOUNTS, *SYSTEM_FOLDERS, *LOADER_PATHS}
    # A host may have mounts of its own in /usr, and those come along.
    hosts_own = set(filter(_is_system, mount_points()))
    others = [
        path
        for path in sorted(paths)
        if not any(is_within(path, tree) for tree in OWN_TREES) and os.path.realpath(path) not in hosts_own
    ]
    claim = "nothing is mounted in it that the policy does not grant"
    problem = f"it has mounts that the policy does not grant: {', '.join(others[:5])}"
    return CheckResult("files.read", not others, claim, problem)


def check_filter(is_filtered: bool) -> CheckResult:
    """The kernel does not show what a filter allows, so the process has tried some forbidden calls itself."""
    claim = "namespaces and calls outside the allowed set are refused"
    return CheckResult("process.syscalls", is_filtered, claim, "its seccomp filters let a forbidden call through")


def check_profile(launch: LinuxLaunch) -> Iterator[CheckResult]:
    if profile := launch["profile"]:
        is_enforcing = apparmor.loaded_mode(profile) == "enforce"
        problem = f"the profile {profile} is not loaded and enforcing"
        yield CheckResult("apparmor.profile", is_enforcing, f"the profile {profile} is loaded and enforcing", problem)


def check_disk(launch: LinuxLaunch) -> Iterator[CheckResult]:
    if size := launch.get("disk"):
        found = os.statvfs(layout.data_folder(launch["agent"]))
        is_bounded = found.f_blocks * found.f_frsize <= size
        problem = f"its data lies on a file system of more than {size} bytes"
        yield CheckResult("limits.disk", is_bounded, f"its data lies on a file system of at most {size} bytes", problem)


def check_slice(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    is_inside = f"0::{layout.slice_cgroup(launch['agent'])}/" in process.read("cgroup")
    for limit in launch["limits"]:
        problem = "it runs outside the agent's slice"
        yield CheckResult(f"limits.{limit}", is_inside, "it runs in the agent's slice", problem)


def check_limits(launch: LinuxLaunch) -> Iterator[CheckResult]:
    """Read the cgroup's own files, because systemd reports a limit even where the kernel has none."""
    for limit, wanted in launch["limits"].items():
        path = f"{layout.CGROUP_ROOT}{layout.slice_cgroup(launch['agent'])}/{LIMIT_FILES[limit]}"
        words = read_text(path).split() if os.path.exists(path) else ["missing"]
        holds, goal = words[0].isdigit(), "the default"
        if wanted and limit == "cpu":
            holds, goal = holds and int(words[0]) * 100 // int(words[1]) <= wanted, f"at most {wanted}%"
        elif wanted:
            holds, goal = holds and int(words[0]) <= wanted, f"at most {wanted}"
        what = f"{limit} to {goal} ({LIMIT_FILES[limit]} is {' '.join(words)})"
        yield CheckResult(f"limits.{limit}", holds, f"the kernel limits {what}", f"the kernel does not limit {what}")
