"""Runs the parts of a search in child processes, so that one that hangs on a dead server can be left behind."""

from __future__ import annotations

import contextlib
import json
import os
import selectors
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

AT_ONCE = 16
MOST_BYTES = 256 << 10


class Job:
    def __init__(self, what: str, work: Callable[[], Iterable[object]]) -> None:
        """`work` runs in the child. What it yields comes back as JSON, even if it hangs afterwards."""
        self.what, self._work = what, work
        # Why the results are incomplete, or None.
        self.error: str | None = "the search ran out of time before it got there"
        self.pid, self.deadline, self.output = 0, 0.0, b""

    @property
    def results(self) -> list[Any]:
        return [message["result"] for message in self._messages() if "result" in message]

    def _messages(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output.split(b"\n")[:-1]]

    def _run(self) -> Iterator[dict[str, object]]:
        try:
            yield from ({"result": result} for result in self._work())
        except OSError as error:
            yield {"error": error.strerror or str(error)}

    def start(self) -> int:
        """Return the descriptor from which to read the child's output."""
        ours, theirs = os.pipe()
        self.pid = os.fork()
        if self.pid:
            os.close(theirs)
            return ours
        try:
            # A child that hangs must hold none of Ansible's streams, or the task would wait for it.
            os.closerange(0, theirs)
            os.closerange(theirs + 1, os.sysconf("SC_OPEN_MAX"))
            # Only the exit closes the pipe, so the parent never waits for a child that the person has stopped.
            with open(theirs, "w", encoding="ascii", buffering=1, closefd=False) as stream:
                stream.writelines(f"{json.dumps(message)}\n" for message in self._run())
            os._exit(0)
        finally:
            os._exit(1)

    def collect(self) -> None:
        """Call this at the end of the output, which means that the child has exited."""
        if os.waitpid(self.pid, 0)[1]:
            self.error = "its search failed or was killed"
        else:
            self.error = next((message["error"] for message in self._messages() if "error" in message), None)

    def abandon(self, error: str) -> None:
        """Nobody waits for the child, since a process that hangs in the kernel may not die at once."""
        self.error = error
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


def run_jobs(jobs: list[Job], seconds_each: float, deadline: float) -> None:
    """Return by `deadline`, a time of the monotonic clock."""
    waiting = deque(jobs)
    with selectors.PollSelector() as selector:
        while True:
            while waiting and len(selector.get_map()) < AT_ONCE and time.monotonic() < deadline:
                job = waiting.popleft()
                job.deadline = min(deadline, time.monotonic() + seconds_each)
                selector.register(job.start(), selectors.EVENT_READ, job)
            if not (running := list(selector.get_map().values())):
                return
            timeout = min(key.data.deadline for key in running) - time.monotonic()
            readable = {key.fd for key, _events in selector.select(timeout)}
            for key in running:
                if _advance(key.data, key.fd, key.fd in readable):
                    selector.unregister(key.fd)
                    os.close(key.fd)


def _advance(job: Job, fd: int, is_readable: bool) -> bool:
    """Return True if the job is over."""
    if is_readable:
        if not (data := os.read(fd, MOST_BYTES)):
            job.collect()
            return True
        job.output += data
    if len(job.output) > MOST_BYTES:
        job.abandon("it has more than can be listed")
    elif not is_readable and time.monotonic() >= job.deadline:
        job.abandon("it did not answer in time")
    else:
        return False
    return True
