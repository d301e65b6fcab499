"""The systemd units of the native Linux backend, as resources of a plan."""

from __future__ import annotations

from typing import Any

from ...module_utils._engine.fence import FENCE, Settings, limit_settings, unit_text
from ...module_utils._engine.systemd import UNIT_FOLDER
from ...module_utils._host import layout

Spec = dict[str, Any]

STUB = [layout.PYTHON, "-IS", layout.INSIDE_PROGRAM, "_stub"]
HOST_PROGRAM = f"{layout.PYTHON} -IS {layout.PROGRAM}"
# They spare the host from a runaway agent whose policy sets no limit.
DEFAULT_LIMITS = {"memory": ("MemoryMax", "90%"), "tasks": ("TasksMax", "4096")}


def _unit(name: str, control: str, **sections: Settings) -> Spec:
    return {"kind": "unit", "name": name, "content": unit_text(**sections), "control": control}


def shared_units() -> list[Spec]:
    return [
        _unit(
            layout.LAUNCHER_UNIT,
            "process.launch",
            Unit=[("Description", "Check the fence of an agent's service"), ("CollectMode", "inactive-or-failed")],
            Service=[("ExecStart", f"{HOST_PROGRAM} _admit"), ("StandardInput", "socket"), ("StandardOutput", "journal"), ("Slice", "system.slice")],
        ),
        _unit(
            layout.LAUNCHER_SOCKET_UNIT,
            "process.launch",
            Unit=[("Description", "Launcher of agents' services")],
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
        _unit(
            layout.NETWORK_UNIT,
            "process.launch",
            Unit=[("Description", "Network namespace of agent %i")],
            Service=[
                ("Type", "oneshot"),
                ("RemainAfterExit", "yes"),
                ("ExecStart", f"{HOST_PROGRAM} _network create %i"),
                ("ExecStop", f"{HOST_PROGRAM} _network destroy %i"),
                ("Slice", "system.slice"),
            ],
        ),
    ]


def slice_unit(agent: str, limits: dict[str, int]) -> Spec:
    defaults = [setting for limit, setting in DEFAULT_LIMITS.items() if limit not in limits]
    return _unit(
        layout.slice_unit(agent), "process.launch", Unit=[("Description", f"Limits of agent {agent}")], Slice=limit_settings(limits) + defaults
    )


def needs(agent: str) -> Settings:
    return [("Requires", layout.network_unit(agent)), ("After", layout.network_unit(agent))]


def sandbox_settings(agent: str, profile: str | None) -> Settings:
    """Shared by the service, every run and the probe, so that what is proved is what runs."""
    account = layout.account_name(agent)
    return [
        ("Type", "exec"),
        ("User", account),
        ("Group", account),
        *FENCE,
        ("BindReadOnlyPaths", f"{layout.PROGRAM}:{layout.INSIDE_PROGRAM}"),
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


def service_units(agent: str, settings: Settings) -> list[Spec]:
    name = layout.service_unit(agent)
    unit = _unit(
        name,
        "service.fence",
        Unit=[
            ("Description", f"Agent {agent}"),
            *needs(agent),
            ("Requires", layout.LAUNCHER_SOCKET_UNIT),
            ("After", f"{layout.LAUNCHER_SOCKET_UNIT} apparmor.service remote-fs.target"),
            ("StartLimitIntervalSec", "0"),
        ],
        Service=[
            ("ExecStart", " ".join(STUB)),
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
    at_boot = {"kind": "link", "path": f"{UNIT_FOLDER}/multi-user.target.wants/{name}", "target": f"{UNIT_FOLDER}/{name}", "control": "service.fence"}
    return [unit, at_boot]
