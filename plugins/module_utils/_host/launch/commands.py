"""The commands of agent-sandbox that are Linux's own. Each imports only what it needs, because start time counts."""

from __future__ import annotations

import gc
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def dispatch(command: str, words: list[str]) -> int | None:
    """These are for our own units and the probe."""
    if command in ("_acts", "_admit", "_network"):
        # A deploy starts these several times for each agent, and they end too soon to gain by collecting garbage.
        gc.disable()
    if command == "_stub":
        from . import stub

        os._exit(stub.main())
    if command == "_keep":
        from ..tiers.keeper import keep

        return keep(*words)
    if command in ("_arrive", "_anchor"):
        from ..tiers import arrival

        os._exit(arrival.arrive() if command == "_arrive" else arrival.hold_network())
    if command == "_guest":
        from ..machine import guest

        return guest.main()
    if command == "_acts":
        from ..proof import acts

        return acts.main()
    if command == "_admit":
        from .admission import admit

        os._exit(admit())
    if command == "_help":
        from .helper_service import serve_calls

        return serve_calls()
    if command == "_gateway":
        from ..network import daemon

        os._exit(daemon.serve())
    if command == "_publish":
        from ..network.publisher import publish

        return publish()
    if command == "_network":
        from ..network import namespace

        {"create": namespace.create, "destroy": namespace.destroy}[words[0]](words[1])
        os._exit(0)
    return None


def run_in_foreground(verb: str, agent: str, words: list[str]) -> int:
    from . import client

    return client.run_in_foreground(verb, agent, words)


def ask_helper(words: list[str]) -> dict[str, Any]:
    from .client import call_helper

    return call_helper("report", "", words)[1]
