"""Races and losses that cannot be provoked under Wine, with fakes for the host."""

from __future__ import annotations

import contextlib
from functools import partial
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._broker import run as broker
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.results import CheckResult
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows import state_folder
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import (
    gateways,
    launcher,
    runs,
    shares,
)
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._windows_calls import call_windows


class Job:
    def set_limits(self, limits):
        self.found = limits

    def limits(self):
        return self.found


def plan_with(memory):
    launch = {"account": "agent-bot", "id": 1, "contained": False, "firewall_waived": True}
    return {"name": "bot", "generation": str(memory), "launch": {**launch, "limits": {"memory": memory}}}


@pytest.fixture
def host(monkeypatch):
    """A launcher on fakes. The plan in force has a limit of 1 GiB."""
    in_force, job, new_child = plan_with(1 << 30), Job(), MagicMock()
    manifest = SimpleNamespace(current=in_force, startable_plan=lambda: in_force)
    fakes = {"Child": new_child, "Gateway": MagicMock(), "sign_in": MagicMock(), "Job": lambda: job}
    for name, fake in {**fakes, "installed_digest": str, "_check_token": lambda _token, _agent: []}.items():
        monkeypatch.setattr(launcher, name, fake)
    for module in (launcher, broker):
        monkeypatch.setattr(module, "Manifest", lambda _name: manifest)
    monkeypatch.setattr(runs, "confinement_drift", lambda _plan, _instance: None)
    monkeypatch.setattr(runs, "restore_logon_denials", lambda _account: None)
    monkeypatch.setattr(runs, "run_config", lambda *_arguments: {})
    monkeypatch.setattr(broker, "audit", MagicMock(recording=lambda *_arguments: contextlib.nullcontext()))
    own = launcher.Launcher()

    def run(plan):
        monkeypatch.setattr(broker, "plan_for_run", lambda *_arguments: plan)
        broker.run_agent("bot", "exec", [], None, partial(runs.Run, own, None, MagicMock(), {"verb": "exec"}, {}), {})

    return SimpleNamespace(run=run, job=job, new_child=new_child, stub=new_child.return_value, launcher=own)


def test_a_start_that_a_deploy_overtakes_is_refused_and_leaves_the_new_limits_in_force(host):
    with pytest.raises(SandboxError, match="refusing to start bot"):
        host.run(plan_with(2 << 30))
    assert host.job.limits() == {"memory": 1 << 30}
    assert host.stub.end.called and not host.stub.send.called
    assert host.launcher.snapshot()["runs"] == []
    host.run(plan_with(1 << 30))
    assert host.stub.send.called


def test_no_process_is_started_with_a_faulty_token(host, monkeypatch):
    faulty = CheckResult("process.privileges", False, "it has none", "it has some")
    monkeypatch.setattr(launcher, "_check_token", lambda _token, _agent: [faulty])
    with pytest.raises(SandboxError, match="it has some"):
        host.run(plan_with(1 << 30))
    assert not host.new_child.called


@pytest.mark.parametrize("first_part", [b"", b"done\t" + b"x" * gateways.REFUSALS_BYTES], ids=["late", "too long"])
def test_the_rest_of_a_gateways_reply_does_not_confirm_the_next_command(monkeypatch, first_part):
    monkeypatch.setattr(gateways, "REPLY_SECONDS", 0)
    gateway, child = gateways.Gateway("bot", 1), MagicMock()
    gateway._child = child
    gateway._replies.put(first_part)
    gateway.recent_refusals()
    gateway._replies.put(b"done\n")
    with pytest.raises(SandboxError, match="does not answer"):
        gateway.send({"settings": {}})
    assert child.kill.called


def test_a_run_keeps_its_new_denials_when_an_equal_run_ends(monkeypatch):
    revoke = MagicMock(return_value=[])
    monkeypatch.setattr(shares, "revoke_shares", revoke)
    monkeypatch.setattr(shares, "_apply", MagicMock())
    manager, instance, first = shares.ShareManager(None), SimpleNamespace(name="bot.2"), ["checkout"]
    with manager.sharing(instance, None, first):
        with manager.sharing(instance, None, ["checkout"]):
            pass
        first.append("denial")
        with manager.sharing(instance, None, []):
            revoke.assert_called_with("bot.2", ["checkout", "denial"])


def test_a_stop_fails_when_the_program_that_was_sent_does_not_arrive():
    action = MagicMock()
    action._connection._shell.tmpdir = "C:\\Temp"
    action._execute_module.side_effect = lambda *_arguments, **_options: {
        "answer": '{"needs": ["program"], "kept": ["agents"]}'
    }
    result = call_windows(action, "stop", {"only": None}, {})
    assert action._transfer_file.called and result["failed"] and "Nothing was done" in result["msg"]


@pytest.mark.parametrize("call", ["stop", "resume", "names", "compare"])
def test_a_host_with_another_release_is_sent_this_one_and_asked_again(call):
    action = MagicMock()
    action._connection._shell.tmpdir = "C:\\Temp"
    action._execute_module.side_effect = [{"answer": '{"needs": ["program"]}'}, {"answer": '{"changed": true}'}]
    assert call_windows(action, call, {"only": "bot"}, {}) == {"changed": True}
    assert action._transfer_file.called


@pytest.mark.parametrize("is_granted", [True, False])
def test_a_hidden_path_in_a_persons_home_is_denied_where_a_grant_shows_it(tmp_path, is_granted):
    (secret := tmp_path / "docs/keys").parent.mkdir()
    secret.touch()
    # The deploy denies a host path, whose ACL may not be the person's to change.
    (hosts := tmp_path / "docs/hosts").touch()
    people = {"workspaces": [], "personal": [], "hide": ["~/docs/keys", str(hosts)], "patterns": [], "path": []}
    plan = {"name": "bot", "people": people, "files": {"read": [str(secret.parent)] if is_granted else [], "write": []}}
    found = shares.plan_shares(plan, shares.Person("al", 1, [], str(tmp_path)), {"search_path": ""}, None)
    hidden = [spec["path"] for spec in found.grants.specs(["agent_2"]) if "hide" in spec["modes"]]
    assert hidden == ([str(secret)] if is_granted else [])


@pytest.mark.parametrize("is_link", [False, True])
def test_the_folder_behind_a_linked_state_folder_keeps_its_rights(monkeypatch, tmp_path, is_link):
    monkeypatch.setattr(state_folder, "descriptor_of", lambda _path: SimpleNamespace(is_protected=False))
    monkeypatch.setattr(state_folder, "security", security := MagicMock())
    if is_link:
        (tmp_path / "team").mkdir()
        (tmp_path / ".agent-sandbox").symlink_to("team")
    state_folder.protect_state_folder(str(tmp_path), "S-1-5-21-1-2-3-1001")
    assert security.Secured.called != is_link
