"""Handles calls for the helper's intake, one at a time: authorises the caller, and only then reads the call.

The kernel says who calls. Everything else comes from the caller, and is only ever used with the caller's own rights.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

from ...._model import layout
from ...._model.errors import SandboxError
from ...._state.manifest import Manifest, agent_names
from ...._system.posix import wire
from ...._system.posix.wire import Call
from .forking import receive_sockets, refuse, send_sockets
from .person import Person, find_person

# The time for the account database, for the caller to send a call or take an answer, and for one call in all.
LOOKUP_SECONDS, CALL_SECONDS, ANSWER_SECONDS = 10, 10, 120
# What a reader tells the intake about a call: UNAUTHORISED, or else AUTHORISED and later FINISHED.
UNAUTHORISED, AUTHORISED, FINISHED = b"u", b"a", b"f"

Report = Callable[[list[str], Person], dict[str, Any]]


def serve(
    intake: socket.socket, helper: socket.socket, peer_uid: Callable[[socket.socket], int], report: Report
) -> None:
    """Returns when the intake has gone."""
    with contextlib.suppress(ConnectionError):
        while sockets := receive_sockets(intake, 1):
            with sockets[0] as caller:
                outcome = _handle(caller, peer_uid(caller), intake, helper, report)
            signal.alarm(0)
            intake.sendall(outcome)


def _handle(caller: socket.socket, uid: int, intake: socket.socket, helper: socket.socket, report: Report) -> bytes:
    # The alarm has no handler, so it kills this process even inside a library call. The intake starts another.
    signal.alarm(LOOKUP_SECONDS)
    try:
        person = _authorise(uid)
    except (SandboxError, OSError) as error:
        refuse(caller, error)
        return UNAUTHORISED
    signal.alarm(ANSWER_SECONDS)
    intake.sendall(AUTHORISED)
    _answer(caller, person, helper, report)
    return FINISHED


def _authorise(uid: int) -> Person | None:
    """Returns None for root. Whether the person may use the agent that they name is checked later."""
    if uid == 0:
        return None
    person, users, problems = find_person(uid), set(), []
    for agent in agent_names():
        try:
            users.update(_users_of(agent))
        except SandboxError as error:
            problems.append(str(error))
    # The person's own name comes first, which usually makes one lookup enough.
    if person.is_listed(sorted(users, key=lambda entry: entry != person.name)):
        return person
    remedy = "An administrator can add you, or a group of yours, to an agent's key users."
    raise SandboxError(
        " ".join([f"{person.name} may not use any agent on this host.", remedy, *problems]), "not-authorised"
    )


def _users_of(agent: str) -> list[str]:
    """Parses the manifest only if it has changed, so that a host with many agents answers as quickly."""
    try:
        found = os.stat(f"{layout.agent_folder(agent)}/manifest.json")
    except FileNotFoundError:
        return Manifest(agent).users
    return _cached_users_of(agent, (found.st_ino, found.st_ctime_ns, found.st_size))


@functools.lru_cache(maxsize=4096)
def _cached_users_of(agent: str, _file_version: tuple[int, ...]) -> list[str]:
    return Manifest(agent).users


def _answer(caller: socket.socket, person: Person | None, helper: socket.socket, report: Report) -> None:
    try:
        data = Call.read(caller, CALL_SECONDS)
        call = Call.decode(data)
        if call.verb in ("run", "exec"):
            _pass_on(caller, data, person, helper)
        elif person:
            caller.settimeout(CALL_SECONDS)
            wire.send(caller, report(call.words, person))
    except (SandboxError, OSError) as error:
        refuse(caller, error)
    except (ValueError, EOFError, SystemExit):
        pass  # Our own client never sends this. argparse exits on words that it cannot parse.


def _pass_on(caller: socket.socket, data: bytes, person: Person | None, helper: socket.socket) -> None:
    ours, theirs = socket.socketpair()
    # If the helper refuses the run, it tells the caller itself and closes its end.
    with ours, contextlib.suppress(ConnectionError):
        with theirs:
            send_sockets(helper, caller, theirs)
        wire.send(ours, {"call": os.fsdecode(data), "person": person and tuple(person)})
        # Waiting for the other end to close keeps one account from queueing up runs faster than they are forked.
        ours.recv(1)


def take_over(reader: socket.socket) -> tuple[Call, Person | None]:
    """Receives a call that a reader passes on, in the process that will attend the run."""
    with reader:
        message = wire.receive(reader)[0]
    return Call.decode(os.fsencode(message["call"])), message["person"] and Person(*message["person"])
