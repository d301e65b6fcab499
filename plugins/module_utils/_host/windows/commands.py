"""The commands of agent-sandbox that are Windows' own. Each imports only what it needs, because start time counts."""

from __future__ import annotations

import os
from typing import Any


def _signed(status: int) -> int:
    """A status has 32 bits, and os._exit takes them with a sign."""
    return status - (status >> 31 << 32)


def dispatch(command: str, words: list[str]) -> int | None:
    """These are for the helper, its children, the scheduled tasks and the module."""
    if command in ("_stub", "_contain"):
        from . import stub

        os._exit(_signed(stub.contain(*words) if command == "_contain" else stub.main()))
    if command == "_acts":
        from . import acts

        return acts.main()
    if command == "_gateway":
        from . import gateway

        os._exit(gateway.main(words[0], int(words[1])))
    if command == "_help":
        from . import helper

        return helper.serve()
    if command == "_service":
        from . import service

        return service.main(words[0])
    if command == "_module":
        from . import module

        return module.main()
    from . import host

    if host.is_root():
        host.take_charge(make=command in ("verify", "stop", "resume"))
    return None


def run_in_foreground(verb: str, agent: str, words: list[str]) -> int:
    from . import client

    return _signed(client.run_in_foreground(verb, agent, words))


def ask_helper(words: list[str]) -> dict[str, Any]:
    from .calling import ask

    return ask("report", words=words)
