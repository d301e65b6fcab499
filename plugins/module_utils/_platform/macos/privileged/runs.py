"""The helper's side of one run on a Mac: starts its sandbox, stands between it and the caller, and ends it with either."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import stat

from ...._broker.run_session import RunSession
from ...._model.plan import Plan
from ...._state.access import plan_for_run
from ...._state.manifest import host_lock
from ...._system.posix.wire import Call
from ...posix.checkout_worker import CheckoutWorker
from ...posix.privileged.person import Person
from .launch import Furnishing, Identity
from .people import Loan, provide
from .sandbox import Sandbox


def attend(caller: socket.socket, call: Call, person: Person | None) -> None:
    """`person` is None for root, whose runs join the service's instance."""
    _Run(caller, call, person, plan_for_run(call.agent, call.verb, call.words, person)).run_to_end()


class _Run(RunSession):
    def __init__(self, caller: socket.socket, call: Call, person: Person | None, plan: Plan) -> None:
        super().__init__(caller, call, person)
        self._plan = plan
        self._visible = [value for kind, value in plan["launch"]["profile"]["rules"] if kind in ("read", "write")]

    def carry_out(self, cleanup: contextlib.ExitStack) -> None:
        plan, person, call = self._plan, self.person, self.call
        identity = Identity.of_service(plan)
        if person:
            self.steward = CheckoutWorker(person, plan["people"], call, inside="")
            cleanup.callback(self.finish, self.steward)
            places = self.steward.locations
            identity = provide(plan, person, host_lock)
        sandbox = cleanup.enter_context(Sandbox(agent=plan["name"], purpose="run", generation=plan["generation"]))
        furnishing = Furnishing(plan, identity, sandbox)
        if person and self.steward:
            opening = self.steward.opening()
            self.notes.extend(opening.notes)
            loan = Loan(furnishing, person, places, opening, plan["people"]["patterns"])
            cleanup.callback(lambda: self.notes.extend(loan.hand_back()))
            cleanup.callback(sandbox.kill)
            loan.lend()
            self._visible += loan.visible
            sandbox.note(
                instance=identity.instance,
                uid=person.uid,
                people=plan["people"],
                launch={"directory": furnishing.directory},
            )
        self.directory = furnishing.directory
        signal.signal(signal.SIGTERM, lambda _number, _frame: sandbox.kill())
        with contextlib.suppress(ConnectionError):
            self._start(furnishing)
            self.relay(sandbox)

    def _start(self, furnishing: Furnishing) -> None:
        call = self.call
        argv = [*(furnishing.command() if call.verb == "run" else ()), *call.words]
        terminal = os.openpty() if any(call.terminals) else ()
        if terminal:
            os.fchown(terminal[1], furnishing.identity.number, -1)
            furnishing.rules.append(("terminal", os.ttyname(terminal[1])))
            furnishing.variables = {**self.terminal_variables(), **furnishing.variables}
        streams = self.take_streams(argv[0], self._visible, furnishing.variables["PATH"], terminal, _is_pipe)
        try:
            furnishing.start(streams)
        finally:
            for fd in {*terminal, *streams}:
                os.close(fd)
        furnishing.admit(argv, call.umask if self.person else 0o022)
        self.was_killed = True


def _is_pipe(fd: int) -> bool:
    return stat.S_ISFIFO(os.fstat(fd).st_mode)
