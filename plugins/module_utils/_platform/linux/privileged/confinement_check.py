"""Reads back from the kernel whether a process is inside its fence. systemd drops some settings in silence."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ...._model import layout
from ...._model.launch import LinuxLaunch
from ...._model.layout import CGROUP_ROOT
from ...._model.linux.confinement import LOADER_PATHS, SYSTEM_FOLDERS
from ...._model.paths import is_within
from ...._model.results import CheckResult
from ...._model.tiers import tier_of
from ...._system.files import read_text
from ...._system.linux.mount_table import mount_points, mounts_of
from . import apparmor

# Besides the system's folders, all that systemd may have mounted in a fresh sandbox.
OWN_MOUNTS = ("/", "/run", "/tmp", "/var/tmp", "/run/systemd/incoming", layout.JOURNAL_SOCKETS, layout.INSIDE_PROGRAM)
OWN_TREES = ("/dev", "/proc", "/sys", "/run/host", "/run/credentials")
# Each tunnel driver that is loaded puts one of these, unconnected, in every namespace.
INERT_INTERFACES = {"lo", "erspan0", "gre0", "gretap0", "ip6_vti0", "ip6gre0", "ip6tnl0", "ip_vti0", "sit0", "tunl0"}


def instance_of(launch: LinuxLaunch) -> str:
    return str(launch.get("instance", launch["agent"]))


def _identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def status_of(pid: int | str) -> dict[str, list[str]]:
    return {
        key: value.split()
        for key, _colon, value in (line.partition(":") for line in read_text(f"/proc/{pid}/status").split("\n"))
    }


def stub_of(pid: int) -> int:
    """Return the stub of the unit whose main process is `pid`. A container's supervisor holds a pidfd of its stub."""
    try:
        held = re.search(r"^Pid:\t(\d+)$", read_text(f"/proc/{pid}/fdinfo/{layout.STUB_PIDFD}"), re.MULTILINE)
        return int(held[1]) if held and "\nUid:\t0\t" in read_text(f"/proc/{pid}/status") else pid
    except OSError:
        return pid


class Process:
    def __init__(self, pid: int) -> None:
        self.folder = f"/proc/{pid}"
        self.status, self.mounts = status_of(pid), mounts_of(pid)

    def read(self, name: str) -> str:
        with open(f"{self.folder}/{name}", "rb") as stream:
            return stream.read().decode(errors="surrogateescape")

    def ids(self) -> set[int]:
        return {int(number) for field in ("Uid", "Gid", "Groups") for number in self.status[field]}

    def has_own(self, name: str) -> bool:
        return _identity(f"{self.folder}/{name}") not in (None, _identity(f"/proc/1/{name}"))

    def has_own_root(self, launch: LinuxLaunch) -> bool:
        """An engine chooses the file system of an image. Any other root is an empty one, which an image's overlay may have replaced."""
        tier = tier_of(launch)
        kinds = ("tmpfs", "overlay") if tier.has_image_root else ("tmpfs",)
        is_made = tier.kind == "container" or any(
            mount.path == "/" and mount.file_system in kinds for mount in self.mounts
        )
        return self.has_own("ns/mnt") and self.has_own("root") and is_made

    def label(self) -> str:
        try:
            return self.read("attr/apparmor/current").strip()
        except OSError:
            return "none"


def check_profile(launch: LinuxLaunch) -> Iterator[CheckResult]:
    if profile := launch["profile"]:
        yield CheckResult(
            "apparmor.profile",
            apparmor.loaded_mode(profile) == "enforce",
            f"the profile {profile} is loaded and enforcing",
        )


def check_disk(launch: LinuxLaunch) -> Iterator[CheckResult]:
    if size := launch.get("disk"):
        found = os.statvfs(layout.data_folder(launch["agent"]))
        yield CheckResult(
            "limits.disk",
            found.f_blocks * found.f_frsize <= size,
            f"its data lies on a file system of at most {size} bytes",
        )


