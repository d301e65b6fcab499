"""Every exception that the gateway makes for the probe. Its names and port are random, and known to it alone."""

from __future__ import annotations

import socket
from collections.abc import Callable

from .._model.network.addresses import Address
from .._model.network.rules import LOCAL_NAMES, Decision
from .._model.network.settings import CanarySettings, Settings
from .log import Event
from .upstream import LOOPBACK, Dialler, connect_first


class Canary(Dialler):
    """Its settings and its way of dialling serve its made-up names, and no others."""

    def __init__(self, data: CanarySettings, is_own: Callable[[Address], bool]) -> None:
        super().__init__(is_own)
        self.settings = Settings(data)
        # They all lead to loopback. With each, whether it is excused for that.
        self.names: dict[str, bool] = data.get("canaries", {})
        self._marks = frozenset(data.get("marks", ()))

    def has_caused(self, event: Event) -> bool:
        return event.host in self._marks or (event.host in LOCAL_NAMES and event.port in self._marks)

    def dial(
        self, settings: Settings, decision: Decision, host: str, port: int
    ) -> tuple[socket.socket, Address | None]:
        if self.names[host]:
            return connect_first(self.resolve(host), port)[0], None
        return super().dial(settings, decision, host, port)

    def resolve(self, host: str) -> list[str]:
        return [LOOPBACK[0]]

    def secure(self, server: socket.socket, host: str) -> socket.socket:
        """Its site has no certificate, and its key is made up."""
        return server
