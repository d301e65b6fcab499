"""What a Mac does once after each boot. Every launch loads its own anchor too, so none depends on this coming first."""

from __future__ import annotations

import time

from ..._engine.errors import SandboxError
from .. import cli
from ..launch.wire import complain
from ..manifest import Manifest, agent_names, host_lock
from .network import bring_network_into_line
from .running import end_deserted

SETTLE_SECONDS = 60


def main() -> int:
    with host_lock():
        end_deserted()
        for name in agent_names():
            try:
                bring_network_into_line(name, Manifest(name).current)
            except (SandboxError, OSError) as error:
                complain(f"{name}: {error}")
    time.sleep(SETTLE_SECONDS)
    return cli.main(["verify"])
