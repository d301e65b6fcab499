"""The commands of agent-sandbox that are Linux's own. Each imports only what it needs, because start time counts."""

from __future__ import annotations

import gc
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket


def dispatch(command: str, words: list[str]) -> int | None:
    """Run one of the commands that our own units and the probe call. Return None for any other.

    _help     the root helper, which takes users' calls (it prints no help)
    _admit    the launcher of services and gateways
    _job      one job of a schedule
    _stub     the first process of a sandbox
    _acts     the probe
    _network  makes or destroys an instance's network namespace
    _etc      makes the copy of /etc that sandboxes see
    _gateway  an instance's gateway
    _publish  the relay for a published port
    _keep     a container's supervisor
    _arrive   the first process of an agent's container
    _anchor   the first process of a pause container, which holds the network namespace for Docker
    _guest    the first process of a virtual machine
    """
    if command in ("_acts", "_network"):
        # A deploy starts these several times for each agent, and they end too soon to gain by collecting garbage.
        gc.disable()
    if command == "_stub":
        from .._inside.linux import stub

        os._exit(stub.main())
    if command == "_job":
        from . import job

        return job.main(words[0])
    if command == "_keep":
        from .._platform.linux.privileged.tiers.supervisor import supervise

        return supervise(*words)
    if command in ("_arrive", "_anchor"):
        from .._inside.linux import container_init

        os._exit(container_init.main() if command == "_arrive" else container_init.pause())
    if command == "_guest":
        from .._inside.linux.vm import guest_stub
        from .._platform.linux.vm_guest import init

        return init.main(guest_stub.run)
    if command == "_acts":
        from .._inside.linux import probe_actions

        return probe_actions.main()
    if command == "_admit":
        from .._platform.linux import launcher

        launcher.serve()
        return 0
    if command == "_help":
        from functools import partial

        from .._broker import personal
        from .._platform.linux.match_watcher import MatchWatcher
        from .._platform.linux.privileged import inspector
        from .._platform.linux.privileged.forwards import attend_forward
        from .._platform.linux.privileged.gateway_calls import update_gateway
        from .._platform.linux.privileged.helper_service import serve_calls
        from .._platform.linux.privileged.tiers.hooks import hooks_for
        from .._platform.posix.checkout_worker import work
        from .._status import queries

        answer = partial(personal.answer, partial(queries.answer, inspector), update_gateway)
        forward = partial(attend_forward, _relay_forward)
        serve_calls(answer, hooks_for, partial(work, new_watcher=MatchWatcher), forward)
    if command == "_gateway":
        from .._platform.linux.network import gateway_process

        os._exit(gateway_process.serve())
    if command == "_etc":
        from .._platform.linux.etc.copy import rebuild

        rebuild()
        return 0
    if command == "_publish":
        from .._platform.linux.network.publisher import publish

        return publish()
    if command == "_network":
        from .._platform.linux.network import namespace

        {"create": namespace.create, "destroy": namespace.destroy}[words[0]](words[1])
        os._exit(0)
    return None


def _relay_forward(caller: socket.socket, port: int) -> None:
    """Load the relay only in the process that needs it, which has given up root by now."""
    from .._platform.linux.network.forward_relay import relay

    relay(caller, port)
