"""Stands in for a command that runs in a virtual machine.

The stub starts this in the command's place. It has the command's streams, passes its signals on, and stops and ends as the command does.
"""

from __future__ import annotations

import collections
import contextlib
import fcntl
import os
import select
import signal
import socket
import subprocess
import termios
import threading
import time
import tty
from typing import Any

from ...._model.errors import SandboxError
from ...._model.linux import qemu, vm_layout
from ...._system.commands import ENVIRONMENT
from ...._system.exits import OWN_FAILURE, print_error
from ...._system.linux.vm_link import Link, Note, in_thread
from ...._system.posix.signals import FORWARDED_SIGNALS, imitate

BOOT_SECONDS = 100
CONSOLE_LINES = 12
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


def stand_in(request: dict[str, Any], is_service: bool) -> int:
    try:
        return _Monitor(request, is_service).run()
    except (SandboxError, OSError) as error:
        print_error(str(error))
        return OWN_FAILURE


class _Monitor:
    def __init__(self, request: dict[str, Any], is_service: bool) -> None:
        self._request, self._machine, self._is_service = request, request["machine"], is_service
        self._streams = [_stream_of(fd) for fd in range(3)]
        self._terminal = next((os.dup(fd) for fd in range(3) if os.isatty(fd)), -1)
        self._console: collections.deque[bytes] = collections.deque(maxlen=CONSOLE_LINES)
        self._writers: list[threading.Thread] = []

    def run(self) -> int:
        ours, theirs = socket.socketpair()
        self._link = Link(ours.fileno())
        sources = (entry["source"] for entry in self._machine["view"] if entry["kind"] == "own")
        shares = list(dict.fromkeys([*vm_layout.FIRST_SHARES, *map(vm_layout.share_of, sources)]))
        published = self._machine["published"] if self._is_service else []
        with theirs:
            # In a session of its own, so that the terminal's signals pass it by.
            self._qemu = subprocess.Popen(
                qemu.command(self._machine, shares, published, theirs.fileno()), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT, pass_fds=[theirs.fileno()], env=ENVIRONMENT, cwd="/", start_new_session=True,
            )  # fmt: skip
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        # Until the machine is up, these end this process, and with it the whole sandbox.
        signal.pthread_sigmask(signal.SIG_BLOCK, set(FORWARDED_SIGNALS) - set(ENDING_SIGNALS))
        self._console_reader = in_thread(self._keep_console)
        try:
            notes = self._link.notes()
            if not select.select([ours], [], [], BOOT_SECONDS)[0] or next(notes, None) is None:
                raise self._fault("did not start")
            self._start_command(shares)
            for note in notes:
                if (status := self._heed(note)) is not None:
                    return self._end_as(status)
        except (ValueError, TypeError, KeyError) as error:
            raise self._fault(f"broke the rules of its link ({error})") from None
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self._qemu.wait(1) == -signal.SIGKILL:
                return imitate(signal.SIGKILL)
        raise self._fault("ended before its command did")

    def _keep_console(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED_SIGNALS)
        has_panicked = False
        while self._qemu.stdout and (line := self._qemu.stdout.readline(300)):
            # The dump of registers after a panic would push out its cause.
            if not has_panicked:
                self._console.append(line.strip())
            has_panicked |= b"Kernel panic" in line

    def _fault(self, what: str) -> SandboxError:
        self._qemu.kill()
        self._console_reader.join(5)
        said = b"\n  ".join(filter(None, self._console)).decode(errors="replace")
        return SandboxError(f"the virtual machine {what}." + (f" Its last words:\n  {said}" if said else ""))

    def _start_command(self, shares: list[str]) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED_SIGNALS)
        request, terminal = self._request, None
        if self._terminal >= 0:
            *modes, keys = termios.tcgetattr(self._terminal)
            terminal = {
                "modes": [*modes, [key if isinstance(key, int) else ord(key) for key in keys]],
                "size": self._size(),
            }
            tty.setraw(self._terminal, termios.TCSANOW)
        os.umask(umask := os.umask(0o077))
        command = {
            "argv": request["argv"],
            "environment": request["environment"],
            "directory": request["directory"],
            "umask": umask,
        }
        self._link.tell(
            **self._machine, shares=shares, command=command, streams=self._streams, terminal=terminal,
            is_service=self._is_service, hostname=socket.gethostname(), time=time.time(), seed=os.urandom(64).hex(),
        )  # fmt: skip
        self._link.send_stream(self._streams[0], os.dup(0))
        self._writers = [
            self._link.receive_stream(number, os.dup(self._streams.index(number, 1)))
            for number in set(self._streams[1:])
        ]
        # So that a pipe ends when the command closes it. Errors stay open, for our own last words.
        for fd in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), fd)
        in_thread(self._forward_signals)

    def _size(self) -> str:
        return fcntl.ioctl(self._terminal, termios.TIOCGWINSZ, bytes(8)).hex()

    def _forward_signals(self) -> None:
        while True:
            info = signal.sigwaitinfo(FORWARDED_SIGNALS)
            if info.si_signo == signal.SIGWINCH and info.si_code > 0:
                with contextlib.suppress(OSError):
                    self._link.tell(size=self._size())
            else:
                self._link.tell(signal=info.si_signo)

    def _heed(self, note: Note) -> int | None:
        """The command's wait status, once it has ended."""
        if "refused" in note:
            raise SandboxError(f"in the virtual machine, {note['refused']}")
        status = int(note["status"]) & 0xFFFF
        if not os.WIFSTOPPED(status):
            return status
        if not self._is_service:
            _stop_self(os.WSTOPSIG(status))
        return None

    def _end_as(self, status: int) -> int:
        self._qemu.kill()
        self._link.end_streams()
        for writer in self._writers:
            writer.join()
        # A guest could name a signal that stops a process, or one that does not exist.
        is_plain = not os.WIFSIGNALED(status) or os.WTERMSIG(status) in signal.valid_signals() - {signal.SIGSTOP}
        return imitate(status) if is_plain else OWN_FAILURE


def _stop_self(number: int) -> None:
    if number == signal.SIGSTOP:
        signal.raise_signal(signal.SIGSTOP)
        return
    signal.raise_signal(signal.SIGTSTP)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])


def _stream_of(fd: int) -> int:
    """Output and errors that share a pipe share a stream, which keeps them in order."""
    if os.isatty(fd):
        return vm_layout.TERMINAL
    return 1 if fd == 2 and os.path.sameopenfile(1, 2) else fd
