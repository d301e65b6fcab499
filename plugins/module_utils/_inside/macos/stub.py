"""The first process in every Seatbelt sandbox. Root sends it the command, so no secret is on a command line."""

from __future__ import annotations

import contextlib
import fcntl
import os
import resource
import select
import signal
import socket
import termios

from ..._system.exits import OWN_FAILURE
from ..._system.posix import wire
from ..posix.command import JOB_SIGNALS, execute, lead_own_job, send_signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._model.macos.stub_config import MacGatewayConfig, MacStubConfig

# launchd's own limit is 256, and macOS takes no more than this.
OPEN_FILES = 10240


def main(channel_fd: int, serve_gateway: Callable[[socket.socket, MacGatewayConfig], int]) -> int:
    channel = socket.socket(fileno=channel_fd)
    channel.set_inheritable(False)
    try:
        channel.sendall(b"ready\n")
        config = wire.receive(channel)[0]
    except (OSError, EOFError):
        return OWN_FAILURE
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(hard, OPEN_FILES), hard))
    return serve_gateway(channel, config) if "gateway" in config else _attend(channel, config)


def _start(config: MacStubConfig, terminal: int | None) -> int:
    if pid := os.fork():
        with contextlib.suppress(PermissionError, ProcessLookupError):
            os.setpgid(pid, pid)
        return pid
    try:
        if most := config["processes"]:
            most = min(most, resource.getrlimit(resource.RLIMIT_NPROC)[0] % (1 << 63))
            resource.setrlimit(resource.RLIMIT_NPROC, (most, most))
        lead_own_job(terminal)
        os._exit(execute(config))
    finally:
        os._exit(OWN_FAILURE)


def _attend(channel: socket.socket, config: MacStubConfig) -> int:
    """Pass signals in and statuses out. Without this parent, the kernel would ignore a terminal's Ctrl-Z."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda _number, _frame: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGCHLD})
    os.umask(0o022 if config["umask"] is None else config["umask"])
    terminal = next(filter(os.isatty, range(3)), None)
    if terminal is not None:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    pid = _start(config, terminal)
    # So that a reader sees the end of the output when the command closes it.
    for fd in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
    while True:
        changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
        if changed:
            channel.sendall(b"status %d\n" % status)
            if not os.WIFSTOPPED(status):
                return 0
        if woken in select.select([woken, channel.fileno()], [], [])[0]:
            os.read(woken, 4096)
        elif numbers := channel.recv(4096):
            for number in numbers:
                send_signal(pid, number, number in (*JOB_SIGNALS, *config["job_signals"]))
        else:
            # Root's end has died. The next deploy or stop finds whatever has left this job.
            send_signal(pid, signal.SIGKILL, whole_job=True)
            return OWN_FAILURE
