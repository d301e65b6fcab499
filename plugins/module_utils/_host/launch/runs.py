"""`agent-sandbox run` and `exec`: a command in the foreground, as if it ran bare."""

from __future__ import annotations

import contextlib
import os
import resource
import signal

from ..._engine.errors import SandboxError
from .. import layout
from ..manifest import Manifest
from ..secrets import private_variables
from . import guard
from .handshake import complain
from .sandbox import Sandbox, require
from .streams import Streams
from .view import View

FORWARDED_SIGNALS = (
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM,
    signal.SIGTERM, signal.SIGCONT, signal.SIGTSTP, signal.SIGURG, signal.SIGWINCH, signal.SIGPWR,
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
)  # fmt: skip
TERMINAL_VARIABLES = ("TERM", "COLORTERM")


def run_in_foreground(name: str, words: list[str], after_command: bool) -> int:
    """Returns the command's exit status, or dies of the signal that killed it."""
    _fill_closed_streams()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    plan = Manifest.of_deployed(name).proved_plan()
    launch = plan["launch"]
    if after_command and not launch["command"]:
        raise SandboxError(f"The policy of {name} has no command. Add one, or use: agent-sandbox exec {name} -- COMMAND")
    argv = [*(launch["command"] if after_command else ()), *map(os.fsencode, words)]

    with contextlib.ExitStack() as cleanup:
        try:
            require(guard.host_facts(launch))
            with View(launch["view"], launch["id"]) as view:
                sandbox = Sandbox.start(plan, "run", layout.slice_unit(name))
                cleanup.callback(sandbox.end)
                # A deploy ends the runs that it finds; this one may have started just after it looked.
                if Manifest(name).proved_plan()["generation"] != plan["generation"]:
                    raise SandboxError("its policy changed just now. Try again.")
                sandbox.require_fence(launch)
                view.attach(sandbox.pid)
            variables = {**launch["environment"], **private_variables(plan)}
        except SandboxError as error:
            raise SandboxError(f"refusing to start {name}: {error}") from None
        streams = Streams(sandbox.pid, launch["id"])
        cleanup.callback(streams.finish)
        if streams.terminal:
            inherited = {key: os.environ[key] for key in TERMINAL_VARIABLES if os.environ.get(key, "\x80").isascii()}
            variables = {**inherited, **variables}
            streams.terminal.take_keyboard()
        # Held back until they can be passed on: the command may be running before release() returns.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED_SIGNALS)
        sandbox.release(argv, variables, launch["directory"], streams.inner)
        streams.handed_over()
        _forward_signals(sandbox, streams)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        status = _wait(sandbox, streams)
    if fault := streams.lost_output():
        raise SandboxError(f"the command's output could not be written: {fault}.")
    if status is None:
        complain("the whole sandbox was killed, by an administrator or at its memory limit.")
    return _imitate(signal.SIGKILL if status is None else status)


def _fill_closed_streams() -> None:
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(fd)


def _forward_signals(sandbox: Sandbox, streams: Streams) -> None:
    def forward(number: int, _frame: object) -> None:
        if streams.terminal and number in (signal.SIGWINCH, signal.SIGCONT):
            streams.terminal.resize()
            streams.terminal.take_keyboard()
            if number == signal.SIGWINCH:
                return  # The inner terminal sends its own.
        with contextlib.suppress(OSError):
            sandbox.channel.send(bytes([number]))

    for number in FORWARDED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)


def _wait(sandbox: Sandbox, streams: Streams) -> int | None:
    """The command's wait status. The agent could forge the report, but then it chooses its status anyway."""
    while True:
        streams.pump_until_readable(sandbox.channel.fileno())
        try:
            status = int(sandbox.channel.recv(64).split()[-1]) & 0xFFFF
        except (OSError, IndexError, ValueError):
            return None
        if not os.WIFSTOPPED(status):
            return status
        streams.flush()
        if os.WSTOPSIG(status) != signal.SIGSTOP or streams.terminal:
            _suspend(whole_job=bool(streams.terminal))


def _suspend(whole_job: bool) -> None:
    """Stops as the command did, so that the caller's shell gets its prompt back."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
    # With no shell to resume it, the kernel drops that signal, and the command must go on too.
    signal.raise_signal(signal.SIGCONT)


def _imitate(status: int) -> int:
    if not os.WIFSIGNALED(status):
        return os.WEXITSTATUS(status)
    number = os.WTERMSIG(status)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    return 128 + number
