"""The one process that runs as SYSTEM. Anybody who has signed in can reach it; their token says what they may ask."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ...._engine.program import installed_digest
from ...._model.errors import SandboxError, code_of
from ...._model.plan import Plan
from ...._model.windows import layout
from ...._state import access
from ...._state.manifest import agent_names
from ...._state.service_record import SERVICE_VARIABLES
from ...._system.windows import messages, pipes, processes
from ...._system.windows.host import begin_privileged_work, is_administrator
from ...._system.windows.tokens import Token
from . import windows_sandbox
from .accounts import sign_in
from .child_process import Child
from .hide_watcher import Source, keeping_hidden, listed_paths
from .launcher import Launcher
from .people import Person, WindowsInstance, person_instance, person_of, service_instance
from .share_records import take_all_back
from .shares import ShareManager, plan_shares
from .stub_config import probe_orders, run_orders

Request = dict[str, Any]

MOST_CALLS_EACH, MOST_UNFINISHED_EACH = 128, 4
FIRST_WORD_SECONDS, END_SECONDS = 10, 120
Report = Callable[[list[str], Any], dict[str, Any]]


class Caller:
    def __init__(self, pipe: Any) -> None:
        self._pipe, self._turn = pipe, threading.Lock()
        # None for an administrator, who joins the service's instance as root does on Linux.
        self.person: Person | None = None
        self._listener: threading.Thread | None = None

    def send(self, message: bytes) -> None:
        with self._turn, contextlib.suppress(OSError):
            self._pipe.send_bytes(message)

    def answer(self, **fields: object) -> None:
        self.send(messages.encode(messages.ANSWER, fields))

    def output(self, data: bytes) -> None:
        self.send(messages.OUTPUT + data)

    def errors(self, data: bytes) -> None:
        self.send(messages.ERRORS + data)

    def attend(self, child: Child) -> int:
        """Passes on the caller's input until the child ends, and ends the child if the caller goes."""
        waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def listen() -> None:
            with contextlib.suppress(OSError, EOFError):
                while waiting.qsize() < 64:
                    if (message := self._pipe.recv_bytes(messages.CHUNK + 1))[:1] in (messages.INPUT, messages.RESIZE):
                        waiting.put(message)
            child.kill()

        def feed() -> None:
            for message in iter(waiting.get, b""):
                child.tell(message)
                self.send(messages.READY)

        self._listener = threading.Thread(target=listen, daemon=True)
        for thread in (self._listener, threading.Thread(target=feed, daemon=True)):
            thread.start()
        ended = child.wait()
        waiting.put(b"")
        return ended

    def await_leave(self) -> None:
        """Closing first could cost it the last message."""
        with contextlib.suppress(OSError, EOFError):
            if self._listener:
                self._listener.join()
            else:
                self._pipe.poll(FIRST_WORD_SECONDS)


