"""How a gateway or a publisher gives way. The scenario `upgrade` tests that under systemd."""

from __future__ import annotations

import os
import signal
import socket
import threading

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway import retirement as module
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.loop import Loop
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.process import Daemon
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.posix import wire


@pytest.fixture
def forks(monkeypatch):
    """Count the forks, and go on as the child. The test process gets its signal handlers back."""
    made = []
    monkeypatch.setattr(os, "fork", lambda: made.append(1) or 0)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    yield made
    signal.set_wakeup_fd(-1)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(
    ("may_linger", "signals", "is_in_use", "goes_on"),
    [
        (True, [], False, True),
        (True, [signal.SIGTERM], True, True),
        (True, [signal.SIGTERM], False, False),
        (True, [signal.SIGINT], True, False),
        (True, [signal.SIGTERM, signal.SIGTERM], True, False),
        (False, [signal.SIGTERM], True, False),
    ],
)
def test_only_a_first_term_under_systemd_waits_for_connections(forks, may_linger, signals, is_in_use, goes_on):
    retirement = module.Retirement(Loop(), may_linger)
    for number in signals:
        signal.raise_signal(number)
        retirement.goes_on(is_in_use)
    assert retirement.goes_on(is_in_use) == goes_on
    assert len(forks) <= 1


def test_a_connection_cannot_keep_it_for_ever(forks, monkeypatch):
    retirement = module.Retirement(Loop(), may_linger=False)
    retirement.begin()
    assert retirement.goes_on(is_in_use=True) and not forks
    monkeypatch.setattr(module, "LONGEST_SECONDS", -1)
    assert not retirement.goes_on(is_in_use=True)


def test_the_fork_waits_for_a_job_and_then_fails_it(forks, monkeypatch):
    loop, results, release = Loop(), [], threading.Event()
    retirement = module.Retirement(loop, may_linger=True)
    # Its thread stays blocked, as if it had been left in the parent.
    loop.in_thread(release.wait, results.append)
    retirement.begin()
    monkeypatch.setattr(module, "JOBS_SECONDS", 1000)
    assert retirement.goes_on(is_in_use=True) and not forks
    monkeypatch.setattr(module, "JOBS_SECONDS", -1)
    assert retirement.goes_on(is_in_use=True) and forks
    assert isinstance(results.pop(), OSError)
    loop.in_thread(lambda: "later", results.append)
    loop.turn(30)
    release.set()
    assert results == ["later"]


@pytest.mark.parametrize(("is_outdated", "answer"), [(False, b"second"), (True, b"first")])
def test_an_outdated_gateway_confirms_no_new_policy(tmp_path, monkeypatch, is_outdated, answer):
    monkeypatch.chdir(tmp_path)
    start = {"agent": "bot", "settings": {}, "stamp": "first", "personal": {}}
    daemon = Daemon(start, {}, None, lambda _address: False)
    with socket.create_server("calls", family=socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as root:
        daemon.serve_calls(listener, lambda: is_outdated)
        root.settimeout(10)
        root.connect("calls")
        wire.call_gateway(root, {"agent": "bot", "settings": {}, "stamp": "second"})
        daemon.gateway.loop.turn(10)
        assert root.recv(64) == answer
