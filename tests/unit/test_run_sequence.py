"""The shared run sequence and instance maker, with real records on disk and a fake platform."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._broker import instances
from ansible_collections.aiagent.sandbox.plugins.module_utils._broker.run import run_agent
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.host_files import Directory
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.results import CheckResult
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged.run_session import RunSession
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.instances import Instance
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.manifest import Manifest
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.posix import wire

PLAN = {
    "name": "bot",
    "generation": "a",
    "policy": {},
    "launch": {"id": 900, "command": ["bot"]},
    "network": {"allow": ["a.example"]},
    "people": {"users": ["alice"]},
}
STEPS = ["open_checkout", "share_checkout", "start", "check_confinement", "connect", "admit", "attend"]


def person(name):
    return SimpleNamespace(name=name, uid=1000, is_listed=lambda users: name in users)


@pytest.fixture(autouse=True)
def deployed(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "STATE", str(tmp_path))
    monkeypatch.setattr(instances, "host_lock", lambda needed: contextlib.nullcontext())
    monkeypatch.setattr(instances, "reserved_ids", lambda _manifests: {900})
    Manifest("bot").switch_to(PLAN)


class Maker:
    def __init__(self):
        self.kinds = {"directory": Directory}

    def free_ids(self, reserved):
        return (number for number in range(900, 999) if number not in reserved)

    def resources(self, instance, number):
        return [{"kind": "directory", "path": f"{layout.STATE}/home-{number}"}]

    def is_intact(self, instance, wanted):
        return os.path.isdir(wanted[0]["path"])

    def clear_outdated(self, instance, wanted):
        return []


class Backend:
    """Records its steps. `during` maps a step to what happens in it."""

    def __init__(self, **during):
        self.steps, self._during = [], during

    def begin(self, _plan, cleanup):
        cleanup.callback(self.steps.append, "finish")
        return self

    def instance_maker(self):
        return Maker()

    def __getattr__(self, step):
        def take_step(*_arguments):
            self.steps.append(step)
            return self._during.get(step, list)()

        return take_step


@pytest.mark.parametrize(("caller", "steps"), [(person("alice"), STEPS), (None, STEPS[2:])], ids=["person", "root"])
def test_the_steps_come_in_order(caller, steps):
    backend = Backend(attend=lambda: "outcome")
    assert run_agent("bot", "run", [], caller, backend.begin, {}) == "outcome"
    assert backend.steps == [*steps, "finish"]


def test_nothing_is_made_for_somebody_who_is_not_listed():
    backend = Backend()
    with pytest.raises(SandboxError) as refusal:
        run_agent("bot", "run", [], person("carol"), backend.begin, {})
    assert (refusal.value.code, backend.steps) == ("not-authorised", [])


def stop():
    halt_file = Path(layout.halt_file("bot"))
    halt_file.parent.mkdir(exist_ok=True)
    halt_file.write_text("{}")


def narrow_the_network():
    Manifest("bot").switch_to({**PLAN, "network": {"allow": []}})


@pytest.mark.parametrize(
    ("during", "reason"),
    [
        ({"check_confinement": lambda: [CheckResult("files.read", False, "", "it sees /")]}, "files.read: it sees /"),
        ({"connect": stop}, "stopped by an administrator"),
        ({"connect": narrow_the_network}, "changed just now"),
    ],
    ids=["confinement", "stop", "deploy"],
)
def test_the_agent_is_not_admitted_after_a_failed_check_or_a_late_change(during, reason):
    backend = Backend(**during)
    with pytest.raises(SandboxError, match=f"refusing to start bot: .*{reason}"):
        run_agent("bot", "run", [], person("alice"), backend.begin, {})
    assert "admit" not in backend.steps and backend.steps[-1] == "finish"


def test_an_instance_keeps_its_number_and_is_repaired(tmp_path):
    assert instances.ensure_instance("bot", "alice", 1000, Maker()).number == 901
    (tmp_path / "home-901").rmdir()
    assert instances.ensure_instance("bot", "alice", 1000, Maker()).number == 901
    assert (tmp_path / "home-901").is_dir()


def test_an_instance_is_recorded_before_it_is_made(tmp_path):
    (tmp_path / "home-901").touch()
    with pytest.raises((SandboxError, OSError)):
        instances.ensure_instance("bot", "alice", 1000, Maker())
    assert Instance.of("bot", "alice", 1000).resources == Maker().resources(None, 901)


def test_no_run_takes_a_half_made_instance_where_only_the_record_is_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(Maker, "is_intact", lambda *_arguments: True)
    (tmp_path / "home-901").touch()
    with pytest.raises((SandboxError, OSError)):
        instances.ensure_instance("bot", "alice", 1000, Maker())
    (tmp_path / "home-901").unlink()
    instances.ensure_instance("bot", "alice", 1000, Maker())
    assert (tmp_path / "home-901").is_dir()
    assert not Instance.of("bot", "alice", 1000).pending


def test_no_instance_is_made_of_an_agent_that_has_been_removed(tmp_path):
    with pytest.raises(SandboxError) as refusal:
        instances.ensure_instance("gone", "alice", 1000, Maker())
    assert refusal.value.code == "agent-unknown" and not (tmp_path / "home-901").exists()


@pytest.fixture
def session(monkeypatch):
    """Yields root's session, and the client's end of its socket."""
    monkeypatch.setattr(signal, "signal", lambda *_arguments: None)
    client, caller = socket.socketpair()
    client.settimeout(5)
    call = {"verb": "run", "agent": "bot", "argv": [], "directory": "/", "umask": 0}
    with client:
        yield RunSession(caller, call, None, None), client


def test_the_status_of_a_command_that_has_already_ended_reaches_the_caller(session):
    root, client = session
    channel, stub = socket.socketpair()
    with channel:
        with stub:
            stub.sendall(b"status 768\n")
        root.run(Backend(attend=lambda: root.relay(SimpleNamespace(channel=channel))).begin)
    assert [wire.receive(client)[0] for _message in range(2)] == [{"status": 768}, {"notes": []}]


def test_a_late_refusal_reaches_the_caller_with_its_code(session):
    root, client = session
    root.run(Backend(connect=stop).begin)
    assert wire.receive(client)[0]["code"] == "agent-halted"
