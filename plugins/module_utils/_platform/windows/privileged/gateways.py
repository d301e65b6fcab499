"""The helper's side of the gateways: one runs for each instance, for as long as the instance has runs."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.windows import layout as names
from ...._state.gateway_config import loopback_gateway_config
from ...._state.log_files import LogWriter, gateway_log
from ...._state.manifest import Manifest
from ...._system.windows import messages
from .accounts import sign_in
from .child_process import Child

ANSWER_SECONDS = 60
# The second process is its console.
LIMITS = {"memory": 512 << 20, "tasks": 2}


class Gateway:
    def __init__(self, instance: str, number: int) -> None:
        self._instance, self.number, self._turn = instance, number, threading.RLock()
        self._child: Child | None = None
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._users = 0
        # Of the orders that it has confirmed. None while it does not run.
        self.stamp: str | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with self._turn:
            self._users += 1
        try:
            self.bring_into_line()
            yield
        finally:
            with self._turn:
                self._users -= 1
                if not self._users and self._child:
                    with contextlib.suppress(SandboxError):
                        self.tell({"end": True})
                    self._end()

    def bring_into_line(self) -> None:
        """With the plan in force. One that cannot be told is ended."""
        with self._turn:
            if not self._users:
                return
            try:
                orders = loopback_gateway_config(self._instance, Manifest(layout.agent_of(self._instance)).current)
                if not self._child:
                    self._start()
                if self.stamp != orders["stamp"]:
                    self.tell(orders)
                    self.stamp = orders["stamp"]
            except (SandboxError, OSError):
                self._end()
                raise

    def tell(self, orders: dict[str, Any]) -> None:
        with self._turn:
            answer = b"it has ended"
            if self._child:
                self._child.tell(messages.encode(messages.ORDERS, orders))
                try:
                    answer = self._answers.get(timeout=ANSWER_SECONDS)
                except queue.Empty:
                    answer = b"it hangs"
            if answer != b"done\n":
                raise SandboxError(f"the gateway does not answer: {answer.decode(errors='replace').strip()}")

    def _start(self) -> None:
        answers = self._answers = queue.SimpleQueue()
        words = ["_gateway", layout.agent_of(self._instance), str(self.number)]
        with sign_in(names.GATEWAY_ACCOUNT) as token:
            self._child = Child(token, words, answers.put, LogWriter(gateway_log(self._instance)).feed, limits=LIMITS)
        threading.Thread(target=self._watch, args=(self._child, answers), daemon=True).start()

    def _end(self) -> None:
        child, self._child, self.stamp = self._child, None, None
        if child:
            child.kill()

    def _watch(self, child: Child, answers: queue.SimpleQueue[bytes]) -> None:
        status = child.wait()
        child.await_output()
        answers.put(f"it has ended with status {status}. See {gateway_log(self._instance)}".encode())
        with self._turn:
            if self._child is child:
                self._end()
        time.sleep(1)
        with contextlib.suppress(SandboxError, OSError):
            self.bring_into_line()
