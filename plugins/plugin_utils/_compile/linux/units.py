"""The systemd units of the native Linux backend, as resources of a plan."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.layout import UNIT_FOLDER
from ....module_utils._model.linux.confinement import FENCE, Settings, limit_settings, unit_text
from ....module_utils._model.resources import ResourceSpec

INSIDE_PROGRAM = [layout.PYTHON, "-IS", layout.INSIDE_PROGRAM]
STUB = [*INSIDE_PROGRAM, "_stub"]
HOST_PROGRAM = f"{layout.PYTHON} -IS {layout.PROGRAM}"
# They spare the host from a runaway agent whose policy sets no limit.
DEFAULT_LIMITS = {"memory": ("MemoryMax", "90%"), "tasks": ("TasksMax", "4096")}


def unit(name: str, control: str, **sections: Settings) -> ResourceSpec:
    return {"kind": "unit", "name": name, "content": unit_text(**sections), "control": control}


def at_boot(name: str, target: str, control: str) -> ResourceSpec:
    return {
        "kind": "link",
        "path": f"{UNIT_FOLDER}/{target}.wants/{name}",
        "target": f"{UNIT_FOLDER}/{name}",
        "control": control,
    }


def unless_halted(agent: str) -> tuple[str, str]:
    """systemd then skips the start, at boot too, where a refusal by the launcher would be tried again without end."""
    return "ConditionPathExists", f"!{layout.halt_file(agent)}"


def shared_units() -> list[ResourceSpec]:
    return [
        # Those for every unit of the host, in service.d, are the host's own. The probe shows what they do.
        {
            "kind": "no_drop_ins",
            "patterns": ["agent-sandbox-.*", "agent-sandbox-*-.*", "agent-sandbox.*@?*.*"],
            "control": "process.launch",
        },
        unit(
            layout.LAUNCHER_UNIT,
            "process.launch",
            Unit=[
                ("Description", "Check the fence of an agent's service or gateway"),
                ("CollectMode", "inactive-or-failed"),
            ],
            Service=[
                ("ExecStart", f"{HOST_PROGRAM} _admit"),
                ("StandardInput", "socket"),
                ("StandardOutput", "journal"),
                ("Slice", "system.slice"),
            ],
        ),
        unit(
            layout.LAUNCHER_SOCKET_UNIT,
            "process.launch",
            Unit=[("Description", "Launcher of agents' services and gateways")],
            Socket=[
                ("ListenStream", layout.LAUNCHER_SOCKET),
                ("SocketMode", "0600"),
                ("DirectoryMode", "0700"),
                ("RemoveOnStop", "yes"),
                ("Accept", "yes"),
                # Every service connects at once at boot.
                ("MaxConnections", "4096"),
                ("TriggerLimitIntervalSec", "0"),
            ],
        ),
        unit(
            layout.HELPER_UNIT,
            "process.launch",
            Unit=[("Description", "Start agents for the people who may"), ("StartLimitIntervalSec", "0")],
            Service=[
                ("ExecStart", f"{HOST_PROGRAM} _help"),
                ("Environment", "LC_ALL=C.UTF-8"),
                ("Slice", "system.slice"),
                # Every run's attendant is in this unit, and one that is killed must not take the others along.
                ("OOMPolicy", "continue"),
                # A run ends if its attendant cannot fork. Calls are read in a scope with limits of its own.
                ("TasksMax", "infinity"),
                # A view holds a few for each of its paths.
                ("LimitNOFILE", "65536"),
            ],
        ),
        unit(
            layout.HELPER_SOCKET_UNIT,
            "process.launch",
            Unit=[("Description", "Socket of agent-sandbox run")],
            Socket=[
                ("ListenStream", layout.HELPER_SOCKET),
                ("SocketMode", "0666"),
                ("RemoveOnStop", "yes"),
                ("TriggerLimitIntervalSec", "0"),
            ],
        ),
        at_boot(layout.HELPER_SOCKET_UNIT, "sockets.target", "process.launch"),
        {"kind": "listening", "name": layout.HELPER_SOCKET_UNIT, "control": "process.launch"},
    ]


def slice_unit(agent: str, limits: dict[str, int]) -> ResourceSpec:
    defaults = [setting for limit, setting in DEFAULT_LIMITS.items() if limit not in limits]
    return unit(
        layout.slice_unit(agent),
        "process.launch",
        Unit=[("Description", f"Limits of agent {agent}")],
        Slice=limit_settings(limits) + defaults,
    )


def confined_as(account: str) -> Settings:
    return [
        ("User", account),
        ("Group", account),
        *FENCE,
        ("BindReadOnlyPaths", f"{layout.PROGRAM}:{layout.INSIDE_PROGRAM}"),
    ]


def sandbox_settings(agent: str, profile: str | None) -> Settings:
    """Shared by the service, every run and the probe, so that what is proved is what runs."""
    return [
        ("Type", "exec"),
        *confined_as(layout.account_name(agent)),
        ("PrivateNetwork", "yes"),
        ("NetworkNamespacePath", layout.network_namespace(agent)),
        *([("AppArmorProfile", profile)] if profile else []),
        ("SyslogIdentifier", agent),
        # The stub passes TERM on. When it ends, everything that is left is killed.
        ("KillMode", "mixed"),
        ("TimeoutStopSec", "10"),
        # The slice has the limits, and one process killed at them does not end the rest.
        ("TasksMax", "infinity"),
        ("OOMPolicy", "continue"),
    ]


def service_units(agent: str, command: list[str], settings: Settings) -> list[ResourceSpec]:
    name = layout.service_unit(agent)
    service = unit(
        name,
        "service.fence",
        Unit=[
            ("Description", f"Agent {agent}"),
            unless_halted(agent),
            *layout.network_needs(agent),
            ("Requires", layout.LAUNCHER_SOCKET_UNIT),
            ("After", f"{layout.LAUNCHER_SOCKET_UNIT} apparmor.service remote-fs.target"),
            ("StartLimitIntervalSec", "0"),
        ],
        Service=[
            ("ExecStart", " ".join(command)),
            *layout.channel_settings(layout.LAUNCHER_SOCKET),
            ("Slice", layout.slice_unit(agent)),
            ("Restart", "on-failure"),
            ("RestartSec", "3"),
            # Tells a command that has finished from one that was stopped, so that a deploy starts only the second.
            ("RemainAfterExit", "yes"),
            *settings,
        ],
        Install=[("WantedBy", "multi-user.target")],
    )
    return [service, at_boot(name, "multi-user.target", "service.fence")]
