"""A gateway's process on any platform: it takes root's orders, and ends when it is not needed."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable

from .._model.network.addresses import Address
from .._model.network.settings import GatewayConfig, Settings
from .._system.posix import wire
from .fake_ips import FakeIps
from .log import DecisionLog
from .loop import READ
from .server import Gateway

IDLE_SECONDS = 300


class Daemon:
    def __init__(self, config: GatewayConfig, stand_ins: FakeIps | None, is_own: Callable[[Address], bool]) -> None:
        self.gateway = Gateway(
            Settings(config["settings"]), stand_ins, DecisionLog(config["agent"], _write_line), is_own
        )
        self._stamp: str = config["stamp"]
        self._callers = 0
        self._was_called = self._told_to_stop = False

    def run(self) -> int:
        signal.set_wakeup_fd(self.gateway.loop.wake_fd, warn_on_full_buffer=False)
        signal.signal(signal.SIGTERM, self._stop)
        while not self._told_to_stop and not self._is_needless():
            self.gateway.turn()
        self.gateway.log.flush()
        return 0

    def _stop(self, _number: int, _frame: object) -> None:
        self._told_to_stop = True

    def _is_needless(self) -> bool:
        """After a long quiet, or if only a proof has used it. What connects meanwhile waits in the host's socket for the next gateway."""
        gateway = self.gateway
        is_unused = (self._was_called and not gateway.was_used) or time.monotonic() - gateway.last_used > IDLE_SECONDS
        return is_unused and not self._callers and not gateway.connections

    def serve_calls(self, listener: socket.socket) -> None:
        """Only root can reach this socket."""
        self.gateway.loop.watch(listener, READ, lambda _events: self._take_call(listener.accept()[0]))

    def _take_call(self, caller: socket.socket) -> None:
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
            message = wire.receive(caller)[0]
            if "settings" in message:
                gateway.apply(Settings(message["settings"]))
                self._stamp = message["stamp"]
            if "canary" in message:
                canary = gateway.show_canary(message["canary"])
            caller.sendall(self._stamp.encode())
        gateway.loop.watch(caller, READ, hang_up)


def _write_line(line: str) -> None:
    # A journal that has gone must not take the network with it.
    with contextlib.suppress(OSError):
        os.write(1, line.encode())
