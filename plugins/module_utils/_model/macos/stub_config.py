"""What root sends the stub of a Seatbelt sandbox, once it has checked the confinement."""

from __future__ import annotations

from typing import TypedDict

from ..network.settings import GatewayStart
from ..stub_messages import Command


class MacStubConfig(Command):
    processes: int | None  # The limit for the whole account.
    job_signals: list[int]  # More signals that go to the command's whole process group.


class MacGatewayConfig(TypedDict):
    gateway: GatewayStart
    sockets: list[int]  # Inherited descriptors: the control socket, and then the ports.
    records: dict[str, int]  # Those of its GATEWAY_RECORDS.
    refusals: int  # That of its file of recent refusals.
    number: int  # The id of the instance's account, which chooses its ports.
