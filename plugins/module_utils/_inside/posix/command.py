"""How a stub's child becomes the agent's command, and how the stub signals it. It imports little, to start quickly."""

from __future__ import annotations

import os

from ..._system.exits import NOT_EXECUTABLE, NOT_FOUND, OWN_FAILURE, print_error
from ..._system.posix.raw_modules import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..._model.stub_messages import Command

# A terminal sends these to a whole job; others are meant for one process.
JOB_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP, signal.SIGCONT, signal.SIGWINCH)


def lead_own_job(terminal: int | None) -> None:
    """Start a process group in the terminal's foreground, and unblock and reset signals as a shell would."""
    os.setpgid(0, 0)
    if terminal is not None:
        os.tcsetpgrp(terminal, os.getpid())
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def as_bytes(text: str) -> bytes:
    """Encode as UTF-8 whatever the locale is. Lone surrogates stand for bytes that are not UTF-8."""
    return text.encode(errors="surrogateescape")


def execute(request: Command) -> int:
    """Replace this process with the command. Return an exit status only if that fails."""
    argv, environment, directory = request["argv"], request["environment"], request["directory"]
    try:
        os.chdir(as_bytes(directory))
    except OSError as error:
        print_error(f"cannot enter {directory}: {error.strerror}.")
        return OWN_FAILURE
    try:
        variables = {as_bytes(name): as_bytes(value) for name, value in environment.items()}
        os.execvpe(as_bytes(argv[0]), [as_bytes(word) for word in argv], variables)
    except FileNotFoundError:
        print_error(
            f"{argv[0]}: not found in the sandbox. If the host has it, add its folder to files.read or files.personal, "
            "and to path. If the agent has an image, put it in that."
        )
        return NOT_FOUND
    except (OSError, ValueError) as error:
        print_error(f"{argv[0]}: {getattr(error, 'strerror', error)}.")
        return NOT_EXECUTABLE


def send_signal(pid: int, number: int, whole_job: bool) -> None:
    try:
        os.kill(-pid if whole_job else pid, number)
    except ProcessLookupError:
        os.kill(pid, number)  # It has left its group.
