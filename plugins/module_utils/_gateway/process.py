"""The main loop of a gateway on Linux and macOS. It takes new configs from root, and exits when it is idle."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Callable, Mapping

from .._model.network.addresses import Address
from .._model.network.settings import GatewayStart, Settings
from .._system.posix import wire
from .._system.record_file import RecordFile
from .fake_ips import FakeIps
from .log import DecisionLog
from .loop import READ
from .recent import RecentRefusals
from .retirement import Retirement
from .server import Gateway

IDLE_SECONDS = 300


class Daemon:
    def __init__(
        self,
        config: GatewayStart,
        records: Mapping[str, int],
        fake_ips: FakeIps | None,
        is_own: Callable[[Address], bool],
        recent: RecentRefusals | None = None,
        resolver_digest: Callable[[], str] | None = None,
    ) -> None:
        """What `resolver_digest` returns follows the config's hash in each answer to root, after a space."""
        log = DecisionLog(config["agent"], _write_line)
        files = {name: RecordFile(fd) for name, fd in records.items()}
        self.gateway = Gateway(Settings(config["settings"], config["personal"]), fake_ips, log, is_own, recent, files)
        self._config_hash = config["stamp"]
        self._resolver_digest = resolver_digest
        self._callers = 0
        self._was_called = self._is_outdated = False

    def run(self, may_linger: bool = False) -> int:
        """A gateway that retires still takes new connections, since a second one could not share its records."""
        retirement = Retirement(self.gateway.loop, may_linger)
        while retirement.goes_on(self._is_in_use()) and not self._is_idle():
            self.gateway.turn()
            if self._is_outdated:
                retirement.begin()
        self.gateway.flush()
        return 0

    def _is_in_use(self) -> bool:
        return bool(self._callers or self.gateway.connections or self.gateway.logins.is_busy)

    def _is_idle(self) -> bool:
        """Return True after a long idle time, or if only a proof has used this gateway.

        Exiting is safe: a new connection waits in the listening socket, which stays open, for the next gateway.
        """
        gateway = self.gateway
        is_unused = (self._was_called and not gateway.was_used) or time.monotonic() - gateway.last_used > IDLE_SECONDS
        return is_unused and not self._is_in_use()

    def serve_calls(self, listener: socket.socket, is_outdated: Callable[[], bool] = lambda: False) -> None:
        """Accept new settings and canaries on the control socket, which only root can reach.

        `is_outdated` tells whether a deploy has replaced this process's program. The gateway then retires.
        """

        def accept(_events: int) -> None:
            self._is_outdated = is_outdated()
            self._handle_call(listener.accept()[0])

        self.gateway.loop.watch(listener, READ, accept)

    def _handle_call(self, caller: socket.socket) -> None:
        gateway, canary = self.gateway, None
        caller.setblocking(True)

        def hang_up(_events: int) -> None:
            gateway.loop.forget(caller)
            caller.close()
            self._callers -= 1
            if gateway.canary is canary:
                gateway.show_canary({})

        self._callers += 1
        self._was_called = True
        with contextlib.suppress(OSError, EOFError):
            # A caller that only wants the hash sends nothing.
            message = wire.receive(caller)[0] if caller.recv(1, socket.MSG_PEEK) else {}
            if self._is_outdated and "settings" in message:
                # This code might ignore a limit that a later release has added. Root ends it if the hashes differ.
                message = {}
            gateway.update(message.get("settings"), message.get("personal"))
            self._config_hash = message.get("stamp", self._config_hash)
            if "canary" in message:
                canary = gateway.show_canary(message["canary"])
            suffix = f" {self._resolver_digest()}" if self._resolver_digest else ""
            caller.sendall(f"{self._config_hash}{suffix}".encode())
        gateway.loop.watch(caller, READ, hang_up)


def _write_line(line: str) -> None:
    # The agent's network must keep working if the journal goes away.
    with contextlib.suppress(OSError):
        os.write(1, line.encode())
