"""The words in which a deploy's diff says what changes. The scenario lifecycle checks them on a host."""

from __future__ import annotations

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import rollout
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.overview import _agent_lines, _differences, _summary
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.lines import Line
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.reconcile import Change
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._short_diff import readable_diff

from tests.unit.builders import plan_of

KEY = {"upstream": {"host": "api.example"}, "header": "x-api-key"}


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        ({"users": ["alice", "bob"]}, {"users": ["%staff", "alice"]}, ["users gains %staff", "users loses bob"]),
        ({}, {"network": {"host_ports": [11434]}}, ["network.host_ports gains 11434"]),
        ({"files": {"hide": ["*", "!a"]}}, {"files": {"hide": ["!a", "*"]}}, ["files.hide has another order"]),
        ({"limits": {"memory": 1 << 30}}, {"limits": {}}, ["limits.memory 1024M -> not set"]),
        ({"command": ["a", "b c"]}, {"command": ["b c", "a"]}, ["command a 'b c' -> 'b c' a"]),
        ({"sign_commits": True}, {"sign_commits": False}, ["sign_commits true -> false"]),
        ({"credentials": {}}, {"credentials": {"KEY": KEY}}, ["credentials gains KEY for api.example"]),
        (
            {"credentials": {"KEY": KEY}},
            {"credentials": {"KEY": {**KEY, "upstream": {"host": "other.example"}}}},
            ["credentials.KEY.upstream.host api.example -> other.example"],
        ),
        ({"files": {"config": {"~/a": {}}}}, {"files": {"config": {"~/a": "text"}}}, ["files.config changes ~/a"]),
        ({}, {"files": {"read": []}}, []),
        (
            {"credentials": {"KEY": {**KEY, "push": ["refs/heads/a"]}}},
            {"credentials": {"KEY": KEY}},
            ['credentials.KEY.push ["refs/heads/a"] -> no limit'],
        ),
        (
            {"schedule": "daily", "timeout": 60},
            {"schedule": "", "timeout": 0},
            ["schedule daily -> false", "timeout 1m -> false"],
        ),
    ],
)
def test_a_change_is_told_in_the_policys_terms(old, new, rows):
    assert [" ".join(row) for row in _differences(old, new)] == rows


def test_only_edits_in_place_keep_their_diff_unless_verbose():
    changes = ["create /a", "create /b", "update /edited", "update policy of bot", "remove keys of alice"]
    overview, rest, *diffs = readable_diff(["bot: changed"], changes, changes, is_verbose=False)
    assert (overview, diffs) == ({"prepared": "bot: changed\n"}, ["update /edited"])
    assert "create 2 " in rest["prepared"] and "remove keys of alice" in rest["prepared"]
    assert readable_diff(["bot: changed"], changes, changes, is_verbose=True) == [overview, *changes]
    assert readable_diff([], [], [], is_verbose=False) == []


def test_a_change_to_a_file_of_the_hosts_is_named():
    changes = ["create /a", Change(Line("/etc/bash.bashrc", "ours").key, None, {}).summary(), "create package nftables"]
    [paragraph] = readable_diff([], changes, changes, is_verbose=False)
    assert "create 1 " in paragraph["prepared"]
    assert paragraph["prepared"].splitlines()[2:] == [f"  {change}" for change in changes[1:]]


@pytest.mark.parametrize("stored", json.loads(Path(__file__).with_name("plans-0.2.0.json").read_text()))
def test_an_upgrade_with_an_unchanged_policy_shows_no_change(stored):
    assert list(_differences(stored["plan"]["policy"], plan_of(stored["agent"])["policy"])) == []


def test_a_new_agents_summary_has_what_loosens_its_sandbox():
    rows = dict(_summary(plan_of({"waive": ["limits.cpu"], "git": "shared"})))
    assert (rows["waive"], rows["git"]) == ("limits.cpu", "shared")
    assert not {"waive", "git"} & dict(_summary(plan_of({}))).keys()


def test_an_install_and_each_replaced_secret_are_named(monkeypatch):
    plan = plan_of({"install": {"command": ["make", "all"]}})
    stored, coming = {"secrets": {"SAME": "1", "OTHER": "old", "GONE": "3"}}, {"secrets": {"SAME": "1", "OTHER": "new"}}
    monkeypatch.setattr(rollout, "read_stored", lambda _agent, store: stored.get(store, {}))
    due = object.__new__(rollout.Rollout)
    vars(due).update(name="bot", plan=plan, manifest=SimpleNamespace(current=plan), to_prepare=plan["prepare"])
    vars(due).update(restart_cause=None, _builder=SimpleNamespace(secrets_of=lambda _agent, store: coming.get(store)))
    lines = _agent_lines(due, SimpleNamespace(runs=lambda _agent: []))
    assert lines == ["bot: changed", "  secrets  OTHER gets a new value", "  Its install runs: make all"]
