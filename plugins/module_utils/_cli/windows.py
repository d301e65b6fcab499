"""The entry points on Windows. Each imports only what it needs, because start time counts."""

from __future__ import annotations

import os
from typing import Any


def _signed(status: int) -> int:
    """Convert an unsigned 32-bit exit status to the signed one that os._exit takes."""
    return status - (1 << 32) if status >= 1 << 31 else status


def dispatch(command: str, words: list[str]) -> int | None:
    """Run an internal command: one of the helper, its children, the scheduled tasks or the Ansible module."""
    if command in ("_stub", "_contain"):
        from .._inside.windows import stub

        os._exit(_signed(stub.contain(*words) if command == "_contain" else stub.main()))
    if command == "_acts":
        from .._inside.windows import probe_actions

        return probe_actions.main()
    if command == "_gateway":
        from .._platform.windows import gateway_process

        os._exit(gateway_process.main(words[0], int(words[1])))
    if command == "_help":
        from .._platform.windows.new_matches import Matches
        from .._platform.windows.privileged import helper

        return helper.serve(Matches)
    if command == "_service":
        from .._platform.windows import service

        return service.main(words[0])
    if command == "_module":
        from . import windows_module

        return windows_module.main()
    from .._system.windows import host

    if host.is_root():
        host.begin_privileged_work(create_state=command in ("verify", "stop", "resume"))
    return None


def run_in_foreground(verb: str, agent: str, words: list[str]) -> int:
    from . import windows_client

    return _signed(windows_client.run_in_foreground(verb, agent, words))


def ask_helper(words: list[str]) -> dict[str, Any]:
    from .._platform.windows.helper_client import query

    return query(words)
