"""Handles calls for the helper's intake, one at a time: authorises the caller, and only then reads the call.

The kernel says who calls. Everything else comes from the caller, and is only ever used with the caller's own rights.
"""

from __future__ import annotations

import contextlib
import signal
import socket
from collections.abc import Callable, Mapping
from typing import Optional

from ...._broker.callers import require_listed
from ...._broker.validation import LONGEST_MESSAGE, argv_too_long, parse_call
from ...._model.errors import SandboxError
from ...._model.messages import Call
from ...._system.posix import wire
from .forking import receive_sockets, refuse, send_sockets
from .person import Person, find_person

# The time for the account database, for the caller to send a call or take an answer, and for one call in all.
LOOKUP_SECONDS, CALL_SECONDS, ANSWER_SECONDS = 10, 10, 120
# What a reader tells the intake about a call: UNAUTHORISED, or else AUTHORISED and later FINISHED.
UNAUTHORISED, AUTHORISED, FINISHED = b"u", b"a", b"f"

AnswerQuery = Callable[[list[str], Optional[Person]], Mapping[str, object]]
PeerUid = Callable[[socket.socket], int]


def serve(intake: socket.socket, helper: socket.socket, peer_uid: PeerUid, answer: AnswerQuery) -> None:
    """Return when the intake has gone."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with contextlib.suppress(ConnectionError):
        while sockets := receive_sockets(intake, 1):
            with sockets[0] as caller:
                outcome = _handle(caller, peer_uid(caller), intake, helper, answer)
            signal.alarm(0)
            intake.sendall(outcome)


def _handle(
    caller: socket.socket, uid: int, intake: socket.socket, helper: socket.socket, answer: AnswerQuery
) -> bytes:
    # The alarm has no handler, so it kills this process even inside a library call. The intake starts another.
    signal.alarm(LOOKUP_SECONDS)
    try:
        person = _authorise(uid)
    except (SandboxError, OSError) as error:
        refuse(caller, error)
        return UNAUTHORISED
    signal.alarm(ANSWER_SECONDS)
    intake.sendall(AUTHORISED)
    try:
        call = read_call(caller)
        if call["verb"] != "query":
            _pass_on(caller, call, person, helper)
        else:
            caller.settimeout(CALL_SECONDS)
            wire.send(caller, answer(call["argv"], person))
    except (SandboxError, OSError) as error:
        refuse(caller, error)
    except (ValueError, EOFError):
        pass  # Our own client never sends this.
    return FINISHED


def _authorise(uid: int) -> Person | None:
    """Return None for root."""
    if uid == 0:
        return None
    require_listed(person := find_person(uid))
    return person


def read_call(caller: socket.socket) -> Call:
    try:
        return parse_call(wire.read_frame(caller, LONGEST_MESSAGE, CALL_SECONDS))
    except wire.TooLong as error:
        raise argv_too_long(error.length) from None
    except TimeoutError:
        raise SandboxError(f"the call did not arrive within {CALL_SECONDS} seconds. Try again.") from None


def _pass_on(caller: socket.socket, call: Call, person: Person | None, helper: socket.socket) -> None:
    ours, theirs = socket.socketpair()
    # If the helper refuses the run, it tells the caller itself and closes its end.
    with ours, contextlib.suppress(ConnectionError):
        with theirs:
            send_sockets(helper, caller, theirs)
        wire.send(ours, {"call": call, "person": person})
        # Waiting for the other end to close keeps one account from queueing up runs faster than they are forked.
        ours.recv(1)


def take_over(reader: socket.socket) -> tuple[Call, Person | None]:
    """Receive a call that a reader passes on, in the process that will attend the run."""
    with reader:
        message = wire.receive(reader)[0]
    return message["call"], Person(*message["person"]) if message["person"] else None
