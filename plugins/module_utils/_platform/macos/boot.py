"""What a Mac does once after each boot. Every launch loads its own pf anchor too, so none waits for this."""

from __future__ import annotations

import time

from ..._model.errors import SandboxError
from ..._state.manifest import Manifest, agent_names, host_lock
from ..._system.exits import print_error
from .network import reconcile_network
from .privileged.running import end_orphaned

PROOF_DELAY_SECONDS = 60


def restore_networks() -> None:
    with host_lock():
        end_orphaned()
        for name in agent_names():
            try:
                reconcile_network(name, Manifest(name).current)
            except (SandboxError, OSError) as error:
                print_error(f"{name}: {error}")
    time.sleep(PROOF_DELAY_SECONDS)