class Helper:
    def __init__(self, report: Report) -> None:
        self._answer_report = report
        self._launcher, self._lender, self._digest = Launcher(), ShareManager(), installed_digest()
        self._for_people: dict[str, Callable[[Caller, Request], Request]] = {
            "terms": self._terms,
            "run": self._run,
            "report": self._report,
        }
        self._for_administrators = {
            "probe": self._probe,
            "outside": self._outside,
            "census": self._census,
            "end": self._end,
            "align": self._align,
            "take_back": self._take_back,
        }

    def serve(self, pipe: Any, process_token: Token, unfinished: threading.Semaphore) -> None:
        """`unfinished` bounds how many of this account's calls are being read or answered. Runs do not count."""
        caller = Caller(pipe)
        with pipe, process_token, contextlib.ExitStack() as stack:
            try:
                with unfinished:
                    longest = _authorise(process_token)
                    if not pipe.poll(FIRST_WORD_SECONDS):
                        return
                    request = messages.decode(pipe.recv_bytes(longest))
                # Windows names the sender of a message only once that is read. This token decides from here on.
                token = stack.enter_context(Token.of_caller(pipe.fileno()))
                caller.person = None if is_administrator(token) else person_of(token)
                verbs = self._for_people if caller.person else {**self._for_people, **self._for_administrators}
                if request["verb"] not in verbs:
                    raise SandboxError("This needs an administrator. Run it from an elevated prompt.", "needs-root")
                with unfinished if caller.person and request["verb"] != "run" else contextlib.nullcontext():
                    answer = verbs[request["verb"]](caller, request)
                caller.answer(**answer)
            except (SandboxError, OSError) as error:
                caller.answer(refused=str(error), code=code_of(error))
            except (Exception, SystemExit) as error:
                caller.answer(refused=f"the helper could not make sense of that: {error!r}")
            caller.await_leave()

    def _plan(self, caller: Caller, request: Request) -> Plan:
        return access.plan_for_run(request["agent"], request["how"], request["words"], caller.person)

    def _terms(self, caller: Caller, request: Request) -> Request:
        """What the caller's own process has to do before a run."""
        plan = self._plan(caller, request)
        if not plan["launch"]["account"]:
            return {"sandbox_file": windows_sandbox.checked_file(plan, request["how"], request["words"])}
        return {"people": plan["people"], "home": caller.person.home} if caller.person else {}

    def _run(self, caller: Caller, request: Request) -> Request:
        plan, person = self._plan(caller, request), caller.person
        if not plan["launch"]["account"] or (request["how"] == "service" and (person or not plan["service"])):
            raise SandboxError(f"{plan['name']} cannot be started that way.")
        command = [*(plan["launch"]["command"] if request["how"] != "exec" else []), *map(str, request["words"])]
        instance = person_instance(plan, person.name, person.uid) if person else service_instance(plan)
        checkout = request.get("checkout") if person else None
        with contextlib.ExitStack() as stack:
            hidden: list[Source] = [partial(listed_paths, plan["name"])]
            shares, record, not_taken_back = None, {}, list[str]()
            if person:
                shares = plan_shares(plan, person, instance, checkout, request["path"])
                not_taken_back = stack.enter_context(self._lender.lending(instance, person, shares.specs))
                hidden.append(partial(self._lender.hidden_paths, instance, person, shares))
            orders = run_orders(plan, instance, command, request["console"], shares, checkout)
            if person:
                record = {
                    "uid": person.uid,
                    "person": person[:4],
                    "people": plan["people"],
                    "launch": {"directory": orders["directory"]},
                }
            purpose = "service" if request["how"] == "service" else "run"
            orders["variables"] = {**(SERVICE_VARIABLES if purpose == "service" else {}), **orders["variables"]}
            run = stack.enter_context(
                self._launcher.launch(plan, instance, purpose, orders, record, caller.output, caller.errors)
            )
            why_ended = stack.enter_context(keeping_hidden(hidden, run.child.kill))
            caller.answer(started=plan["generation"], notes=shares.notes if shares else [])
            ended = caller.attend(run.child)
        # Only now, so that a caller who reads nothing cannot keep a run on the books.
        run.child.await_output()
        return {"status": ended, "notes": why_ended + not_taken_back}

    def _probe(self, caller: Caller, request: Request) -> Request:
        plan, instance = request["plan"], WindowsInstance(*request["seat"])
        orders = {**probe_orders(instance, request["variables"]), "canary": request["canary"]}
        with contextlib.ExitStack() as stack:
            if request["lent"]:
                stack.enter_context(self._lender.lending(instance, Person("", 0, [], ""), request["lent"]))
            run = stack.enter_context(
                self._launcher.launch(plan, instance, "probe", orders, {}, caller.output, caller.errors)
            )
            caller.answer(started=plan["generation"])
            ended = caller.attend(run.child)
        run.child.await_output()
        return {"status": ended, "facts": run.facts}

    def _outside(self, caller: Caller, _request: Request) -> Request:
        """The gateway's account is an ordinary one, with no denials and no filters."""
        with sign_in(layout.GATEWAY_ACCOUNT) as token:
            child = Child(token, ["_stub"], caller.output, caller.errors)
        child.tell(messages.encode(messages.ORDERS, probe_orders(None, {})))
        caller.answer(started=None)
        ended = caller.attend(child)
        child.await_output()
        return {"status": ended}

    def _report(self, caller: Caller, request: Request) -> Request:
        return self._answer_report(list(map(str, request["words"])), caller.person)

    def _census(self, _caller: Caller, _request: Request) -> Request:
        fields = ("unit", "agent", "purpose", "generation", "record", "facts")
        return {
            "program": self._digest,
            "runs": [
                {"seat": run.instance.name, **{name: getattr(run, name) for name in fields}}
                for run in list(self._launcher.runs.values())
            ],
            "gateways": {
                instance: gateway.stamp for instance, gateway in list(self._launcher.gateways.items()) if gateway.stamp
            },
        }

    def _end(self, _caller: Caller, request: Request) -> Request:
        runs = [run for run in list(self._launcher.runs.values()) if run.unit in request["units"]]
        for run in runs:
            run.child.kill()
        deadline = time.monotonic() + END_SECONDS
        while any(run.unit in self._launcher.runs for run in runs) and time.monotonic() < deadline:
            time.sleep(0.02)
        return {}

    def _take_back(self, _caller: Caller, request: Request) -> Request:
        return {"failures": self._lender.take_back_unused(request["agent"])}

    def _align(self, _caller: Caller, request: Request) -> Request:
        self._launcher.bring_into_line(request["agent"])
        return {}


def _authorise(token: Token) -> int:
    """Refuses an account that no agent lists. Returns how many bytes its request may have."""
    if is_administrator(token):
        return messages.LONGEST
    if access.names_for(person := person_of(token)):
        return messages.LONGEST_FROM_PERSON
    remedy = "An administrator can add you, or a group of yours, to an agent's key users."
    raise SandboxError(f"{person.name} may not use any agent on this host. {remedy}", "not-authorised")


class Allowance:
    """Each account has one of its own, so that none can keep the others waiting."""

    def __init__(self) -> None:
        self.calls, self.unfinished = threading.Semaphore(MOST_CALLS_EACH), threading.Semaphore(MOST_UNFINISHED_EACH)


def serve(report: Report) -> int:
    begin_privileged_work(make=False)
    helper, listener, allowances = Helper(report), pipes.Listener(), dict[str, Allowance]()
    for name in agent_names():
        # What cannot be taken back stays in its record, where the next run, deploy and verify find it.
        with contextlib.suppress(SandboxError, OSError):
            take_all_back(name)

    def attend(pipe: Any, token: Token, allowance: Allowance) -> None:
        try:
            helper.serve(pipe, token, allowance.unfinished)
        finally:
            allowance.calls.release()

    while True:
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_attended:
            pipe = listener.accept()
            token = unless_attended.enter_context(processes.token_of(pipes.caller_pid(pipe)))
            allowance = allowances.setdefault(token.user(), Allowance())
            if allowance.calls.acquire(blocking=False):
                threading.Thread(target=attend, args=(pipe, token, allowance), daemon=True).start()
                unless_attended.pop_all()
        # One that no thread has is closed by this.
        pipe = None
