"""The words in which a deploy's diff says what changes. The scenario lifecycle checks them on a host."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.overview import _differences
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._short_diff import readable_diff

KEY = {"upstream": "https://api.example", "header": "x-api-key"}


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        ({"users": ["alice", "bob"]}, {"users": ["%staff", "alice"]}, ["users gains %staff", "users loses bob"]),
        ({}, {"network": {"host_ports": [11434]}}, ["network.host_ports gains 11434"]),
        ({"files": {"hide": ["*", "!a"]}}, {"files": {"hide": ["!a", "*"]}}, ["files.hide has another order"]),
        ({"limits": {"memory": 1 << 30}}, {"limits": {}}, ["limits.memory 1024M -> not set"]),
        ({"command": ["a", "b c"]}, {"command": ["b c", "a"]}, ["command a 'b c' -> 'b c' a"]),
        ({"sign_commits": True}, {"sign_commits": False}, ["sign_commits true -> false"]),
        ({"credentials": {}}, {"credentials": {"KEY": KEY}}, ["credentials gains KEY"]),
        (
            {"credentials": {"KEY": KEY}},
            {"credentials": {"KEY": {**KEY, "upstream": "https://other.example"}}},
            ["credentials.KEY.upstream https://api.example -> https://other.example"],
        ),
        ({"files": {"config": {"~/a": {}}}}, {"files": {"config": {"~/a": "text"}}}, ["files.config changes ~/a"]),
        ({}, {"files": {"read": []}}, []),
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
