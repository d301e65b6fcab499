"""The command line with which each engine starts the stub, as the first process of a container."""

from __future__ import annotations

import os

from ....._model import layout
from . import host_python

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Root's own context could name a daemon elsewhere.
CLIENTS = {"docker": ["docker", "--host=unix:///run/docker.sock"], "podman": ["podman"]}
# On every container of ours, with its image's id.
LABEL = "aiagent.sandbox.image"


class Container:
    def __init__(self, name: str, image: str, instance: str, number: int, door: str) -> None:
        self.name, self.image, self.instance, self.number, self.door = name, image, instance, number, door


def _shown(door: str) -> dict[str, str]:
    """By place inside, what the stub needs of the host to start."""
    return {
        host_python.INSIDE: host_python.SOURCE,
        layout.INSIDE_PROGRAM: layout.PROGRAM,
        layout.INSIDE_DOOR: door,
        host_python.PRELOAD: os.devnull,
    }


def _nspawn(container: Container) -> list[str]:
    """Its --user would run the image's getent as root, so the stub changes its account itself."""
    return [
        "env", "SYSTEMD_NSPAWN_LOCK=0", "SYSTEMD_NSPAWN_USE_CGNS=0",
        "systemd-nspawn", "--quiet", "--settings=no", "--register=no", "--keep-unit", "--console=pipe",
        f"--machine=agent-{container.name.rpartition('.')[2]}", f"--hostname={os.uname().nodename}",
        f"--directory={container.image}/root", "--volatile=overlay", "--resolv-conf=off", "--timezone=off", "--link-journal=no",
        f"--network-namespace-path={layout.network_namespace(container.instance)}", "--no-new-privileges=yes",
        *(f"--bind-ro={source}:{place}:norbind" for place, source in _shown(container.door).items()),
        *(f"--setenv={variable}" for variable in host_python.VARIABLES),
        "--", *host_python.program(), "_arrive",
    ]  # fmt: skip


def run_command(engine: str, container: Container, image_id: str, command: str, *options: str) -> list[str]:
    """What Docker and Podman have in common. Each option that a host's own defaults could loosen is spelt out."""
    entry, *words = host_python.program()
    return [
        *CLIENTS[engine], "run", "--rm", "--pull=never", f"--name={container.name}", f"--label={LABEL}={image_id}",
        f"--user={container.number}:{container.number}", "--cap-drop=all", "--security-opt=no-new-privileges", "--read-only",
        "--ipc=private", "--userns=host", "--cgroupns=host", "--init=false", "--no-healthcheck", "--log-driver=none", "--workdir=/",
        # The stub takes on the agent's own profile.
        "--security-opt=apparmor=unconfined", "--security-opt=label=disable",
        # A service that its engine has ended must count as failed, and so come back.
        "--stop-signal=KILL", "--sig-proxy=false",
        *(f"--mount=type=bind,source={source},target={place},readonly" for place, source in _shown(container.door).items()),
        *options, *(f"--env={variable}" for variable in host_python.VARIABLES), f"--entrypoint={entry}", image_id, *words, command,
    ]  # fmt: skip


def _run_stub(engine: str, container: Container, *options: str) -> list[str]:
    from ....._state.image_record import details_of

    details = details_of(container.image)
    # The image's variables are for the agent. One of them could load a library into the stub.
    blanked = (f"--env={name}=" for name in details["variables"])
    return run_command(engine, container, details["id"], "_arrive", *blanked, *options)


def _docker(container: Container) -> list[str]:
    from .pause_container import anchor_for

    return _run_stub("docker", container, f"--network=container:{anchor_for(container.instance)}")


def _podman(container: Container) -> list[str]:
    return _run_stub(
        "podman", container, f"--network=ns:{layout.network_namespace(container.instance)}", f"--hostname={os.uname().nodename}",
        "--cgroups=split", "--pids-limit=0", "--pid=private", "--systemd=false", "--sdnotify=ignore",
        "--read-only-tmpfs=false", "--image-volume=ignore", "--http-proxy=false", "--no-hosts",
    )  # fmt: skip


ENGINES: dict[str, Callable[[Container], list[str]]] = {"nspawn": _nspawn, "docker": _docker, "podman": _podman}
