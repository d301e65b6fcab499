"""A command can end, and its stub with it, before the helper has taken its next step."""

from __future__ import annotations

import signal
import socket
import subprocess

from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged import runs
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.posix import wire


class QuickSandbox:
    def __init__(self):
        self._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        self.pid = self._process.pid
        self.channel, self._stubs_end = socket.socketpair()

    def run_and_end(self):
        with self._stubs_end:
            self._stubs_end.sendall(b"status 768\n")
        self._process.communicate()


def test_its_status_reaches_the_caller(monkeypatch):
    sandbox = QuickSandbox()
    monkeypatch.setattr(signal, "signal", lambda *_arguments: None)
    monkeypatch.setattr(runs._Run, "_build", lambda _run, _cleanup: sandbox)
    monkeypatch.setattr(runs._Run, "_start", lambda _run, _sandbox, _variables: sandbox.run_and_end())
    plan = {
        "name": "bot",
        "launch": {"id": 1, "view": [], "directory": "/", "environment": {}, "secrets": [], "placeholders": {}},
    }
    ours, theirs = socket.socketpair()
    ours.settimeout(5)
    with ours, theirs, sandbox.channel:
        runs._Run(theirs, wire.Call("exec", "bot", "/", 0, [False] * 3, {}, ["true"]), None, plan).run_to_end()
        assert [wire.receive(ours)[0] for _message in range(2)] == [{"status": 768}, {"notes": []}]
