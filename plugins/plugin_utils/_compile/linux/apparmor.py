"""The AppArmor profile that repeats an agent's file rules as a second layer."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.layout import LOADER_PATHS, SYSTEM_FOLDERS
from ....module_utils._model.linux import etc
from ....module_utils._model.linux.apparmor import OWN_LABELS, escape, profile_text, tree_rule
from ....module_utils._model.linux.confinement import ETC_PATHS
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.paths import folders_above
from ....module_utils._model.policy import FileRules
from ....module_utils._model.resources import ResourceSpec
from ..backend import short_digest

PROCESS_RULES = (
    *(f"network {family}" for family in ("unix", "inet", "inet6", "netlink")),
    "unix",
    "signal (receive)",
    *(f"signal (send) peer={label}" for label in OWN_LABELS),
    "ptrace (readby, tracedby)",
    *(f"ptrace (read, trace) peer={label}" for label in OWN_LABELS),
)
KERNEL_RULES = (
    "/{proc,sys}/{,**} r",
    "/proc/[0-9]*/{,task/[0-9]*/}{comm,oom_score_adj,coredump_filter,mem} w",
    "/dev/ r",
    "/dev/{null,zero,full,random,urandom,tty,ptmx,pts/,pts/*} rwk",
    "/dev/zero m",
)
LAUNCHER_RULES = (
    "# The launcher and the probe. The sockets are held open, and cannot be reached by name.",
    f"{layout.INSIDE_PROGRAM} r",
    f"{layout.INSIDE_CANARIES}/{{read,write}}/** rw",
    f"{layout.LAUNCHER_SOCKET} rw",
    f"{layout.RUNTIME}/waiting/* rw",
    "/run/systemd/journal/stdout rw",
)
OWN_FOLDERS = (layout.INSIDE_HOME, layout.INSIDE_DATA, "/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue")


def rules(files: FileRules, generated: list[str], texts: list[str], devices: list[str]) -> list[str]:
    shown = [*files["read"], *files["write"], *generated, *texts, *devices, layout.INSIDE_HOME, "/var/tmp"]
    return [
        *PROCESS_RULES,
        "",
        "/ r",
        *(f'"{escape(folder)}/" r' for folder in folders_above(shown)),
        *(f"{folder}/{{,**}} rkmix" for folder in SYSTEM_FOLDERS),
        *(f"{pattern}{{,/,/**}} r" for pattern in (*LOADER_PATHS, *ETC_PATHS, *generated)),
        *(f'"{escape(path)}" r' for path in texts),
        *KERNEL_RULES,
        *(f'"{escape(path)}" rwm' for path in devices),
        "",
        *LAUNCHER_RULES,
        "",
        f"{layout.INSIDE_CODE}/{{,**}} rkmix",
        *(f"{folder}/{{,**}} rwlkmix" for folder in OWN_FOLDERS),
        *(tree_rule(path, write=False) for path in files["read"]),
        *(tree_rule(path, write=True) for path in files["write"]),
    ]


def packaged_etc_rules(mounts: list[MountSpec]) -> list[str]:
    """Packages come and go without a deploy, so the profile can name only what the copy of /etc never holds."""
    shown = [entry["path"] for entry in mounts if entry["kind"] in ("grant", "link", "text", "hide")]
    denied = [pattern for pattern in etc.PRIVATE if not any(etc.is_nested(path, pattern) for path in shown)]
    return ["/etc/{,**} rkmix", *(f"audit deny {pattern}{{,/,/**}} rkmx" for pattern in denied)]


def resource(agent: str, profile_rules: list[str]) -> ResourceSpec:
    # Named by its content, so that a new one can be proved beside the one in force.
    name = f"agent-sandbox.{agent}.{short_digest(profile_text('', profile_rules))}"
    content = profile_text(name, profile_rules)
    return {"kind": "apparmor_profile", "name": name, "content": content, "control": "apparmor.profile"}
