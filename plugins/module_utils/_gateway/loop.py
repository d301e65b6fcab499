"""A minimal event loop, with worker threads for blocking calls. asyncio would use a third of the memory budget."""

from __future__ import annotations

import contextlib
import functools
import queue
import selectors
import socket
import threading
from collections.abc import Callable
from typing import Any

READ, WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
MAX_WORKERS = 64


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._watched: dict[socket.socket, tuple[int, Callable[[int], None]]] = {}
        self._jobs: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[tuple[Callable[[], Any], Any]] = queue.SimpleQueue()
        # For each job, what to call with its result.
        self._unfinished: dict[Callable[[], Any], Callable[[Any], None]] = {}
        self._workers = 0
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self.watch(self._wake_reader, READ, self._collect)

    @property
    def wake_fd(self) -> int:
        return self._wake_writer.fileno()

    def watch(self, sock: socket.socket, events: int, handler: Callable[[int], None]) -> None:
        if not events:
            self.forget(sock)
            return
        before = self._watched.get(sock, (0,))[0]
        if events != before:
            (self._selector.modify if before else self._selector.register)(sock, events, sock)
        self._watched[sock] = events, handler

    def forget(self, sock: socket.socket) -> None:
        """Stop watching a socket. Call this before closing it."""
        if self._watched.pop(sock, None):
            self._selector.unregister(sock)

    def turn(self, timeout: float | None) -> None:
        for key, events in self._selector.select(timeout):
            # An earlier handler of this turn may have closed it.
            if watched := self._watched.get(key.data):
                watched[1](events & watched[0])

    def in_thread(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Run `work` in a worker thread, and then call `then` in the loop's thread with the result or the exception."""
        # A new object, since the same function may be given twice.
        job = functools.partial(work)
        self._unfinished[job] = then
        self._jobs.put(job)
        if self._workers < min(len(self._unfinished), MAX_WORKERS):
            threading.Thread(target=self._work, daemon=True).start()
            self._workers += 1

    @property
    def has_jobs(self) -> bool:
        return bool(self._unfinished)

    def fail_jobs(self, error: Exception) -> None:
        """Call this in the child of a fork, which has none of the worker threads."""
        lost, self._unfinished = self._unfinished, {}
        self._jobs, self._results, self._workers = queue.SimpleQueue(), queue.SimpleQueue(), 0
        for then in lost.values():
            then(error)

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            try:
                self._results.put((job, job()))
            except Exception as error:
                self._results.put((job, error))
            del job
            with contextlib.suppress(BlockingIOError):
                self._wake_writer.send(b"\0")

    def _collect(self, _events: int) -> None:
        self._wake_reader.recv(4096)
        while not self._results.empty():
            job, result = self._results.get()
            self._unfinished.pop(job)(result)
