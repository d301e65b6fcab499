"""A change that revokes something ends the agent's runs, so the answer matters both ways."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._host.rollout import revokes

from .builders import plan_of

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
