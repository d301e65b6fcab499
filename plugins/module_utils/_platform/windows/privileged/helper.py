"""The helper: SYSTEM's server on a named pipe. Anybody who has signed in can connect, and their token authorises."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from ...._broker import personal
from ...._broker.callers import require_listed
from ...._broker.run import run_agent
from ...._broker.run_keys import before_run
from ...._broker.validation import LONGEST_PATH, parse
from ...._model.audit import RunDetails
from ...._model.errors import SandboxError, code_of
from ...._model.plan import user_policy
from ...._model.windows.calls import Command, Preparation, RunCall
from ...._model.windows.launch import windows_sandbox_launch
from ...._state import audit
from ...._state.access import plan_for_run
from ...._state.manifest import agent_names
from ...._status import queries
from ...._system.windows import messages, pipes, processes
from ...._system.windows.host import begin_privileged_work, is_administrator
from ...._system.windows.tokens import Token
from . import windows_sandbox
from .callers import PATIENCE_SECONDS, Caller, Person, person_of
from .inspector import Inspector
from .launcher import Launcher
from .runs import Run, probe_inside, probe_outside
from .share_records import revoke_all_shares
from .shares import FindMatches, ShareManager

# An administrator's call can hold a whole plan.
LONGEST_CALL, LONGEST_CALL_FROM_PERSON = 8 << 20, 1 << 20


class Quota:
    """The limits on one account's calls, so that no account can keep the others waiting."""

    def __init__(self) -> None:
        self.connections = threading.Semaphore(128)
        # Calls that are being read or answered. A run counts only while it is being read.
        self.busy = threading.Semaphore(4)


def serve(find_matches: FindMatches) -> int:
    begin_privileged_work(create_state=False)
    helper, listener = Helper(find_matches), pipes.Listener()
    quotas: dict[str, Quota] = defaultdict(Quota)
    for name in agent_names():
        # What cannot be revoked stays in its record, where the next run, deploy and verify find it.
        with contextlib.suppress(SandboxError, OSError):
            revoke_all_shares(name)
    while True:
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_served:
            pipe = unless_served.enter_context(contextlib.closing(listener.accept()))
            token = unless_served.enter_context(processes.token_of(pipes.caller_pid(pipe)))
            quota = quotas[token.user()]
            if quota.connections.acquire(blocking=False):
                threading.Thread(target=helper.serve_connection, args=(pipe, token, quota), daemon=True).start()
                unless_served.pop_all()


class Helper:
    def __init__(self, find_matches: FindMatches) -> None:
        self._launcher, self._shares = Launcher(), ShareManager(find_matches)

    def serve_connection(self, pipe: pipes.Pipe, process_token: Token, quota: Quota) -> None:
        caller = Caller(pipe)
        with contextlib.closing(pipe), process_token, contextlib.ExitStack() as cleanup:
            cleanup.callback(quota.connections.release)
            try:
                with quota.busy:
                    longest = _authorise(process_token)
                    if not pipe.poll(PATIENCE_SECONDS):
                        return
                    message = pipe.recv_bytes(longest)
                # Windows names the sender of a message only once it has been read. This token decides from here on.
                token = cleanup.enter_context(Token.of_caller(pipe.fileno()))
                caller.person = None if is_administrator(token) else person_of(token)
                caller.reply(self._answer(caller, message, quota))
            except (SandboxError, OSError) as error:
                caller.reply({"refused": str(error), "code": code_of(error)})
            except (Exception, SystemExit) as error:
                caller.reply({"refused": f"the helper could not make sense of that: {error!r}", "code": "failed"})
            caller.await_hangup()

    def _answer(self, caller: Caller, message: bytes, quota: Quota) -> Mapping[str, object]:
        kind, data = message[:1], message[1:]
        if kind == messages.RUN:
            with quota.busy:
                call = parse(data, RunCall)
            details = RunDetails(directory=call["checkout"]["directory"][:LONGEST_PATH] if "checkout" in call else "")
            new_run = partial(Run, self._launcher, self._shares, caller, call, details)
            run = run_agent(call["agent"], call["verb"], call["argv"], caller.person, new_run, details)
            audit.seal(audit.chain_of(call["agent"], caller.person))
            return run.last_reply()
        with quota.busy if caller.person else contextlib.nullcontext():
            if kind == messages.PREPARE:
                return _prepare(parse(data, RunCall), caller.person)
            if kind == messages.QUERY:
                answer_query, words = partial(queries.answer, Inspector(self._launcher)), parse(data, list[str])
                return personal.answer(answer_query, self._launcher.update_gateway, words, caller.person)
        if caller.person:
            raise SandboxError("This needs an administrator. Run it from an elevated prompt.", "needs-root")
        return self._obey(caller, messages.decode(message))

    def _obey(self, caller: Caller, command: Command) -> Mapping[str, object]:
        verb = command["verb"]
        if verb == "census":
            return self._launcher.snapshot()
        if verb == "probe":
            return probe_inside(self._launcher, self._shares, caller, command["probe"])
        if verb == "outside":
            return probe_outside(caller)
        if verb == "take_back":
            return {"failures": self._shares.revoke_unused(command["agent"])}
        if verb == "end":
            self._launcher.end_runs(command["units"])
        elif verb == "align":
            self._launcher.apply_current_plan(command["agent"])
        else:
            raise SandboxError(f"The helper does not know the command {verb}.", "usage")
        return {}


def _authorise(token: Token) -> int:
    """Refuse an account that no agent lists. For any other, return how many bytes its call may have."""
    if is_administrator(token):
        return LONGEST_CALL
    require_listed(person_of(token))
    return LONGEST_CALL_FROM_PERSON


def _prepare(call: RunCall, person: Person | None) -> Preparation:
    plan = plan_for_run(call["agent"], call["verb"], call["argv"], person)
    if launch := windows_sandbox_launch(plan):
        windows_sandbox.require_startable(plan, call)
        return {"sandbox_file": launch["sandbox_file"]}
    notes, renews_keys = before_run(plan, person)
    if not person:
        return {"notes": notes}
    return {"people": user_policy(plan), "home": person.home, "notes": notes, "renews_keys": renews_keys}
