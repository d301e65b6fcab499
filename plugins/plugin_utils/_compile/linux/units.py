"""The systemd units that start and prove agents, as resources of a plan."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.layout import UNIT_FOLDER
from ....module_utils._model.linux.confinement import AGENT_CONFINEMENT, Settings, limit_settings, unit_text
from ....module_utils._model.resources import ResourceSpec

INSIDE_PROGRAM = [layout.PYTHON, "-IS", layout.INSIDE_PROGRAM]
STUB = [*INSIDE_PROGRAM, "_stub"]
HOST_PROGRAM = f"{layout.PYTHON} -IS {layout.PROGRAM}"
# These protect the host from a runaway agent whose policy sets no limit.
DEFAULT_LIMITS = {"memory": ("MemoryMax", "90%"), "tasks": ("TasksMax", "4096")}


def unit(name: str, control: str, **sections: Settings) -> ResourceSpec:
    return {"kind": "unit", "name": name, "content": unit_text(**sections), "control": control}


def at_boot(name: str, target: str, control: str) -> ResourceSpec:
    link = f"{UNIT_FOLDER}/{target}.wants/{name}"
    return {"kind": "link", "path": link, "target": f"{UNIT_FOLDER}/{name}", "control": control}


def unless_halted(agent: str) -> tuple[str, str]:
    """Have systemd skip the start of a stopped agent. It would retry a refusal by the launcher without end."""
    return "ConditionPathExists", f"!{layout.halt_file(agent)}"


def _serving(socket: str, description: str) -> Settings:
    """Such a service stops with its socket, which systemd would refuse to start again while the service runs."""
    return [("Description", description), ("Requires", socket), ("After", socket), ("StartLimitIntervalSec", "0")]


def shared_units(helper_settings: Settings) -> list[ResourceSpec]:
    return [
        # Drop-ins for every unit, in service.d, are the host's own and stay. The probe shows what they do.
        {
            "kind": "no_drop_ins",
            "patterns": ["agent-sandbox-.*", "agent-sandbox-*-.*", "agent-sandbox.*@?*.*"],
            "control": "process.launch",
        },
        unit(
            layout.LAUNCHER_UNIT,
            "process.launch",
            Unit=_serving(layout.LAUNCHER_SOCKET_UNIT, "Check the confinement of agents' services and gateways"),
            Service=[
                ("ExecStart", f"{HOST_PROGRAM} _admit"),
                ("StandardInput", "socket"),
                ("StandardOutput", "journal"),
                ("Slice", "system.slice"),
                # Each service has a process in this unit, and one with hidden paths ends when that does.
                ("OOMPolicy", "continue"),
                ("KillMode", "process"),
                ("TasksMax", "infinity"),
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
            ],
        ),
        unit(
            layout.HELPER_UNIT,
            "process.launch",
            Unit=_serving(layout.HELPER_SOCKET_UNIT, "Start agents for the people who may"),
            Service=[
                ("ExecStart", f"{HOST_PROGRAM} _help"),
                ("Environment", "LC_ALL=C.UTF-8"),
                ("Slice", "system.slice"),
                # Each run has a process in this unit, and one that is killed must not take the others along.
                ("OOMPolicy", "continue"),
                # Nor must a restart of the helper, as after a package update.
                ("KillMode", "process"),
                # A run ends if that process cannot fork. Requests are read in a scope with limits of its own.
                ("TasksMax", "infinity"),
                # A launch holds a few descriptors for each of its mounts.
                ("LimitNOFILE", "65536"),
                *helper_settings,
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
        unit(
            layout.ETC_UNIT,
            "process.launch",
            Unit=[
                ("Description", "Copy the unchanged files of /etc for agents"),
                ("StartLimitIntervalSec", "0"),
                ("CollectMode", "inactive-or-failed"),
            ],
            Service=[("Type", "oneshot"), ("ExecStart", f"{HOST_PROGRAM} _etc"), ("TimeoutStartSec", "30")],
        ),
        at_boot(layout.HELPER_SOCKET_UNIT, "sockets.target", "process.launch"),
        {"kind": "listening", "name": layout.HELPER_SOCKET_UNIT, "control": "process.launch"},
    ]


def needrestart_settings() -> ResourceSpec:
    """Have needrestart list an agent's service instead of restarting it, which would end the agent's work."""
    rule = f"$nrconf{{override_rc}}->{{qr(^{layout.UNIT_PREFIX}(?!.*\\.publish-))}} = 0;"
    content = f"# Managed by aiagent.sandbox. Edits are undone by the next run.\n{rule}\n"
    return {"kind": "guest_file", "path": "/etc/needrestart/conf.d/agent-sandbox.conf", "content": content}


def slice_unit(agent: str, limits: dict[str, int]) -> ResourceSpec:
    defaults = [setting for limit, setting in DEFAULT_LIMITS.items() if limit not in limits]
    return unit(
        layout.slice_unit(agent),
        "process.launch",
        Unit=[("Description", f"Limits of agent {agent}")],
        Slice=limit_settings(limits) + defaults,
    )


def confined_as(account: str, confinement: Settings) -> Settings:
    return [
        ("User", account),
        ("Group", account),
        *confinement,
        ("BindReadOnlyPaths", f"{layout.PROGRAM}:{layout.INSIDE_PROGRAM}"),
    ]


def sandbox_settings(agent: str, profile: str | None) -> Settings:
    """The service, every run and the probe all use these settings, so that what is proved is what runs."""
    return [
        ("Type", "exec"),
        *confined_as(layout.account_name(agent), AGENT_CONFINEMENT),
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


def proof_units(helper_settings: Settings) -> list[ResourceSpec]:
    """Return the units that prove the host again, daily and after each boot."""
    service, daily, after_boot = (f"agent-sandbox.verify{end}" for end in (".service", ".timer", "-boot.timer"))
    control = "proof.schedule"
    return [
        unit(
            service,
            control,
            Unit=[("Description", "Prove the agents' boundaries"), ("After", "multi-user.target")],
            Service=[
                ("Type", "oneshot"),
                ("ExecStart", f"{HOST_PROGRAM} verify"),
                ("TimeoutStartSec", "1h"),
                *helper_settings,
            ],
        ),
        # A calendar timer also makes up for a day that a laptop slept through.
        unit(
            daily,
            control,
            Unit=[("Description", "Prove the agents daily")],
            Timer=[("OnCalendar", "daily"), ("RandomizedDelaySec", "1h")],
        ),
        at_boot(daily, "timers.target", control),
        {"kind": "timer", "name": daily, "control": control},
        # Only a boot starts this one. Started by a deploy, it would be overdue and repeat that deploy's proof.
        unit(
            after_boot,
            control,
            Unit=[("Description", "Prove the agents after boot")],
            Timer=[("OnStartupSec", "1min"), ("AccuracySec", "1s"), ("Unit", service)],
        ),
        at_boot(after_boot, "timers.target", control),
    ]
