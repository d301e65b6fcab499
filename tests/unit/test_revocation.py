"""A change that revokes something ends the agent's runs, so the answer matters both ways."""

from __future__ import annotations

import copy
import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.revocation import (
    PEOPLE_RULES,
    revokes,
    revokes_from_process,
    takes_away,
)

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
    "a write grant around a read grant": (
        {"files": {"write": "/srv/a", "read": "/srv/a/b"}},
        {"files": {"read": "/srv/a/b"}},
    ),
    "a hidden path": ({"files": {"read": "/srv/a"}}, {"files": {"read": "/srv/a", "hide": "/srv/a/key"}}),
    "a secret": ({"secrets": {"KEY": "x"}}, {}),
    "a waiver": ({"waive": "limits.cpu"}, {}),
    "a person": ({"users": ["alice", "bob"]}, {"users": "alice"}),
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


def test_every_setting_of_peoples_runs_has_a_rule():
    assert plan_of({"users": "alice"})["people"].keys() == PEOPLE_RULES.keys()


def changed(plan, key, value):
    plan = copy.deepcopy(plan)
    *sections, name = key.split(".")
    place = plan["policy"]
    for section in sections:
        place = place.setdefault(section, {})
    place[name] = value
    return plan


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("isolation", "vm"),
        ("image.suite", "trixie"),
        ("files.config", {"/etc/rules": "deny all"}),
        ("unknown", False),
        ("network.unknown", ["a"]),
        ("limits.unknown", 0),
        ("credentials.KEY.unknown", "a"),
    ],
)
def test_a_change_that_is_not_known_to_be_harmless_ends_runs_either_way(key, value):
    old = plan_of(brokering("https://api.example"))
    assert revokes_from_process(old, changed(old, key, value))
    assert revokes_from_process(changed(old, key, value), old)


def test_an_image_that_fails_to_build_leaves_the_agent_on_its_old_one():
    old = plan_of({})
    assert not revokes(old, changed(old, "image.suite", "trixie"))
    assert revokes(old, changed(old, "isolation", "vm"))


def test_an_unknown_setting_for_people_ends_their_runs():
    people = plan_of({"users": "alice"})["people"]
    assert takes_away(people, {**people, "unknown": True})


@pytest.mark.parametrize("difference", ["an allowed host", "a denied host", "a credential", "the service", "a person"])
def test_what_is_withdrawn_live_leaves_other_runs_alone(difference):
    assert not revokes_from_process(*map(plan_of, NARROWINGS[difference]))


def test_a_new_proxy_revokes():
    assert revokes(plan_of({}), plan_of({"network": {"upstream_proxy": "http://proxy.example:3128"}}))


@pytest.mark.parametrize("stored", json.loads(Path(__file__).with_name("plans-0.2.0.json").read_text()))
def test_an_upgrade_with_an_unchanged_policy_revokes_nothing(stored):
    assert not revokes(stored["plan"], plan_of(stored["agent"]))
