"""The first process in every sandbox. It waits to be admitted, starts the command and reports how it ended.

It gets the command through a socket from root's launcher, so no argument or secret is ever in a unit.
It starts with every run, so it imports little.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import termios

from ..._system.exits import OWN_FAILURE
from ..._system.linux.handshake import PROCESS_NAME, await_admission
from ..._system.posix.raw_modules import signal, socket
from ..posix.command import JOB_SIGNALS, execute, lead_own_job, send_signal
from . import tool_settings
from .set_id_guard import SetIdGuard
from .setting import variables_for
from .streams import ServiceLog, make_standard, with_own_null

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from ..._model.stub_messages import GuardedCommand, LinuxCommand

    AnyCommand = TypeVar("AnyCommand", bound=GuardedCommand)

# Python would load it at its first use, when an image may have taken the place of the host's /usr.
__import__("warnings")

_prctl = ctypes.CDLL(None).prctl
SET_DUMPABLE, SET_NAME, SET_CHILD_SUBREAPER = 4, 15, 36


def forbid_tracing() -> None:
    """The agent has the same uid, and must not trace this process or reach into it through /proc."""
    _prctl(SET_DUMPABLE, 0, 0, 0, 0)


def main() -> int:
    forbid_tracing()
    request: LinuxCommand
    channel, request, descriptors = await_admission()
    if machine := request.get("machine"):
        from .vm.monitor import run_in_vm

        is_service = not _streams_among(descriptors)
        return attend(channel, request, descriptors, lambda request: run_in_vm(machine, request, is_service))
    return attend(channel, request, descriptors, _start)


def _start(request: LinuxCommand) -> int:
    tool_settings.add_missing(request["environment"])
    return execute(request)


def _streams_among(descriptors: list[int]) -> list[int]:
    """A run gets three streams and a socket that kills it when root's end closes. A service gets at most the socket."""
    return descriptors[:3] if len(descriptors) >= 3 else []


def attend(
    channel: socket.socket, request: AnyCommand, descriptors: list[int], start: Callable[[AnyCommand], int]
) -> int:
    """Call `start` in a child, which thereby becomes the command, and stay as its parent until it has ended."""
    # Blocked signals are read with their sender, and none can end this process ahead of its command.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    _prctl(SET_NAME, PROCESS_NAME.encode(), 0, 0, 0)
    streams = with_own_null(_streams_among(descriptors))
    for fd in descriptors[len(streams) :]:
        os.set_inheritable(fd, False)
    log = None if streams else ServiceLog()
    streams = log.streams if log else streams
    if (umask := request["umask"]) is not None:
        os.umask(umask)

    terminal = next((fd for fd in streams if os.isatty(fd)), None)
    if terminal is not None:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    # Yama lets the guard read only its descendants' arguments, so daemons must stay among them.
    _prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    guard = SetIdGuard(request["set_id"])
    pid = os.fork()
    if pid == 0:
        try:
            guard.confine()
            lead_own_job(terminal)
            make_standard(streams)
            # A virtual machine's own stub does this, with what its disk has.
            if not request.get("machine"):
                request["environment"].update(variables_for(request["setting"]))
            os._exit(start(request))
        finally:
            os._exit(OWN_FAILURE)
    guard.serve()
    try:
        os.setpgid(pid, pid)
    except PermissionError:
        pass  # The child was quicker, and has set its group itself.
    for fd in streams:
        os.close(fd)
    if not log:
        return _attend_run(pid, channel)
    code = _attend_service(pid, log)
    try:
        channel.sendall(b"status %d\n" % (code << 8))
    except OSError:
        pass  # The launcher wants it only for the audit trail, and may have been killed.
    return code


def _wait_for_signal(pid: int) -> bool:
    """Wait for a signal, and pass it on if root sent it. Return True if it was a request to stop."""
    info = signal.sigwaitinfo(signal.valid_signals())
    if info.si_signo in (signal.SIGCHLD, signal.SIGIO) or info.si_code > 0 or info.si_uid != 0:
        return False
    send_signal(pid, info.si_signo, whole_job=info.si_signo == signal.SIGTERM)
    return info.si_signo == signal.SIGTERM


def _reap(pid: int, options: int) -> tuple[int, int]:
    """Return waitpid()'s result for the command. Reap other children too, since this process inherits orphans."""
    while True:
        changed, status = os.waitpid(-1, os.WNOHANG | options)
        if changed in (0, pid):
            return changed, status


def _attend_service(pid: int, log: ServiceLog) -> int:
    """Turn death by a signal into an exit status, since systemd counts TERM, INT, HUP and PIPE as success."""
    told_to_stop = False
    while True:
        ended, status = _reap(pid, 0)
        if ended:
            log.copy_rest()
            if told_to_stop:
                return 0
            return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        if not log.copy_some() or signal.sigpending():
            told_to_stop |= _wait_for_signal(pid)


def _attend_run(pid: int, channel: socket.socket) -> int:
    """Pass signals in and statuses out. When this returns, systemd kills whatever is left in the sandbox."""
    fcntl.fcntl(channel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(channel, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    while True:
        try:
            numbers = channel.recv(4096)
            if not numbers:
                return 0
            for number in numbers:
                send_signal(pid, number, number in JOB_SIGNALS)
        except BlockingIOError:
            changed, status = _reap(pid, os.WUNTRACED)
            if not changed:
                _wait_for_signal(pid)
                continue
            channel.sendall(b"status %d\n" % status)
            if not os.WIFSTOPPED(status):
                return 0
