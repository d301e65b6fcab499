"""The helper's intake, with real processes and sockets. The account database and the callers' uids are fakes."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import time
from pathlib import Path

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged import call_reader, intake
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged.forking import fork
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.posix import wire

from tests.lab.agents import eventually

LISTED, FIRST_UNLISTED, FIRST_SLOW = 1000, 1001, 2000
CALL = {"agent": "", "directory": "/", "umask": 0o22, "terminals": [False] * 3, "variables": {}}
QUERY = wire.frame(json.dumps({**CALL, "verb": "query", "argv": ["list"]}).encode())


def authorise(uid):
    if uid >= FIRST_SLOW:
        time.sleep(5)
    if uid != LISTED:
        time.sleep(0.3)
        raise SandboxError("not listed")
    return "a person"


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """A caller's uid is the start of its socket's name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(call_reader, "_authorise", authorise)
    monkeypatch.setattr(call_reader, "LOOKUP_SECONDS", 1)
    monkeypatch.setattr(call_reader, "CALL_SECONDS", 0.3)
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind("socket")
        listener.listen(100)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        server = intake.Intake(
            listener,
            theirs,
            lambda caller: int(caller.getpeername().split("-")[0]),
            lambda words, _person: {"text": words[0]},
            lambda: False,
        )
        pid = fork(server.serve, close=[ours])

        def connect_as(uid, data=b""):
            channel = stack.enter_context(socket.socket(socket.AF_UNIX))
            channel.bind(f"{uid}-{os.urandom(4).hex()}")
            channel.connect("socket")
            channel.settimeout(20)
            if data:
                channel.sendall(data)
            return channel

        connect_as.intake_pid = pid
        yield connect_as
    os.waitpid(pid, 0)


def answer(channel):
    return wire.receive(channel)[0]


def test_slow_lookups_hold_up_no_known_account_and_are_given_up(connect):
    assert answer(connect(LISTED, QUERY)) == {"text": "list"}
    slow = [connect(FIRST_SLOW + number) for number in range(intake.MOST_READERS_FOR_UNKNOWN + 1)]
    assert answer(connect(LISTED, QUERY)) == {"text": "list"}
    assert not select.select(slow[-1:], [], [], 0)[0]
    assert "account database did not answer" in answer(slow[0])["refused"]


def test_the_time_limit_is_for_the_whole_call(connect):
    channel = connect(LISTED, (1000).to_bytes(8, "big"))
    with contextlib.suppress(ConnectionError):
        for _byte in range(200):
            channel.sendall(b"x")
            time.sleep(0.02)
        pytest.fail("it kept reading")
    assert "did not arrive within" in answer(channel)["refused"]


def test_readers_that_are_no_longer_needed_leave_no_zombies(connect):
    for channel in [connect(FIRST_UNLISTED + number) for number in range(intake.MOST_READERS_FOR_UNKNOWN)]:
        assert "refused" in answer(channel)
    children = Path(f"/proc/{connect.intake_pid}/task/{connect.intake_pid}/children")
    eventually(lambda: len(children.read_text().split()) <= intake.MOST_IDLE_READERS)
