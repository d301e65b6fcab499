"""Carries a caller's standard streams into a sandbox.

Pipes are handed over as they are. Anything else is relayed: the agent never holds the caller's terminal,
files or sockets, which it could reopen, or keep using later.
"""

from __future__ import annotations

import errno
import fcntl
import os
import select
import stat
import sys
import termios
import time
import tty

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHUNK = 1 << 16
HANG_UP_SECONDS = 2
OUTPUT_FLAGS = 1


class Pump:
    """Copies from one descriptor to another. Closing `own`, one of the two, passes on an EOF or a broken pipe."""

    def __init__(self, source: int, sink: int, own: int) -> None:
        self.source, self.sink, self.own = source, sink, own
        self.held = b""
        self.open = True
        self.paused = False
        self.error: str | None = None
        os.set_blocking(own, False)

    def step(self) -> bool:
        """Read or write once. Return False if that would block, or if the stream has ended."""
        try:
            if not self.held:
                self.held = os.read(self.source, CHUNK)
                if not self.held:
                    self._close()
            else:
                self.held = self.held[os.write(self.sink, self.held) :]
        except BlockingIOError:
            return False
        except OSError as error:
            # A reader that has gone, or a terminal that has closed, is not an error.
            if error.errno not in (errno.EPIPE, errno.ECONNRESET) and not os.isatty(self.own):
                self.error = error.strerror
            self._close()
        return self.open

    def _close(self) -> None:
        self.open = False
        os.close(self.own)

    def drain(self) -> None:
        """Pass on what the command left behind, which is at most what a pipe can hold."""
        for _attempt in range(1024):
            if self.open and self.held:
                select.select([], [self.sink], [])
            if not self.open or not self.step():
                return


class Terminal:
    """A pseudo-terminal of the sandbox's own, which mirrors the caller's."""

    def __init__(self, master: int) -> None:
        self.outer = next(fd for fd in (1, 2, 0) if os.isatty(fd))
        self.master = master

        # In a pipeline others write to the same screen, so it goes on translating line ends itself.
        self._owns_screen = os.isatty(0) and os.isatty(1)
        modes = termios.tcgetattr(self.outer)
        if not self._owns_screen:
            modes[OUTPUT_FLAGS] &= ~termios.OPOST
        termios.tcsetattr(self.master, termios.TCSANOW, modes)
        self._saved: list[Any] | None = None
        self.keyboard: Pump | None = None
        if os.isatty(0):
            writer = os.dup(master)
            self.keyboard = Pump(0, writer, own=writer)
        reader = os.dup(master)
        self.screen = Pump(reader, self.outer, own=reader)
        self.resize()

    def has_closed(self) -> bool:
        return not os.isatty(self.outer)

    def resize(self) -> None:
        try:
            fcntl.ioctl(self.master, termios.TIOCSWINSZ, fcntl.ioctl(self.outer, termios.TIOCGWINSZ, bytes(8)))
        except OSError:
            pass

    def take_keyboard(self) -> None:
        if not self.keyboard:
            return
        self.keyboard.paused = _in_background()
        if self.keyboard.paused or self._saved:
            return
        try:
            self._saved = saved = termios.tcgetattr(0)
            tty.setraw(0, termios.TCSANOW)
            if not self._owns_screen:
                modes = termios.tcgetattr(0)
                modes[OUTPUT_FLAGS] = saved[OUTPUT_FLAGS]
                termios.tcsetattr(0, termios.TCSANOW, modes)
        except termios.error:
            pass

    def return_keyboard(self) -> None:
        if self._saved:
            try:
                termios.tcsetattr(0, termios.TCSADRAIN, self._saved)
            except termios.error:
                pass
            self._saved = None


def _in_background() -> bool:
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:
        return False


def _open_to_agent(pipe: int, mode: int) -> bool:
    """Let the agent open the pipe as /dev/stdin or /dev/stdout. Only a process that holds it can reach it by name."""
    try:
        os.fchmod(pipe, stat.S_IMODE(os.fstat(pipe).st_mode) | mode)
    except OSError:
        return False  # Somebody else made it, as under sudo. Or this is macOS, whose pipes have no mode.
    return True


def _is_nameless_pipe(fd: int) -> bool:
    link = f"/proc/self/fd/{fd}"
    return os.path.islink(link) and os.readlink(link).startswith("pipe:")


class Streams:
    def __init__(self, master: int | None) -> None:
        self.terminal = None if master is None else Terminal(master)
        self._inputs = [self.terminal.keyboard] if self.terminal and self.terminal.keyboard else []
        self._outputs = [self.terminal.screen] if self.terminal else []
        self._unread = -1
        # The sandbox's end of each stream that is no terminal.
        self.pipes: list[int] = []
        for fd in range(3):
            if not os.isatty(fd):
                self.pipes.append(self._inner_end(fd))

    def _inner_end(self, fd: int) -> int:
        if _is_nameless_pipe(fd) and _open_to_agent(fd, stat.S_IWOTH if fd else stat.S_IROTH):
            inner = os.dup(fd)
            if fd != 2:
                os.dup2(os.open(os.devnull, os.O_RDWR), fd)
            return inner
        if fd == 2 and os.path.sameopenfile(1, 2) and self._outputs and self._outputs[-1].sink == 1:
            return os.dup(self.pipes[-1])  # One pipe keeps the two in order.
        reader, writer = os.pipe()
        _open_to_agent(reader, stat.S_IWOTH if fd else stat.S_IROTH)
        if fd:
            self._outputs.append(Pump(reader, fd, reader))
            return writer
        self._inputs.append(Pump(0, writer, writer))
        self._unread = os.dup(reader)
        return reader

    def handed_over(self) -> None:
        for fd in self.pipes:
            os.close(fd)

    def pump_until_readable(self, watched: int) -> bool:
        """Return False if the caller's terminal has closed, and the command has had a moment to end by itself."""
        closed_at = None
        while True:
            pumps = [pump for pump in self._inputs + self._outputs if pump.open and not pump.paused]
            sources = [pump.source for pump in pumps if not pump.held]
            sinks = [pump.sink for pump in pumps if pump.held]
            # With a timeout, because a signal handler may let a paused pump go on.
            readable, writable, _failed = select.select([watched, *sources], sinks, [], 0.2 if self.terminal else None)
            for pump in pumps:
                if pump.sink in writable if pump.held else pump.source in readable:
                    pump.step()
            if watched in readable:
                return True
            if self.terminal and self.terminal.has_closed():
                closed_at = closed_at or time.monotonic()
                if time.monotonic() > closed_at + HANG_UP_SECONDS:
                    return False

    def lost_output(self) -> str | None:
        return next((pump.error for pump in self._outputs if pump.error), None)

    def flush(self) -> None:
        for pump in self._outputs:
            pump.drain()
        if self.terminal:
            self.terminal.return_keyboard()

    def finish(self) -> None:
        self.flush()
        if self._unread >= 0:
            # What the command did not read of a file is left for whoever reads it next.
            waiting = int.from_bytes(fcntl.ioctl(self._unread, termios.FIONREAD, bytes(4)), sys.byteorder)
            try:
                os.lseek(0, -waiting - len(self._inputs[-1].held), os.SEEK_CUR)
            except OSError:
                pass
