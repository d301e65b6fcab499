"""The entry point of agent-sandbox. Each command imports only what it needs, because start time counts."""

from __future__ import annotations

import os
import sys

from .._model import layout
from .._model.errors import SandboxError, code_of
from .._model.host import SYSTEM
from .._system.exits import OWN_FAILURE, print_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Client(Protocol):
        """How a person's command reaches root's helper."""

        def run_in_foreground(self, verb: str, agent: str, words: list[str]) -> int:
            """Do `run` or `exec`, and return the command's exit status."""

        def ask_helper(self, words: list[str]) -> dict[str, Any]:
            """Have root's helper answer a query for the person who calls."""


def main() -> int:
    called = os.path.basename(sys.argv[0])
    shortcut_prefix = os.path.basename(layout.shortcut(""))
    if called.startswith(shortcut_prefix):
        command, words = "run", [called.removeprefix(shortcut_prefix), *sys.argv[1:]]
    else:
        command, *words = sys.argv[1:] or ["--help"]
    try:
        return _dispatch(command, words)
    except BrokenPipeError:
        os._exit(OWN_FAILURE)
    except (SandboxError, OSError) as error:
        print_error(str(error) if code_of(error) == "failed" else f"{error} [{code_of(error)}]")
        return OWN_FAILURE if command in ("run", "exec") else 1
    except KeyboardInterrupt:
        return 130


def _dispatch(command: str, words: list[str]) -> int:
    if SYSTEM == "Linux" and not command.startswith("_") and os.path.exists(layout.INSIDE_COMMAND):
        # This is a sandbox, which has no way to the helper, and a command of its own.
        os.execv("/bin/sh", ["sh", layout.INSIDE_COMMAND, command, *words])
    if command in ("run", "exec") and words[:1] not in (["-h"], ["--help"]):
        if words and words[0].partition("=")[0] == "--checkout":
            os._exit(_run_in_checkout(command, words))
        os._exit(_client().run_in_foreground(command, *_agent_and_words(command, words)))
    if command == "forward" and not {"-h", "--help"}.intersection(words):
        from . import forward

        return forward.main(words)
    if command == "_intercept":
        from . import intercept

        return intercept.main(*words)
    if command == "_renew_keys":
        from . import key_renewal

        return key_renewal.main(words[0], _client().ask_helper)
    if (status := _run_internal_command(command, words)) is not None:
        return status
    from . import commands, platforms

    return commands.main(platforms.load_platform(), [command, *words], _client().ask_helper)


def _run_in_checkout(command: str, words: list[str]) -> int:
    if SYSTEM != "Linux":
        raise SandboxError(
            "Only Linux has --checkout. Change to the folder, and run it as the folder's owner.", "usage"
        )
    from . import given_checkout, posix_client

    folder, *rest = [words[0].partition("=")[2], *words[1:]] if "=" in words[0] else words[1:] or [""]
    if not folder:
        raise SandboxError("--checkout needs a folder, and then the agent's name.", "usage")
    agent, arguments = _agent_and_words(command, rest)
    given_checkout.enter(folder)
    return posix_client.run_in_foreground(command, agent, arguments, in_checkout=True)


def _client() -> Client:
    if SYSTEM == "Windows":
        from . import windows

        return windows
    from . import posix_client

    return posix_client


def _run_internal_command(command: str, words: list[str]) -> int | None:
    """Run one of the platform's own commands, which start with _. Return None for any other."""
    if SYSTEM == "Darwin":
        from .macos import dispatch
    elif SYSTEM == "Windows":
        from .windows import dispatch
    else:
        from .linux import dispatch
    return dispatch(command, words)


def _agent_and_words(command: str, words: list[str]) -> tuple[str, list[str]]:
    """Split the arguments without argparse, since everything after the name is the agent's."""
    rest = words[2:] if command == "exec" and words[1:2] == ["--"] else words[1:]
    if not words or (command == "exec" and not rest):
        usage = "run NAME [ARGUMENT...]" if command == "run" else "exec NAME -- COMMAND [ARGUMENT...]"
        raise SandboxError(f"usage: agent-sandbox {usage}", "usage")
    return words[0], rest
