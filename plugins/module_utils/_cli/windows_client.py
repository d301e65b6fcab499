"""`run` and `exec`, in the caller's own process. It opens the checkout, passes on the streams, and brings commits home."""

from __future__ import annotations

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._git.checkout_session import CheckoutSession
from .._model.paths import is_within
from .._platform.windows.helper_client import Call, Sink, ask
from .._system.checkouts import find_root
from .._system.exits import print_error
from .._system.user_paths import UserPaths
from .._system.windows import console, messages
from .._system.windows.host import FOLDERS
from .._system.windows.processes import KILLED


def run_in_foreground(verb: str, agent: str, words: list[str]) -> int:
    request: dict[str, Any] = {"agent": agent, "how": verb, "words": words, "path": os.environ.get("PATH", "")}
    terms = ask("terms", **request)
    if "sandbox_file" in terms:
        return subprocess.call([f"{FOLDERS.system}\\System32\\WindowsSandbox.exe", terms["sandbox_file"]])
    if not terms.get("people") or not terms["people"]["workspaces"]:
        return _run(request)
    places, directory = UserPaths(agent, terms["people"], terms["home"]), os.path.realpath(os.getcwd())
    places.require_shareable(directory)
    _find_no_program_in(list(places.workspaces))
    root, is_private = find_root(directory, places.is_shareable), terms["people"]["git"] == "private"
    visit = CheckoutSession(
        root,
        agent=agent,
        private_git=is_private,
        hide=terms["people"]["patterns"],
        inside="",
        is_shareable=places.is_shareable,
        listed=places.hidden,
    )
    opening, status = visit.begin(), KILLED
    try:
        _tell(opening.notes)
        checkout = {
            "root": root,
            "directory": directory,
            "git_dir": visit.git_dirs().get(root),
            "tracked": visit.tracked_matches(),
            **opening._asdict(),
        }
        status = _run({**request, "checkout": checkout})
    finally:
        _tell(visit.end(killed=status == KILLED))
    return status


def _find_no_program_in(workspaces: list[str]) -> None:
    """Windows looks for a program in the current folder first, so the person would run a git.exe that the agent wrote."""
    os.chdir(FOLDERS.system)
    folders = [folder for folder in os.environ.get("PATH", "").replace('"', "").split(";") if os.path.isabs(folder)]
    safe = [
        folder
        for folder in folders
        if not any(is_within(os.path.realpath(folder), workspace) for workspace in workspaces)
    ]
    os.environ.update(PATH=";".join(safe), NoDefaultCurrentDirectoryInExePath="1")


def _tell(notes: list[str]) -> None:
    for note in notes:
        print_error(note)


def _run(request: dict[str, Any]) -> int:
    size = list(os.get_terminal_size(1)) if console.is_console(0) and console.is_console(1) else None
    sinks = _sink(1), _sink(2)
    with Call("run", **request, console=size) as call:
        _tell(call.answer(*sinks)["notes"])
        with console.raw() if size else contextlib.nullcontext():
            call.feed(messages.INPUT + keys for keys in (console.keys() if size else _input()))
            if size:
                call.feed(_sizes(size))
            answer = call.answer(*sinks)
        _tell(answer["notes"])
        return int(answer["status"])


def _sink(fd: int) -> Sink:
    return console.Screen(fd).write if console.is_console(fd) else partial(messages.write_all, fd)


def _input() -> Iterator[bytes]:
    with contextlib.suppress(OSError):
        yield from iter(lambda: os.read(0, messages.CHUNK), b"")
    yield b""


def _sizes(size: list[int]) -> Iterator[bytes]:
    """Windows tells of a new size only among the keys."""
    while True:
        time.sleep(0.2)
        if (now := list(os.get_terminal_size(1))) != size:
            size = now
            yield messages.encode(messages.RESIZE, size)
