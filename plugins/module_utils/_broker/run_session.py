"""The helper's conversation with the caller of one run, whatever kind of sandbox that has."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
from collections.abc import Callable, Sequence
from typing import Protocol

from .._model.errors import SandboxError
from .._platform.posix.checkout_worker import CheckoutWorker
from .._platform.posix.privileged.person import Person
from .._state.instances import Instance
from .._system.posix import wire
from .._system.posix.wire import Call


class Attended(Protocol):
    """Root's end of a platform's sandbox."""

    channel: socket.socket

    def pass_on(self, signals: bytes) -> None: ...

    def kill(self) -> object: ...


class Masks(Protocol):
    """What keeps paths hidden in a running sandbox, on a platform that can. See CoverKeeper."""

    @property
    def timeout(self) -> float | None: ...

    def fileno(self) -> int: ...

    def check(self, mounts_changed: bool) -> None: ...

    def add_matches(self, paths: list[str]) -> None: ...


class RunSession:
    def __init__(self, caller: socket.socket, call: Call, person: Person | None) -> None:
        self.caller, self.call, self.person = caller, call, person
        self.notes: list[str] = []
        self.directory = call.directory
        self.steward: CheckoutWorker | None = None
        self.was_killed = False

    def carry_out(self, cleanup: contextlib.ExitStack) -> None:
        """Builds the sandbox, starts the command, and returns when that or the caller has gone."""
        raise NotImplementedError

    def run_to_end(self) -> None:
        last_words: dict[str, object] = {"notes": self.notes}
        try:
            with contextlib.ExitStack() as cleanup:
                self.carry_out(cleanup)
        except (SandboxError, OSError) as error:
            last_words["refused"] = f"refusing to start {self.call.agent}: {error}"
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            wire.send(self.caller, last_words)
        except OSError:
            if self.person and self.notes:
                instance = Instance.of(self.call.agent, self.person.name, self.person.uid)
                instance.keep_untold([f"from an earlier run in {self.directory}:", *self.notes])

    def finish(self, steward: CheckoutWorker) -> None:
        self.notes.extend(steward.finish(self.was_killed))

    def terminal_variables(self) -> dict[str, str]:
        return {
            name: value
            for name, value in self.call.variables.items()
            if name in wire.TERMINAL_VARIABLES and value.isascii()
        }

    def take_streams(
        self,
        program: str,
        visible: list[str],
        search_path: str,
        terminal: Sequence[int],
        is_pipe: Callable[[int], bool],
    ) -> list[int]:
        """Gives the caller one end of `terminal`, if there is one, and returns the command's three streams."""
        welcome: dict[str, object] = {}
        if self.person:
            instance = Instance.of(self.call.agent, self.person.name, self.person.uid)
            sight = {
                "program": program,
                "visible": visible,
                "search_path": search_path.split(":"),
                "home": self.person.home,
            }
            self.notes[:0] = instance.take_untold()
            welcome = {"notes": self.notes, "sight": sight}
        wire.send(self.caller, welcome, terminal[:1])
        self.notes.clear()
        word, pipes, _flags, _address = socket.recv_fds(self.caller, 1, 3)
        # The agent must never hold the caller's own terminal, files or sockets.
        if not word or len(pipes) != self.call.terminals.count(False) or not all(map(is_pipe, pipes)):
            raise ConnectionAbortedError
        return [terminal[1] if is_terminal else pipes.pop(0) for is_terminal in self.call.terminals]

    def relay(self, sandbox: Attended, covers: Masks | None = None) -> None:
        """Pass signals in and statuses out, and keep hidden paths covered, until the command or the caller has gone."""
        steward = self.steward
        while True:
            channels = [self.caller, sandbox.channel, *([steward.channel] if steward else [])]
            readable, _writable, changed = select.select(
                channels, [], [covers] if covers else [], covers.timeout if covers else None
            )
            if sandbox.channel in readable:
                if self._report_status(wire.next_status(sandbox.channel)):
                    return
            elif self.caller in readable:
                if not (signals := self.caller.recv(64)):
                    return
                sandbox.pass_on(signals)
            try:
                if covers:
                    covers.check(mounts_changed=bool(changed))
                if steward and steward.channel in readable:
                    paths = steward.new_matches()
                    if covers:
                        covers.add_matches(paths)
            except (SandboxError, OSError) as error:
                # If the steward has gone, the next run in this checkout would also take this one for dead.
                if not select.select([sandbox.channel], [], [], 0)[0]:
                    self.notes.append(f"the run was ended: {error}")
                steward = covers = None
                sandbox.kill()

    def _report_status(self, status: int | None) -> bool:
        """Whether the command is over, rather than stopped."""
        is_over = status is None or not os.WIFSTOPPED(status)
        self.was_killed = not is_over or status in (None, signal.SIGKILL)
        # The agent can stop its command without end. A caller that is not reading must not make this process wait.
        if is_over or select.select([], [self.caller], [], 0)[1]:
            wire.send(self.caller, {"status": status})
        return is_over
