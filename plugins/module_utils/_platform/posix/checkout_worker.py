"""The checkout worker's own code, which runs as the person. privileged/worker_process.py starts it."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from ..._git.checkout_session import CheckoutSession
from ..._git.holding.rules import Rules
from ..._git.hook_needs import Surroundings
from ..._git.instructions import find_instructions
from ..._git.signing import Signing
from ..._git.signing_program import Caller
from ..._model.errors import SandboxError
from ..._model.git import GitMount
from ..._model.messages import CheckoutClosed, CheckoutReady, EndRun, NewCopies, NewMatches, WorkerFailed, WorkerMessage
from ..._system.commands import ENVIRONMENT
from ..._system.posix import wire
from ..._undo.recorder import Recorder
from .privileged.worker_process import ENDED, KILLED, MOUNTED, WorkerJob


class Watcher(Protocol):
    """Notices new matches of `files.hide`, on a platform that can mask them in a running sandbox. See MatchWatcher."""

    def can_mount_from(self, folder: str, root: str, has_fuse: bool, /) -> bool: ...

    def now(self, root: str, /) -> int: ...

    def watch(self, folder: str) -> None: ...

    def report_until_readable(
        self,
        channel: socket.socket,
        session: CheckoutSession,
        report: Callable[[list[str]], None],
        mount: Callable[[list[GitMount]], None],
        /,
    ) -> None: ...


def work(job: WorkerJob, new_watcher: Callable[[], Watcher] | None = None) -> None:
    # At shutdown, it still has commits to save.
    signal.signal(signal.SIGTERM, lambda _number, _frame: None)
    os.umask(job.call["umask"])
    os.environ.clear()
    os.environ.update({name: value for name, value in job.call["variables"].items() if name in wire.GIT_VARIABLES})
    os.environ.update(HOME=job.person.home, PATH=f"/usr/local/bin:{ENVIRONMENT['PATH']}", LC_ALL=ENVIRONMENT["LC_ALL"])
    try:
        _share_checkout(job, new_watcher() if new_watcher else None)
    except (SandboxError, OSError) as error:
        _send(job.channel, WorkerFailed(_sendable(str(error))))
    except Exception as error:
        _send(job.channel, WorkerFailed(f"looking after the checkout failed: {error!r}"))


def _share_checkout(job: WorkerJob, watcher: Watcher | None) -> None:
    channel, scope = job.channel, job.scope
    own_path = job.call["variables"].get("PATH", "")
    search_path = scope.paths.search_path(own_path)
    left_out: list[str] = []
    instructions = find_instructions(scope.paths, job.policy["patterns"], left_out)
    if not scope.root:
        _send(channel, CheckoutReady([], [], [], {}, search_path, left_out, [], [], instructions))
        _wait_for_end(channel)
        _send(channel, CheckoutClosed([]))
        return
    recorder = Recorder(scope.paths.home, scope.root, job.call["agent"], job.policy)
    has_fuse = job.policy.get("fuse", False)
    session = CheckoutSession(
        scope.root,
        agent=job.call["agent"],
        private_git=job.policy["git"] == "private",
        hide=job.policy["patterns"],
        inside=scope.inside,
        is_shareable=scope.paths.is_shareable,
        listed=scope.paths.hidden,
        on_folder=watcher.watch if watcher else None,
        surroundings=Surroundings(scope.paths.home, own_path, search_path),
        rules=Rules(job.policy.get("hold", []), job.policy.get("report", [])),
        can_mount_from=lambda folder: not watcher or watcher.can_mount_from(folder, scope.root, has_fuse),
        now=partial(watcher.now, scope.root) if watcher else time.time_ns,
        signing=Signing(_signing_caller(job)) if job.policy.get("sign_commits") else None,
    )
    begun = session.begin()
    ready = CheckoutReady(
        mounts=begun.mounts,
        hidden=begun.hidden,
        git_config=begun.git_config,
        git_dirs=session.git_dirs(),
        search_path=search_path,
        notes=list(map(_sendable, left_out + begun.notes + recorder.begin(session))),
        tracked=[] if scope.inside else session.tracked_matches(),
        repositories=[] if scope.inside else sorted(session.search.repositories),
        instructions=instructions,
    )
    _send(channel, ready)
    session.go_live()
    try:
        if watcher:
            watcher.report_until_readable(
                channel, session, lambda paths: _send(channel, NewMatches(paths)), partial(_mount, channel)
            )
    except (SandboxError, OSError) as error:
        _send(channel, EndRun(_sendable(str(error))))
    notes = recorder.end(session, killed=_wait_for_end(channel) != ENDED)
    _send(channel, CheckoutClosed(list(map(_sendable, notes)), recorder.changes))


def _signing_caller(job: WorkerJob) -> Caller:
    """Return the signing program's environment. Its PATH is the caller's, less the folders that an agent can write."""
    called, paths = job.call["variables"], job.scope.paths
    folders = [folder for folder in called.get("PATH", "").split(":") if os.path.isabs(folder)]
    safe = [folder for folder in folders if not paths.is_agents_to_write(folder)]
    variables = {name: called[name] for name in wire.SIGNING_VARIABLES if name in called}
    return Caller({**os.environ, **variables, "PATH": ":".join([*safe, os.environ["PATH"]])}, paths.is_agents_to_write)


def _mount(channel: socket.socket, mounts: list[GitMount]) -> None:
    """Return once root has mounted these in the sandbox, or the run is over."""
    _send(channel, NewCopies(mounts))
    if channel.recv(1, socket.MSG_PEEK) == MOUNTED:
        channel.recv(1)


def _sendable(note: str) -> str:
    """A note can quote what the agent wrote, and root refuses any string with a NUL."""
    return note.replace("\0", "\\x00")


def encode(message: WorkerMessage) -> bytes:
    return json.dumps([type(message).__name__, message]).encode()


def _send(channel: socket.socket, message: WorkerMessage) -> None:
    # If root has gone, the commits must still be handed back.
    with contextlib.suppress(OSError):
        channel.sendall(wire.frame(encode(message)))


def _wait_for_end(channel: socket.socket) -> bytes:
    try:
        return channel.recv(1)
    except OSError:
        return KILLED
