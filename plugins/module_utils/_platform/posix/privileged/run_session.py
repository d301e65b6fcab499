"""The part of a run that Linux and macOS share: the conversation with the caller, and the relay while it lasts."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
from collections.abc import Callable, Sequence
from typing import BinaryIO, Protocol

from ...._broker.run import RunBackend, run_agent
from ...._broker.run_keys import before_run
from ...._broker.validation import LONGEST_PATH
from ...._model.audit import Mode, RunDetails
from ...._model.errors import SandboxError, code_of
from ...._model.git import GitMount
from ...._model.messages import Call, NewCopies, NewMatches, Reply
from ...._model.plan import Plan, user_policy
from ...._model.setting import left_by
from ...._state import audit
from ...._state.instances import Instance
from ...._system.exits import exit_status
from ...._system.posix import wire
from .person import Person
from .time_limit import TimeLimit
from .worker_process import MOUNTED, CheckoutWorker, GiveUpRoot, Work, become_person


class LiveSandbox(Protocol):
    """Root's end of a platform's sandbox."""

    channel: socket.socket

    def pass_on(self, signals: bytes) -> None: ...

    def kill(self) -> object: ...


class Masks(Protocol):
    """Keeps paths hidden in a running sandbox, on a platform that can. See MaskWatcher."""

    @property
    def timeout(self) -> float | None: ...

    @property
    def tables(self) -> list[BinaryIO]: ...

    def check(self, mounts_changed: bool) -> None: ...

    def add_matches(self, paths: list[str]) -> None: ...

    def add_copies(self, copies: list[GitMount], home: str) -> None: ...


class RunSession:
    def __init__(self, caller: socket.socket, call: Call, person: Person | None, work: Work) -> None:
        """`person` is None for root. `work` is the checkout worker's code, which runs as the person."""
        self.call, self.person = call, person
        self.umask = call["umask"] if person else None
        # What to tell the caller, with the next reply.
        self.notes: list[str] = []
        self.last_reply: Reply = {"notes": self.notes}
        self._caller, self._work = caller, work
        self._worker: CheckoutWorker | None = None
        self._directory = call["directory"]
        self._details = RunDetails(directory=call["directory"][:LONGEST_PATH] if person else "")
        self._streams: set[int] = set()
        self._was_killed = False
        self._limit = TimeLimit(0)

    def run(self, new_backend: Callable[[Plan, contextlib.ExitStack], RunBackend[None]]) -> None:
        """Take the run through the shared sequence, send the last reply and hang up."""
        agent, person, reply = self.call["agent"], self.person, self.last_reply
        try:
            mode: Mode = self.call["verb"] if self.call["verb"] in ("run", "job") else "exec"
            run_agent(agent, mode, self.call["argv"], person, new_backend, self._details)
        except (SandboxError, OSError) as error:
            reply["refused"], reply["code"] = str(error), code_of(error)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            with self._caller:
                wire.send(self._caller, reply)
        except OSError:
            if person and self.notes:
                instance = Instance.of(agent, person.name, person.uid)
                instance.add_pending_notes([f"from an earlier run in {self._directory}:", *self.notes])
        audit.seal(audit.chain_of(agent, person))
        if self._worker:
            self._worker.reap()

    def start_worker(
        self, plan: Plan, cleanup: contextlib.ExitStack, inside: str, give_up_root: GiveUpRoot = become_person
    ) -> CheckoutWorker:
        """Start the person's checkout worker. `cleanup` has it copy the commits back, after the sandbox has ended.

        `inside` is the sandbox's folder for git mounts, or empty on a platform without mounts.
        """
        if not self.person:
            raise SandboxError("root's runs have no checkout.")
        self._worker = worker = CheckoutWorker(
            self.person, user_policy(plan), self.call, inside, self._work, give_up_root
        )
        cleanup.callback(self._finish_worker, worker)
        self._directory = worker.locations.directory or self._directory
        self._details["directory"] = worker.locations.directory or ""
        return worker

    def _finish_worker(self, worker: CheckoutWorker) -> None:
        closed = worker.finish(self._was_killed)
        self.notes.extend(closed.notes)
        self._details["changes"] = closed.changes

    def setting(self, plan: Plan) -> dict[str, str]:
        """Return as much of the caller's locale, time zone and terminal as the policy leaves open."""
        return left_by([*plan["policy"].get("environment", ()), *plan["launch"]["secrets"]], self.call["variables"])

    def take_streams(
        self,
        plan: Plan,
        program: str,
        visible: list[str],
        search_path: str,
        terminal: Sequence[int],
        is_safe: Callable[[int], bool],
    ) -> list[int]:
        """Give the caller one end of `terminal`, if there is one, and return the command's three streams."""
        key_notes, renews_keys = before_run(plan, self.person)
        self.notes += key_notes
        reply: Reply = {"notes": self.notes, "renews_keys": renews_keys}
        if person := self.person:
            self.notes[:0] = Instance.of(self.call["agent"], person.name, person.uid).take_pending_notes()
            folders = search_path.split(":")
            reply["hint"] = {"program": program, "visible": visible, "search_path": folders, "home": person.home}
        wire.send(self._caller, reply, terminal[:1])
        self.notes.clear()
        go_ahead, pipes, _flags, _address = socket.recv_fds(self._caller, 1, 3)
        self._streams = {*terminal, *pipes}
        # The agent must never hold the caller's own terminal, files or sockets.
        if not go_ahead or len(pipes) != self.call["terminals"].count(False) or not all(map(is_safe, pipes)):
            raise SandboxError("its caller sent no pipes for the standard streams.")
        return [terminal[1] if is_terminal else pipes.pop(0) for is_terminal in self.call["terminals"]]

    def relay(self, sandbox: LiveSandbox, masks: Masks | None = None, timeout: int = 0) -> None:
        """Pass signals in and statuses out, and keep hidden paths masked, until the command or the caller has gone."""
        # The sandbox has its own copies by now. Ours would keep the caller from seeing the end of the output.
        for fd in self._streams:
            os.close(fd)
        self._was_killed, self._limit = True, TimeLimit(timeout)
        with contextlib.suppress(ConnectionError):
            self._relay(sandbox, masks, self._worker)

    def _relay(self, sandbox: LiveSandbox, masks: Masks | None, worker: CheckoutWorker | None) -> None:
        while True:
            channels = [self._caller, sandbox.channel, *([worker.channel] if worker else [])]
            watched, timeout = (masks.tables, masks.timeout) if masks else ([], None)
            readable, _writable, changed = select.select(channels, [], watched, self._limit.shorten(timeout))
            if sandbox.channel in readable:
                if self._report_status(wire.next_status(sandbox.channel)):
                    return
            elif self._caller in readable:
                if not (signals := self._caller.recv(64)):
                    return
                sandbox.pass_on(signals)
            self._limit.enforce(sandbox.pass_on, sandbox.kill)
            try:
                if masks:
                    masks.check(mounts_changed=bool(changed))
                if worker and worker.channel in readable:
                    request = worker.next_request()
                    if masks and isinstance(request, NewMatches):
                        masks.add_matches(request.paths)
                    elif masks and isinstance(request, NewCopies):
                        masks.add_copies(request.mounts, worker.locations.home)
                        worker.channel.sendall(MOUNTED)
            except (SandboxError, OSError) as error:
                # A dead worker ends the run too, or the next run in this checkout would take this one for dead.
                if not select.select([sandbox.channel], [], [], 0)[0]:
                    self.notes.append(f"the run was ended: {error}")
                worker = masks = None
                sandbox.kill()

    def _report_status(self, status: int | None) -> bool:
        """Return True if the command is over, rather than stopped."""
        is_over = status is None or not os.WIFSTOPPED(status)
        reply = Reply(status=status)
        if is_over and self._limit.has_passed:
            self._details["outcome"], reply["timed_out"] = "timed-out", True
        if is_over:
            self._details["status"] = exit_status(status)
        self._was_killed = not is_over or status in (None, signal.SIGKILL)
        # The agent can stop its command without end. A caller that is not reading must not make this process wait.
        if is_over or select.select([], [self._caller], [], 0)[1]:
            wire.send(self._caller, reply)
        return is_over
