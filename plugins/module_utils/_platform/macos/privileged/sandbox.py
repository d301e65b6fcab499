"""Root's end of one Seatbelt sandbox. The service, every run, the probe and the gateways all pass through here."""

from __future__ import annotations

import contextlib
import os
import random
import socket
import subprocess
from collections.abc import Sequence
from typing import TypedDict

from ...._engine.agent_folders import delete_tree
from ...._engine.host_files import Directory
from ...._model.errors import SandboxError
from ...._model.macos import layout, seatbelt
from ...._model.macos.seatbelt import Rule
from ...._model.macos.stub_config import MacGatewayConfig, MacStubConfig
from ...._model.plan import UserPolicy
from ...._model.results import CheckResult
from ...._state.state_file import write_record
from ...._system.macos.libsystem import is_sandboxed
from ...._system.posix import wire
from ...._system.posix.locks import locked
from ...posix.privileged.accounts import is_id_taken
from . import processes
from .folders import GroupFolder

START_SECONDS = 60


def folder_of(mark: int) -> str:
    return f"{layout.real(layout.RUNS)}/{mark}"


def check_seatbelt(pid: int) -> CheckResult:
    claim, problem = "the kernel holds it in a Seatbelt sandbox", "it runs outside any Seatbelt sandbox"
    return CheckResult("seatbelt.profile", is_sandboxed(pid), claim, problem)


class SandboxRecord(TypedDict, total=False):
    agent: str
    purpose: str  # run, service, probe or gateway
    generation: str
    serves: str  # Of a gateway: its instance.
    pid: int  # The stub's, once that has started.
    admitted: bool
    # Of a person's run:
    instance: str
    uid: int
    people: UserPolicy
    launch: dict[str, str]  # Only its `directory`.


class Sandbox:
    """Its folder holds its record, its temporary files, its config files, and a lock that its launcher holds."""

    def __init__(self, agent: str, purpose: str, details: SandboxRecord | None = None) -> None:
        self.record: SandboxRecord = {"agent": agent, "purpose": purpose}
        self.record.update(details or {})
        self._cleanup = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Sandbox:
        self.mark = next(mark for mark in random.SystemRandom().sample(processes.MARKS, 64) if not is_id_taken(mark))
        self.folder = folder_of(self.mark)
        os.mkdir(self.folder, 0o700)
        try:
            self._cleanup.enter_context(locked(f"{self.folder}/lock"))
            self._cleanup.callback(delete_tree, self.folder)
            GroupFolder(self.folder, self.mark).apply(None)
            self.add_to_record({})
        except OSError:
            # Nothing else deletes a folder that has no record.
            delete_tree(self.folder)
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_details: object) -> None:
        # Without its record, what outlives KILL could not be found again.
        if self.kill():
            self._cleanup.close()

    def add_to_record(self, more: SandboxRecord) -> None:
        self.record.update(more)
        write_record(f"{self.folder}/record.json", dict(self.record))

    def make_temp(self, owner: int) -> str:
        Directory(path := f"{self.folder}/tmp", "0700").apply(None)
        os.chown(path, owner, owner)
        return path

    def start(
        self,
        tag: str,
        rules: Sequence[Rule],
        python: str,
        groups: list[int],
        streams: Sequence[int],
        more_fds: Sequence[int] = (),
    ) -> None:
        """Start the stub as the account whose id is the first of `groups`. It does nothing until release()."""
        self.channel, theirs = socket.socketpair()
        self._cleanup.enter_context(self.channel)
        confine = [seatbelt.SANDBOX_EXEC, "-p", seatbelt.profile_text(tag, rules), *seatbelt.parameter_options(rules)]
        stub = [python, "-IS", layout.real(layout.PROGRAM), "_stub", str(theirs.fileno())]
        with theirs:
            # On macOS the first of the groups is the effective one.
            self._process = subprocess.Popen(
                [*confine, *stub], stdin=streams[0], stdout=streams[1], stderr=streams[2],
                pass_fds=[theirs.fileno(), *more_fds], cwd="/", env={"LC_CTYPE": "UTF-8"}, start_new_session=True,
                user=groups[0], group=self.mark, extra_groups=[self.mark, *groups],
            )  # fmt: skip
        self.pid = self._process.pid
        self.add_to_record({"pid": self.pid})
        self.channel.settimeout(START_SECONDS)
        if self.channel.recv(64) != b"ready\n":
            status = self._process.wait(START_SECONDS)
            raise SandboxError(f"sandbox-exec could not start {python}, and ended with status {status}.")
        self.channel.settimeout(None)

    def release(self, config: MacStubConfig | MacGatewayConfig) -> None:
        self.add_to_record({"admitted": True})
        wire.send(self.channel, config)

    def pass_on(self, signals: bytes) -> None:
        with contextlib.suppress(OSError):
            self.channel.send(signals, socket.MSG_DONTWAIT)

    def kill(self) -> bool:
        """Return True if no process of it is left."""
        if not self._process:
            return True
        is_gone = processes.kill([self.mark])
        self._process.poll()
        return is_gone