def check_isolation(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    """What holds for agents and gateways alike."""
    status, tier = process.status, tier_of(launch)
    yield CheckResult("process.privileges", status["NoNewPrivs"] == ["1"], "NoNewPrivs is set")
    yield CheckResult("process.privileges", not int(status["CapBnd"][0], 16), "its capability bounding set is empty")
    # "Seccomp: 2" alone may come from a container around the whole host.
    filters = int(status.get("Seccomp_filters", [0])[0]) - int(status_of(1).get("Seccomp_filters", [0])[0])
    yield CheckResult("process.syscalls", filters > 0, "it has seccomp filters of its own")
    if tier.kind == "container":
        is_first = process.has_own("ns/pid") and status["NSpid"][-1] == "1"
        yield CheckResult(
            "process.visibility",
            is_first and process.has_own("root/proc"),
            f"it heads a process tree of its own, made by {tier.name}",
        )
    else:
        mapped = sum(int(line.split()[2]) for line in process.read("uid_map").splitlines())
        yield CheckResult(
            "process.privileges", process.has_own("ns/user") and mapped <= 2, "its user namespace maps no other account"
        )
        proc_options = [mount.options for mount in process.mounts if mount.path == "/proc"][-1:]
        yield CheckResult(
            "process.visibility",
            any("hidepid=invisible" in options for options in proc_options),
            "its /proc hides other processes",
        )
    yield CheckResult("process.ipc", process.has_own("ns/ipc"), "it has its own IPC namespace")
    yield CheckResult("process.devices", process.has_own("root/dev"), "it has its own /dev")

    yield CheckResult(
        "files.read",
        process.has_own_root(launch),
        f"its root is {'a' if tier.has_image_root else 'an empty'} file system of its own",
    )
    system = [mount for mount in process.mounts if mount.path in ("/", "/run") or _is_system(mount.path)]
    yield CheckResult(
        "files.write",
        all(mount.read_only for mount in system),
        "its root and the system's folders are mounted read-only",
    )
    for path in ("/tmp", "/var/tmp", "/dev/shm"):
        yield CheckResult("files.temp", process.has_own(f"root{path}"), f"it has its own {path}")


def check_process(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    yield CheckResult(
        "account.unprivileged", process.ids() == {launch["id"]}, f"it runs as {launch['account']}, in no other group"
    )
    yield from check_isolation(process, launch)
    in_namespace = process.has_own("ns/net") and _identity(f"{process.folder}/ns/net") == _identity(
        layout.network_namespace(instance_of(launch))
    )
    yield CheckResult("network.direct", in_namespace, "it is in the agent's own network namespace")
    interfaces = {line.partition(":")[0].strip() for line in process.read("net/dev").splitlines()[2:]}
    yield CheckResult("network.direct", interfaces <= INERT_INTERFACES, "that namespace has no interface but loopback")

    if profile := launch["profile"]:
        yield CheckResult(
            "apparmor.profile", process.label() == f"{profile} (enforce)", f"it runs under {profile}, enforcing"
        )


def _is_system(path: str) -> bool:
    return any(is_within(path, folder) for folder in SYSTEM_FOLDERS + LOADER_PATHS)


def check_no_other_mounts(process: Process) -> Iterator[CheckResult]:
    """For a sandbox that is not furnished yet."""
    expected = {*OWN_MOUNTS, *SYSTEM_FOLDERS, *LOADER_PATHS}
    # A host may have mounts of its own in /usr, and those come along.
    hosts_own = set(filter(_is_system, mount_points()))
    paths = [mount.path for mount in process.mounts if not mount.is_cover and mount.path not in expected]
    paths = [path for path in paths if os.path.realpath(path) not in hosts_own]
    foreign = sorted({path for path in paths if not any(is_within(path, tree) for tree in OWN_TREES)})
    found = f" (found {', '.join(foreign[:5])})" if foreign else ""
    yield CheckResult("files.read", not foreign, f"nothing is mounted in it that the policy does not grant{found}")


def is_up_to_date(process: Process, launch: LinuxLaunch) -> bool:
    """Whether a sandbox that has been waiting still shows the host's present libraries and our present program."""
    pairs = [
        (layout.INSIDE_PROGRAM, layout.PROGRAM),
        *((path, path) for path in LOADER_PATHS if not tier_of(launch).has_image_root),
    ]
    return all(_identity(f"{process.folder}/root{inside}") == _identity(path) for inside, path in pairs)


def check_filter(is_filtered: bool) -> CheckResult:
    """The kernel does not show what a filter allows, so the process has tried that itself."""
    return CheckResult(
        "process.syscalls", is_filtered, "calls outside the allowed set, namespaces and set-uid files are refused"
    )


def check_slice(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    inside = f"0::{layout.slice_cgroup(launch['agent'])}/" in process.read("cgroup")
    for limit in launch["limits"]:
        yield CheckResult(f"limits.{limit}", inside, "it runs in the agent's slice")


def check_limits(launch: LinuxLaunch) -> Iterator[CheckResult]:
    """systemd reports a limit even where the kernel has none, so only the cgroup's own files count."""
    folder = CGROUP_ROOT + layout.slice_cgroup(launch["agent"])
    for limit, wanted in launch["limits"].items():
        name = {"memory": "memory.max", "cpu": "cpu.max", "tasks": "pids.max"}[limit]
        words = read_text(f"{folder}/{name}").split() if os.path.exists(f"{folder}/{name}") else ["missing"]
        holds = words[0].isdigit()
        if holds and wanted:
            holds = (int(words[0]) * 100 // int(words[1]) if limit == "cpu" else int(words[0])) <= wanted
        goal = f"at most {wanted}{'%' if limit == 'cpu' else ''}" if wanted else "the default"
        yield CheckResult(
            f"limits.{limit}", holds, f"the kernel limits {limit} to {goal} ({name} is {' '.join(words)})"
        )
