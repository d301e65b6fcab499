"""Root's calls to a gateway's control socket."""

from __future__ import annotations

import contextlib
import select
import socket
from collections.abc import Callable, Iterator, Mapping

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.stores import PersonalSettings
from ...._system.posix import wire
from . import systemd
from .inspector import gateway_is_running

ANSWER_SECONDS = 60


@contextlib.contextmanager
def calling(instance: str, message: Mapping[str, object] | None) -> Iterator[Callable[[], str]]:
    """Send the message, if any. Yield a function that waits for the answer.

    That is the hash of the config in force, a space, and the digest of the resolv.conf that the gateway reads.
    """
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(ANSWER_SECONDS)
        channel.connect(layout.gateway_socket(instance))
        wire.call_gateway(channel, message)
        yield lambda: _await_answer(channel, layout.gateway_unit(instance))


def _await_answer(channel: socket.socket, unit: str) -> str:
    restart_counts = set()
    for _second in range(ANSWER_SECONDS):
        if select.select([channel], [], [], 1)[0]:
            with contextlib.suppress(OSError):
                if config_hash := channel.recv(256):
                    return config_hash.decode(errors="replace")
            break
        # A gateway that keeps failing at its start never accepts the connection.
        restart_counts.add(systemd.show([unit], "NRestarts")[unit].get("NRestarts"))
        if len(restart_counts) > 2:
            break
    raise SandboxError(f'the gateway does not answer, and its log says "{systemd.failure_cause(unit)}"')


def update_gateway(instance: str, personal: PersonalSettings) -> None:
    if gateway_is_running(instance):
        try:
            with calling(instance, {"personal": personal}) as await_answer:
                await_answer()
        except (SandboxError, OSError):
            systemd.stop([layout.gateway_unit(instance)])
