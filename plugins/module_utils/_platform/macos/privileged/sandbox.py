"""Root's end of one Seatbelt sandbox. The service, every run, the probe and the gateways all pass through here."""

from __future__ import annotations

import contextlib
import os
import random
import socket
import subprocess
from collections.abc import Sequence
from typing import Any

from ...._engine.agent_folders import delete_tree
from ...._engine.files import Directory
from ...._model.errors import SandboxError
from ...._model.macos import layout, seatbelt
from ...._model.macos.seatbelt import Rule
from ...._model.results import CheckResult
from ...._state.state_file import write_record
from ...._system.macos.libsystem import is_sandboxed
from ...._system.posix import wire
from ...._system.posix.locks import locked
from ...posix.accounts import is_taken
from . import processes
from .folders import Gate

START_SECONDS = 60


def folder_of(mark: int) -> str:
    return f"{layout.real(layout.RUNS)}/{mark}"


def fence_fact(pid: int) -> CheckResult:
    return CheckResult("seatbelt.profile", is_sandboxed(pid), "the kernel holds it in a Seatbelt sandbox")


class Sandbox:
    """Its folder holds its record, its temporary files and its settings files. The lock in it tells that root's end lives."""

    def __init__(self, **record: Any) -> None:
        self.record = record
        self._cleanup = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Sandbox:
        self.mark = next(mark for mark in random.SystemRandom().sample(processes.MARKS, 64) if not is_taken(mark))
        self.folder = folder_of(self.mark)
        os.mkdir(self.folder, 0o700)
        try:
            self._cleanup.enter_context(locked(f"{self.folder}/lock"))
            self._cleanup.callback(delete_tree, self.folder)
            Gate(self.folder, self.mark).apply(None)
            self.note()
        except OSError:
            # Nothing sweeps a folder that has no record.
            delete_tree(self.folder)
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_details: object) -> None:
        # Without its record, what outlives KILL could not be found again.
        if self.kill():
            self._cleanup.close()

    def note(self, **more: Any) -> None:
        self.record.update(more)
        write_record(f"{self.folder}/record.json", self.record)

    def make_temp(self, owner: int) -> str:
        Directory(path := f"{self.folder}/tmp", "0700").apply(None)
        os.chown(path, owner, owner)
        return path

    def start(
        self,
        profile: str,
        rules: Sequence[Rule],
        python: str,
        groups: list[int],
        streams: Sequence[int],
        more_fds: Sequence[int] = (),
    ) -> None:
        """Starts the stub as the account whose id is the first of `groups`. It does nothing until release()."""
        self.channel, theirs = socket.socketpair()
        self._cleanup.enter_context(self.channel)
        stub = [python, "-IS", layout.real(layout.PROGRAM), "_stub", str(theirs.fileno())]
        with theirs:
            # On macOS the first of the groups is the effective one.
            self._process = subprocess.Popen(
                [seatbelt.SANDBOX_EXEC, "-p", profile, *seatbelt.parameter_options(rules), *stub],
                stdin=streams[0], stdout=streams[1], stderr=streams[2], pass_fds=[theirs.fileno(), *more_fds], cwd="/", env={"LC_CTYPE": "UTF-8"},
                user=groups[0], group=self.mark, extra_groups=[self.mark, *groups], start_new_session=True,
            )  # fmt: skip
        self.pid = self._process.pid
        self.note(pid=self.pid)
        self.channel.settimeout(START_SECONDS)
        if self.channel.recv(64) != b"ready\n":
            raise SandboxError(
                f"sandbox-exec could not start {python}, and ended with status {self._process.wait(START_SECONDS)}."
            )
        self.channel.settimeout(None)

    def require_fence(self) -> None:
        if not (fact := fence_fact(self.pid)).holds:
            raise SandboxError(f"the fence is incomplete. {fact.control}: {fact}.")

    def release(self, **orders: object) -> None:
        self.note(admitted=True)
        wire.send(self.channel, orders)

    def pass_on(self, signals: bytes) -> None:
        with contextlib.suppress(OSError):
            self.channel.send(signals, socket.MSG_DONTWAIT)

    def kill(self) -> bool:
        """Whether nothing of it is left."""
        is_gone = processes.kill([self.mark]) if self._process else True
        if self._process:
            self._process.poll()
        return is_gone
