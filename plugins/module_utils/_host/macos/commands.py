"""The commands of agent-sandbox that are macOS's own. Each imports only what it needs, because start time counts."""

from __future__ import annotations

import os

from ..launch.commands import ask_helper, run_in_foreground

__all__ = ["ask_helper", "dispatch", "run_in_foreground"]


def dispatch(command: str, words: list[str]) -> int | None:
    """These are for our own jobs and the probe."""
    if command == "_stub":
        from . import stub

        os._exit(stub.main(int(words[0])))
    if command == "_acts":
        from .proof import acts

        return acts.main()
    if command == "_help":
        from ..launch import helper
        from .supervision import attend_supervised
        from .system import launchd_sockets, peer_uid

        # After an upgrade it just ends, and launchd starts the new program for the call that waits.
        helper.serve(launchd_sockets("Calls")[0], peer_uid, attend_supervised)
        return 0
    if command == "_serve":
        from . import service

        return service.serve(words[0])
    if command == "_gateway":
        from . import gateway

        return gateway.serve(words[0], int(words[1]))
    if command == "_boot":
        from . import boot

        return boot.main()
    return None
