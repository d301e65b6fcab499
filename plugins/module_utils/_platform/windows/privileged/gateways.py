"""The helper's side of the gateways. Each instance has one, for as long as it has runs."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Iterator

from ...._model.errors import SandboxError
from ...._model.layout import REFUSALS_BYTES, agent_of
from ...._model.stores import PersonalSettings
from ...._model.windows.calls import GatewayCommand
from ...._model.windows.layout import GATEWAY_ACCOUNT
from ...._state.gateway_config import loopback_gateway_config
from ...._state.log_files import LogWriter, gateway_log
from ...._state.manifest import Manifest
from ...._state.stores import Stores
from ...._system.windows import messages
from .accounts import sign_in
from .child_process import Child

REPLY_SECONDS = 60
# The second process is its console.
LIMITS = {"memory": 512 << 20, "tasks": 2}


class Gateway:
    def __init__(self, instance: str, number: int) -> None:
        self._instance, self.number, self._lock = instance, number, threading.RLock()
        self._child: Child | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._users = 0
        # The hash of the config that the process has confirmed, or None while it does not run.
        self.config_hash: str | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
        try:
            self.apply_current_plan()
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users and self._child:
                    with contextlib.suppress(SandboxError):
                        self.send({"end": True})
                    self._kill()

    def apply_current_plan(self) -> None:
        """Start the process if it is needed, and give it the plan in force. Kill it if it does not confirm that."""
        with self._lock:
            if not self._users:
                return
            try:
                config = loopback_gateway_config(self._instance, Manifest(agent_of(self._instance)).current)
                if not self._child:
                    self._start()
                if self.config_hash != config["stamp"]:
                    self.send({"settings": config["settings"]})
                    self.config_hash = config["stamp"]
            except (SandboxError, OSError):
                self._kill()
                raise

    def update(self, personal: PersonalSettings) -> None:
        with contextlib.suppress(SandboxError):
            self.send({"personal": personal})

    def recent_refusals(self) -> str:
        """Return a line for each, unparsed. A run ends as usual if the gateway does not answer."""
        try:
            return self.send({"refusals": True}).decode(errors="replace").replace("\t", "\n")
        except SandboxError:
            return ""

    def send(self, command: GatewayCommand) -> bytes:
        """Return what follows the gateway's confirmation on its line.

        A gateway that does not confirm is killed, or its late reply would pass for that of the next command.
        """
        with self._lock:
            reply = b"it has ended"
            if self._child:
                self._child.send(messages.encode(messages.CONFIG, command))
                try:
                    reply = b""
                    while not reply.endswith(b"\n") and len(reply) <= REFUSALS_BYTES:
                        reply += self._replies.get(timeout=REPLY_SECONDS)
                except queue.Empty:
                    reply = b"it hangs"
            if not (reply.startswith(b"done") and reply.endswith(b"\n")):
                self._kill()
                raise SandboxError(f"the gateway does not answer: {reply.decode(errors='replace').strip()}")
            return reply.removeprefix(b"done")

    def _start(self) -> None:
        replies = self._replies = queue.SimpleQueue()
        argv = ["_gateway", agent_of(self._instance), str(self.number)]
        with sign_in(GATEWAY_ACCOUNT) as token:
            self._child = Child(token, argv, replies.put, LogWriter(gateway_log(self._instance)).feed, limits=LIMITS)
        stores = Stores.of_instance(self._instance)
        try:
            records = {name: self._child.hand_over(fd) for name, fd in stores.open_records().items()}
        finally:
            threading.Thread(target=self._restart_when_ended, args=(self._child, replies), daemon=True).start()
        self._child.send(messages.encode(messages.CONFIG, {"records": records}))
        self.send({"personal": stores.personal_settings()})

    def _kill(self) -> None:
        child, self._child, self.config_hash = self._child, None, None
        if child:
            child.kill()

    def _restart_when_ended(self, child: Child, replies: queue.SimpleQueue[bytes]) -> None:
        status = child.wait()
        child.await_output()
        replies.put(f"it has ended with status {status}. See {gateway_log(self._instance)}\n".encode())
        with self._lock:
            if self._child is child:
                self._kill()
        time.sleep(1)
        with contextlib.suppress(SandboxError, OSError):
            self.apply_current_plan()
