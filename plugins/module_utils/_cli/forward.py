"""`agent-sandbox forward`: listens as the person, and passes their connections to a relay in the agent's network."""

from __future__ import annotations

import contextlib
import os
import select
import socket

from .._gateway.relay import reset
from .._model.errors import SandboxError
from .._model.host import SYSTEM
from .._system.exits import print_error

USAGE = "usage: agent-sandbox forward NAME PORT[:HOST_PORT], with ports from 1 to 65535"
INSTEAD = {
    "Darwin": "On macOS you do not need it: open your run's port at localhost. No other user can.",
    "Windows": "On Windows only an agent's service and an administrator's runs can serve others, on the ports in "
    "network.publish. Open such a port at localhost, or start the server yourself, outside the sandbox.",
}


def parse(words: list[str]) -> tuple[str, int, int]:
    """Return the agent's name, its port and the host's port."""
    ports = words[1].split(":") if len(words) == 2 else []
    if len(ports) not in (1, 2) or not all(
        len(port) < 6 and port.isdecimal() and 0 < int(port) < 65536 for port in ports
    ):
        raise SandboxError(USAGE, "usage")
    return words[0], int(ports[0]), int(ports[-1])


def main(words: list[str]) -> int:
    if SYSTEM in INSTEAD:
        raise SandboxError(f"forward works only on Linux. {INSTEAD[SYSTEM]}", "usage")
    from .._platform.linux.network import own_port
    from .posix_client import call_helper, next_reply

    agent, port, host_port = parse(words)
    if not own_port.can_tell_owners():
        raise SandboxError("this kernel does not say who owns a connection. Have its module tcp_diag loaded.")
    with contextlib.ExitStack() as cleanup:
        channel = socket.socket(fileno=call_helper("forward", agent, [str(port)])[0].detach())
        try:
            listeners = own_port.listen(host_port, cleanup)
        except SandboxError as error:
            raise SandboxError(f"{error} Name another, as in: forward {agent} {port}:HOST_PORT", error.code) from None
        for listener in listeners:
            listener.setblocking(False)
        uid, has_warned = os.geteuid(), False
        whom = "you" if uid else "root"
        print_error(f"port {port} of {agent} is at http://localhost:{host_port}, for {whom} alone. Ctrl-C ends this.")
        while True:
            for ready in select.select([channel, *listeners], [], [])[0]:
                if ready is channel:
                    if "status" in (reply := next_reply(channel)):
                        print_error(f"the run of {agent} has ended, and so has this forward.")
                        return 0
                    if not reply:
                        raise SandboxError("the helper has ended this forward. Start it again.", "helper-unreachable")
                    continue
                # A connection may be gone already. If the relay is, the channel says why.
                with contextlib.suppress(BlockingIOError, ConnectionError), ready.accept()[0] as connection:
                    if own_port.admits(connection, uid):
                        socket.send_fds(channel, [b"\0"], [connection.fileno()])
                        continue
                    if not has_warned and (owner := own_port.owner_of_peer(connection)) is not None:
                        print_error(f"a connection from another account (uid {owner}) was refused, as more will be.")
                        has_warned = True
                    reset(connection)
