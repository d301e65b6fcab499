"""A host that cannot reach its domain, with a fake for Windows' lookups."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.reconcile import Reconciler
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows import running
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import user_sids
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged.callers import Person
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.windows import security

ALICE, DEVELOPERS, USERS = "S-1-5-21-9-1101", "S-1-5-21-9-1102", ["CORP\\bob", "%CORP\\Developers"]
UNREACHABLE, UNKNOWN = 1789, 1332


def failing(code):
    def fail(_argument):
        error = OSError("the lookup failed")
        error.winerror = code
        raise error

    return fail


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    monkeypatch.setattr(user_sids, "_record_path", lambda agent: str(tmp_path / agent))
    monkeypatch.setattr(user_sids, "agent_names", lambda: ["bot"])
    monkeypatch.setattr(security, "sid_of", lambda name: DEVELOPERS if "developers" in name.lower() else None)
    return lambda: Reconciler(check_mode=False).ensure(user_sids.StoredSids("bot", USERS))


def is_listed(*groups):
    return Person("alice", 1, [ALICE, *groups], "").is_listed(USERS)


def test_away_from_the_domain_the_stored_sids_decide_and_a_deploy_keeps_them(deploy, monkeypatch):
    assert deploy()
    monkeypatch.setattr(security, "sid_of", failing(UNREACHABLE))
    assert not deploy()
    assert is_listed(DEVELOPERS) and not is_listed()


def test_a_name_that_was_never_resolved_lists_nobody(deploy, monkeypatch):
    monkeypatch.setattr(security, "sid_of", failing(UNREACHABLE))
    deploy()
    assert not is_listed(DEVELOPERS)


def test_what_the_domain_says_beats_what_is_stored(deploy, monkeypatch):
    deploy()
    monkeypatch.setattr(security, "sid_of", lambda _name: None)
    assert not is_listed(DEVELOPERS)


def test_only_an_account_that_is_known_to_be_gone_loses_its_run(monkeypatch):
    run = {"record": {"uid": 1, "person": ("alice", 1, [ALICE], "")}}
    monkeypatch.setattr(running, "snapshot", lambda: {"runs": [run]})
    monkeypatch.setattr(security, "name_of", failing(UNREACHABLE))
    assert running.find_person(1).name == "alice"
    monkeypatch.setattr(security, "name_of", failing(UNKNOWN))
    with pytest.raises(SandboxError, match="no longer exists"):
        running.find_person(1)
