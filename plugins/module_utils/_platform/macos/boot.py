"""What a Mac does once after each boot. Every launch loads its own anchor too, so none depends on this coming first."""

from __future__ import annotations

import time

from ..._model.errors import SandboxError
from ..._state.manifest import Manifest, agent_names, host_lock
from ..._system.exits import print_error
from .network import reconcile_network
from .running import end_deserted

SETTLE_SECONDS = 60


def restore_networks() -> None:
    with host_lock():
        end_deserted()
        for name in agent_names():
            try:
                reconcile_network(name, Manifest(name).current)
            except (SandboxError, OSError) as error:
                print_error(f"{name}: {error}")
    time.sleep(SETTLE_SECONDS)
