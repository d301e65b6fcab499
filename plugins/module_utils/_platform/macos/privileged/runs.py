"""macOS's part of a run. `_broker/run.py` has the sequence, and says what each step is for."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import socket
import stat
import time

from ...._model.macos.launch import mac_launch
from ...._model.macos.layout import refusals_file
from ...._model.messages import Call
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...._model.setting import VARIABLES
from ...._state.instances import Instance
from ...posix.privileged.forking import fork
from ...posix.privileged.person import Person
from ...posix.privileged.refusals import add_refusals
from ...posix.privileged.run_session import RunSession
from ...posix.privileged.worker_process import Work
from . import own_servers
from .instances import Identity, MacInstanceMaker
from .launch import Launcher
from .running import end_orphaned
from .sandbox import Sandbox, check_seatbelt
from .shares import Shares


def attend(work: Work, caller: socket.socket, call: Call, person: Person | None) -> None:
    """Attend the run from a child process, and end the sandbox if that is killed.

    On Linux the kernel and systemd see to that. Here the stub can kill only its own job, and the agent can freeze it.
    """
    session = RunSession(caller, call, person, work)
    pid = fork(lambda: session.run(functools.partial(MacRun, session)), close=[])
    caller.close()
    if os.WIFSIGNALED(os.waitpid(pid, 0)[1]):
        end_orphaned()


class MacRun:
    """A Seatbelt profile is fixed when its process starts, so the shares and the terminal come before the start."""

    def __init__(self, session: RunSession, plan: Plan, cleanup: contextlib.ExitStack) -> None:
        self._session, self._plan, self._cleanup = session, plan, cleanup
        self._visible = [value for kind, value in mac_launch(plan)["profile"]["rules"] if kind in ("read", "write")]
        self._may_listen = False
        if not session.person:
            self._prepare(Identity.of_service(plan))

    def _prepare(self, identity: Identity) -> None:
        sandbox = Sandbox(self._plan["name"], "run", {"generation": self._plan["generation"]})
        self._sandbox = self._cleanup.enter_context(sandbox)
        self._launcher = Launcher(self._plan, identity, self._sandbox)

    def open_checkout(self) -> None:
        self._worker = self._session.start_worker(self._plan, self._cleanup, inside="")

    def instance_maker(self) -> MacInstanceMaker:
        return MacInstanceMaker()

    def share_checkout(self, instance: Instance) -> None:
        worker, notes = self._worker, self._session.notes
        self._prepare(Identity.of_person(instance))
        ready = worker.wait_until_ready()
        notes.extend(ready.notes)
        shares = Shares(self._launcher, worker, ready)
        # These run in reverse: the agent is dead before its files are given to the person.
        self._cleanup.callback(lambda: notes.extend(shares.hand_back()))
        self._cleanup.callback(self._sandbox.kill)
        notes.extend(shares.share())
        self._allow_own_servers()
        self._visible += shares.visible
        launch = {"directory": self._launcher.directory}
        self._sandbox.add_to_record(
            {"instance": instance.name, "uid": worker.person.uid, "people": worker.policy, "launch": launch}
        )

    def _allow_own_servers(self) -> None:
        if not mac_launch(self._plan)["filtered"]:
            return
        self._may_listen = own_servers.is_kept_apart(self._launcher.identity.number)
        if self._may_listen:
            self._launcher.rules += own_servers.RULES
        else:
            self._session.notes.append(own_servers.CANNOT_LISTEN)

    def start(self) -> None:
        session, launcher, call = self._session, self._launcher, self._session.call
        signal.signal(signal.SIGTERM, lambda _number, _frame: self._sandbox.kill())
        self._argv = [*(launcher.command() if call["verb"] == "run" else ()), *call["argv"]]
        terminal = os.openpty() if any(call["terminals"]) else ()
        if terminal:
            os.fchown(terminal[1], launcher.identity.number, -1)
            launcher.rules.append(("terminal", os.ttyname(terminal[1])))
        launcher.variables.update(item for item in session.setting(self._plan).items() if item[0] in VARIABLES)
        search_path = launcher.variables["PATH"]
        launcher.start(session.take_streams(self._plan, self._argv[0], self._visible, search_path, terminal, _is_pipe))

    def check_confinement(self) -> list[CheckResult]:
        return [check_seatbelt(self._sandbox.pid)]

    def connect(self) -> None:
        """Nothing can be added to a started sandbox here."""

    def admit(self) -> None:
        if self._may_listen:
            number, mark = self._launcher.identity.number, self._sandbox.mark
            self._cleanup.enter_context(own_servers.watched(number, mark, self._session.notes))
        self._admitted_at = time.time()
        self._launcher.admit(self._argv, self._session.umask)

    def attend(self) -> None:
        self._session.relay(self._sandbox)
        add_refusals(self._session.last_reply, refusals_file(self._launcher.identity.instance), self._admitted_at)


def _is_pipe(fd: int) -> bool:
    return stat.S_ISFIFO(os.fstat(fd).st_mode)
