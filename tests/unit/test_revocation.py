"""A change that revokes something ends the agent's runs, so the answer matters both ways."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._host.revocation import revokes

from .builders import plan_of


def brokering(upstream):
    return {"credentials": {"KEY": {"value": "x", "upstream": upstream, "url_variable": "URL"}}}


def learning(days):
    return {"network": {"learn_until": datetime.now(timezone.utc) + timedelta(days=days)}}


# From the first policy to the second, the agent loses something and gains nothing.
NARROWINGS = {
    "a read grant": ({"files": {"read": "/srv/a"}}, {}),
    "a write grant": ({"files": {"write": "/srv/a"}}, {}),
    "write or read": ({"files": {"write": "/srv/a"}}, {"files": {"read": "/srv/a"}}),
    "a folder or its child": ({"files": {"write": "/srv/a"}}, {"files": {"write": "/srv/a/b"}}),
    "a write grant around a read grant": ({"files": {"write": "/srv/a", "read": "/srv/a/b"}}, {"files": {"read": "/srv/a/b"}}),
    "a hidden path": ({"files": {"read": "/srv/a"}}, {"files": {"read": "/srv/a", "hide": "/srv/a/key"}}),
    "a secret": ({"secrets": {"KEY": "x"}}, {}),
    "a limit": ({}, {"limits": {"cpu": "50%"}}),
    "a limit's value": ({"limits": {"memory": "2G"}}, {"limits": {"memory": "1G"}}),
    "the service": ({"command": "x", "service": True}, {"command": "x"}),
    "an allowed host": ({"network": {"allow": ["a.example", "b.example"]}}, {"network": {"allow": "a.example"}}),
    "an allowed port": ({"network": {"allow": ["a.example", "a.example:22"]}}, {"network": {"allow": "a.example"}}),
    "a denied host": ({"network": {"allow": "*"}}, {"network": {"allow": "*", "deny": "a.example"}}),
    "a host port": ({"network": {"host_ports": 5432}}, {}),
    "a published port": ({"network": {"publish": 8000}}, {}),
    "learning": (learning(2), {}),
    "learning's end": (learning(2), learning(1)),
    "a credential": (brokering("https://api.example"), {}),
    "a credential's path": (brokering("https://api.example"), brokering("https://api.example/v1/messages")),
}


@pytest.mark.parametrize("difference", NARROWINGS)
def test_narrowing_revokes(difference):
    wide, narrow = map(plan_of, NARROWINGS[difference])
    assert revokes(wide, narrow)


@pytest.mark.parametrize("difference", NARROWINGS)
def test_widening_revokes_nothing(difference):
    wide, narrow = map(plan_of, NARROWINGS[difference])
    assert not revokes(narrow, wide)


def test_a_sibling_with_a_shorter_name_is_no_widening():
    assert revokes(plan_of({"files": {"write": "/srv/ab"}}), plan_of({"files": {"write": "/srv/a"}}))


def test_new_code_command_and_environment_revoke_nothing():
    kept = {"files": {"write": "/srv/a", "hide": "/srv/a/key"}, "limits": {"tasks": 8}, "secrets": {"KEY": "x"}}
    old = plan_of({**kept, "command": "old", "environment": {"A": "1"}}, code_digest="old")
    assert not revokes(old, plan_of({**kept, "command": "new"}, code_digest="new"))


@pytest.mark.parametrize("moved", ["https://other.example", "https://api.example:8443"])
def test_moving_a_credential_revokes_its_old_upstream(moved):
    assert revokes(plan_of(brokering("https://api.example")), plan_of(brokering(moved)))


def test_dropping_learning_that_has_ended_revokes_nothing():
    assert not revokes(plan_of(learning(-1)), plan_of({}))


def test_another_spelling_of_a_rule_revokes_nothing():
    assert not revokes(plan_of({"network": {"allow": "A.Example."}}), plan_of({"network": {"allow": "a.example"}}))
