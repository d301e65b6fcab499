"""The entry point of agent-sandbox. Each command imports only what it needs, because start time counts."""

from __future__ import annotations

import os
import sys

from .._engine.errors import SandboxError
from . import layout
from .launch.wire import OWN_FAILURE, complain


def main() -> int:
    called = os.path.basename(sys.argv[0])
    agent = called.removeprefix(os.path.basename(layout.shortcut("")))
    command, *words = ["run", agent, *sys.argv[1:]] if agent != called else sys.argv[1:] or ["--help"]
    try:
        return _dispatch(command, words)
    except BrokenPipeError:
        os._exit(OWN_FAILURE)
    except (SandboxError, OSError) as error:
        complain(str(error))
        return OWN_FAILURE if command in ("run", "exec") else 1
    except KeyboardInterrupt:
        return 130


def _dispatch(command: str, words: list[str]) -> int:
    # Commands that start with _ are for our own units and the probe.
    if command == "_stub":
        from .launch import stub

        os._exit(stub.main())
    if command == "_guest":
        from .machine import guest

        return guest.main()
    if command == "_acts":
        from .proof import acts

        return acts.main()
    if command in ("run", "exec") and words[:1] not in (["-h"], ["--help"]):
        return _run(command, words)
    if command == "_admit":
        from .launch.admission import admit

        return admit()
    if command == "_help":
        from .launch import helper

        return helper.serve()
    if command == "_gateway":
        from .network.daemon import Daemon

        os._exit(Daemon().run())
    if command == "_publish":
        from .network.publisher import publish

        return publish()
    if command == "_network":
        from .network import namespace

        {"create": namespace.create, "destroy": namespace.destroy}[words[0]](words[1])
        return 0
    from . import cli

    return cli.main([command, *words])


def _run(command: str, words: list[str]) -> int:
    """Parsed by hand: everything after the name is the agent's."""
    from .launch.client import run_in_foreground

    rest = words[2:] if command == "exec" and words[1:2] == ["--"] else words[1:]
    if not words or (command == "exec" and not rest):
        raise SandboxError(f"usage: agent-sandbox {'run NAME [ARGUMENT...]' if command == 'run' else 'exec NAME -- COMMAND [ARGUMENT...]'}")
    os._exit(run_in_foreground(command, words[0], rest))
