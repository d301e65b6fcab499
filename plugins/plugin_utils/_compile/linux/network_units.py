"""The systemd units behind an agent's network: its namespace, its gateway and its published ports."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.linux.confinement import CONFINEMENT, Settings
from ....module_utils._model.network.settings import PROXY_PORT
from ....module_utils._model.resources import ResourceSpec
from ..network import DNS_PORT
from .units import HOST_PROGRAM, INSIDE_PROGRAM, at_boot, confined_as, unit, unless_halted


def _relay_settings(command: str) -> Settings:
    """A relay runs outside the agent's slice, so that an agent at its limits keeps its network."""
    return [
        ("ExecStart", " ".join((*INSIDE_PROGRAM, command))),
        ("Restart", "on-failure"),
        ("RestartSec", "300ms"),
        ("TimeoutStopSec", "5"),
        # So that open connections can outlast a restart. See _gateway/retirement.py.
        ("KillMode", "process"),
        # Or starting the next process would make the sockets blocking, also for the one that still serves them.
        ("NonBlocking", "yes"),
        ("Slice", "system.slice"),
        ("MemoryMax", "512M"),
        ("TasksMax", "128"),
        ("LimitNOFILE", "16384"),
        ("LimitCORE", "0"),
        # Each thread that resolves a name would otherwise keep an arena of its own.
        ("Environment", "MALLOC_ARENA_MAX=1"),
        *confined_as(layout.GATEWAY_ACCOUNT, CONFINEMENT),
    ]


def shared_units(has_apparmor: bool, resolver_paths: str) -> list[ResourceSpec]:
    namespace, sockets = layout.network_unit("%i"), layout.gateway_unit("%i", "socket")
    return [
        unit(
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
        unit(
            layout.gateway_unit("", "socket"),
            "network.gateway",
            Unit=[
                ("Description", "Gateway sockets of agent %i"),
                ("Requires", namespace),
                ("After", namespace),
                # Sockets come before all services by default, and this one needs a service.
                ("DefaultDependencies", "no"),
                ("Conflicts", "shutdown.target"),
                ("Before", "shutdown.target"),
            ],
            Socket=[
                # The two ports lie inside the sandbox's network, though the gateway runs outside it.
                ("NetworkNamespacePath", layout.network_namespace("%i")),
                ("ListenDatagram", f"127.0.0.1:{DNS_PORT}"),
                ("ListenStream", str(PROXY_PORT)),
                ("BindIPv6Only", "both"),
                ("Backlog", "4096"),
                ("ListenStream", layout.gateway_socket("%i")),
                ("SocketMode", "0600"),
                ("RemoveOnStop", "yes"),
                ("TriggerLimitIntervalSec", "0"),
            ],
        ),
        unit(
            layout.gateway_unit(""),
            "network.gateway",
            Unit=[
                ("Description", "Gateway of agent %i"),
                *((relation, f"{sockets} {layout.LAUNCHER_SOCKET_UNIT}") for relation in ("Requires", "After")),
                *([("After", "apparmor.service")] if has_apparmor else []),
                ("StartLimitIntervalSec", "0"),
            ],
            Service=[
                *_relay_settings("_gateway"),
                *layout.channel_settings(layout.LAUNCHER_SOCKET),
                ("SyslogIdentifier", "agent-gateway"),
                ("BindReadOnlyPaths", resolver_paths),
                *([("AppArmorProfile", layout.GATEWAY_PROFILE)] if has_apparmor else []),
            ],
        ),
    ]


def publisher_units(agent: str, port: int) -> list[ResourceSpec]:
    socket, service = (layout.publisher_unit(agent, port, kind) for kind in ("socket", "service"))
    description, namespace = ("Description", f"Port {port} of agent {agent}"), layout.network_unit(agent)
    needed = f"{socket} {namespace}"
    return [
        unit(
            service,
            "network.publish",
            Unit=[description, ("Requires", needed), ("After", needed), ("StartLimitIntervalSec", "0")],
            Service=[*_relay_settings("_publish"), ("NetworkNamespacePath", layout.network_namespace(agent))],
        ),
        unit(
            socket,
            "network.publish",
            Unit=[description, unless_halted(agent)],
            Socket=[("ListenStream", f"127.0.0.1:{port}"), ("TriggerLimitIntervalSec", "0")],
        ),
        at_boot(socket, "sockets.target", "network.publish"),
        {"kind": "listening", "name": socket, "unless": layout.halt_file(agent), "control": "network.publish"},
    ]
