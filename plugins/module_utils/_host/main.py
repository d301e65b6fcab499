"""The entry point of agent-sandbox. Each command imports only what it needs, because start time counts."""

from __future__ import annotations

import os
import sys

from .._engine.errors import SandboxError
from . import layout
from .launch.wire import OWN_FAILURE, complain
from .platforms import HOST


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
    commands = HOST.commands()
    if command in ("run", "exec") and words[:1] not in (["-h"], ["--help"]):
        os._exit(commands.run_in_foreground(command, *_agent_and_words(command, words)))
    if (status := commands.dispatch(command, words)) is not None:
        return status
    from . import cli

    return cli.main([command, *words])


def _agent_and_words(command: str, words: list[str]) -> tuple[str, list[str]]:
    """Parsed by hand: everything after the name is the agent's."""
    rest = words[2:] if command == "exec" and words[1:2] == ["--"] else words[1:]
    if not words or (command == "exec" and not rest):
        raise SandboxError(f"usage: agent-sandbox {'run NAME [ARGUMENT...]' if command == 'run' else 'exec NAME -- COMMAND [ARGUMENT...]'}")
    return words[0], rest
