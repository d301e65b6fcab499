"""`run` and `exec`, in the caller's own process. It prepares the checkout, relays the streams and merges commits."""

from __future__ import annotations

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from .._git.checkout_session import CheckoutSession
from .._git.holding.rules import Rules
from .._platform.windows.helper_client import Connection, Sink, prepare
from .._platform.windows.instructions import shown_instructions
from .._platform.windows.state_folder import protect_state_folder
from .._system.checkouts import find_root
from .._system.exits import print_error
from .._system.user_paths import UserPaths
from .._system.windows import console, messages
from .._system.windows.host import FOLDERS
from .._system.windows.processes import KILLED
from .._system.windows.tokens import Token
from .._undo.recorder import Recorder
from .key_renewal_child import RenewalChild
from .program_search import exclude_from_program_search
from .refused_hosts import summary

if TYPE_CHECKING:
    from .._model.plan import UserPolicy
    from .._model.windows.calls import RunCall


def run_in_foreground(verb: str, agent: str, argv: list[str]) -> int:
    own_path = os.environ.get("PATH", "")
    call: RunCall = {"verb": "run" if verb == "run" else "exec", "agent": agent, "argv": argv, "search_path": own_path}
    preparation = prepare(call)
    if "sandbox_file" in preparation:
        return subprocess.call([f"{FOLDERS.system}\\System32\\WindowsSandbox.exe", preparation["sandbox_file"]])
    notes = preparation.get("notes", [])
    if policy := preparation.get("people"):
        paths = UserPaths(agent, policy, preparation["home"])
        call["instructions"] = shown_instructions(paths, policy["patterns"], notes)
    _print_notes(notes)
    with contextlib.ExitStack() as cleanup:
        if preparation.get("renews_keys"):
            cleanup.callback(RenewalChild(agent).finish)
        if policy and policy["workspaces"]:
            return _run_in_checkout(call, policy, preparation["home"])
        return _run(call)


def _run_in_checkout(call: RunCall, policy: UserPolicy, home: str) -> int:
    paths, directory = UserPaths(call["agent"], policy, home), os.path.realpath(os.getcwd())
    paths.require_shareable(directory)
    exclude_from_program_search(list(paths.workspaces))
    root = find_root(directory, paths.is_shareable)
    with Token.of_process() as token:
        protect_state_folder(home, token.user())
    recorder = Recorder(home, root, call["agent"], policy)
    session = CheckoutSession(
        root,
        agent=call["agent"],
        private_git=policy["git"] == "private",
        hide=policy["patterns"],
        inside="",
        is_shareable=paths.is_shareable,
        listed=paths.hidden,
        rules=Rules(policy.get("hold", []), policy.get("report", [])),
    )
    prepared, status = session.begin(), KILLED
    try:
        _print_notes(prepared.notes + recorder.begin(session))
        call["checkout"] = {
            "root": root,
            "directory": directory,
            "git_dir": session.git_dirs().get(root, ""),
            "git_config": prepared.git_config,
            "mounts": prepared.mounts,
            "hidden": prepared.hidden,
            "tracked": session.tracked_matches(),
        }
        status = _run(call)
    finally:
        _print_notes(recorder.end(session, killed=status == KILLED))
    return status


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print_error(note)


def _run(call: RunCall) -> int:
    has_console, sinks = console.is_console(0) and console.is_console(1), (_sink(1), _sink(2))
    if has_console:
        call["console"] = _console_size()
    with Connection(messages.RUN, call) as connection:
        _print_notes(connection.run_reply(*sinks)["notes"])
        with console.raw() if has_console else contextlib.nullcontext():
            connection.feed(messages.INPUT + data for data in (console.keys() if has_console else _piped_input()))
            if has_console:
                connection.feed(_resizes(call["console"]))
            reply = connection.run_reply(*sinks)
        _print_notes(reply["notes"])
        if "refusals" in reply and (note := summary(call["agent"], *reply["refusals"])):
            print_error(note)
        return reply["status"]


def _sink(fd: int) -> Sink:
    return console.Screen(fd).write if console.is_console(fd) else partial(messages.write_all, fd)


def _piped_input() -> Iterator[bytes]:
    with contextlib.suppress(OSError):
        yield from iter(lambda: os.read(0, messages.CHUNK), b"")
    yield b""


def _console_size() -> tuple[int, int]:
    columns, lines = os.get_terminal_size(1)
    return columns, lines


def _resizes(size: tuple[int, int]) -> Iterator[bytes]:
    """Poll the console's size, since Windows reports a change only as an input event."""
    while True:
        time.sleep(0.2)
        if (now := _console_size()) != size:
            size = now
            yield messages.encode(messages.RESIZE, size)
