from __future__ import annotations

import copy

import pytest

from .builders import load, policy_of


@pytest.mark.parametrize("empty", [{}, None])
def test_an_empty_policy_is_valid_and_grants_nothing(empty):
    settings = policy_of(empty).settings
    assert not any(settings["files"].values())
    assert (settings["state"], settings["isolation"], settings["service"], settings["purge"]) == (
        "present",
        "native",
        False,
        False,
    )
    assert not any(settings[key] for key in ("environment", "secrets", "limits", "waive", "path"))


def test_presets_lie_over_defaults_in_order_and_under_the_agent():
    settings = policy_of(
        {"presets": ["first", "second"], "environment": {"D": "own"}},
        sandbox_defaults={"environment": dict.fromkeys("ABCD", "defaults")},
        sandbox_presets={
            "second": {"environment": dict.fromkeys("CD", "second")},
            "first": {"environment": dict.fromkeys("BCD", "first")},
        },
    ).settings
    assert settings["environment"] == {"A": "defaults", "B": "first", "C": "second", "D": "own"}


def test_lists_add_up_mappings_merge_and_a_command_is_replaced():
    settings = policy_of(
        {"command": ["own"], "files": {"read": ["/srv/b", "/srv/a/"]}, "limits": {"tasks": 8}},
        sandbox_defaults={
            "command": "default --flag",
            "files": {"read": ["/srv/a"], "write": ["/srv/w"]},
            "limits": {"tasks": 64, "cpu": "50%"},
        },
    ).settings
    assert settings["command"] == ["own"]
    assert (settings["files"]["read"], settings["files"]["write"]) == (["/srv/a", "/srv/b"], ["/srv/w"])
    assert settings["limits"] == {"tasks": 8, "cpu": 50}


def test_an_agent_can_turn_off_what_the_defaults_turn_on():
    assert (
        policy_of({"service": False}, sandbox_defaults={"service": True, "command": "x"}).settings["service"] is False
    )


@pytest.mark.parametrize(
    ("inherit", "read"),
    [(True, ["/srv/default", "/srv/shared", "/srv/own"]), (False, ["/srv/own"]), ("no", ["/srv/own"])],
)
def test_inherit_decides_on_the_defaults_and_their_presets(inherit, read):
    policy = policy_of(
        {"inherit": inherit, "presets": ["own"]},
        sandbox_defaults={"presets": ["shared"], "files": {"read": ["/srv/default"]}},
        sandbox_presets={name: {"files": {"read": [f"/srv/{name}"]}} for name in ("own", "shared")},
    )
    assert policy.settings["files"]["read"] == read


def test_one_agents_keys_reach_neither_another_agent_nor_the_variables():
    variables = {
        "sandbox_defaults": {"files": {"read": ["/srv/all"]}, "secrets": {"SHARED": "s"}},
        "sandbox_agents": {"a": {"files": {"read": ["/srv/a"]}, "secrets": {"OWN": "o"}}, "b": {}},
    }
    untouched = copy.deepcopy(variables)
    policies, _messages = load(**variables)
    assert (policies["b"].settings["files"]["read"], policies["b"].secrets) == (["/srv/all"], {"SHARED": "s"})
    assert variables == untouched


def test_every_agents_variable_is_merged_in():
    policies, messages = load(
        sandbox_agents={"a": {}}, sandbox_agents_web={"b": {}}, sandbox_agents_none=None, sandbox_agentsmith={"c": {}}
    )
    assert (sorted(policies), messages) == (["a", "b"], [])


def test_an_agent_defined_twice_is_an_error_that_names_both_places():
    [message] = load(sandbox_agents_db={"bot": {}}, sandbox_agents_web={"bot": {}})[1]
    assert "sandbox_agents_db.bot" in message and "sandbox_agents_web.bot" in message


@pytest.mark.parametrize(
    ("key", "value"), [("state", "absent"), ("purge", True), ("users", ["alice"]), ("waive", ["limits.cpu"])]
)
def test_a_preset_cannot_remove_share_or_waive(key, value):
    policies, [message] = load(sandbox_agents={"bot": {"presets": ["p"]}}, sandbox_presets={"p": {key: value}})
    assert message.startswith(f"sandbox_presets.p.{key}:")
    assert policies["bot"].settings.get(key) != value


def test_an_unknown_preset_gets_the_nearest_name():
    [message] = load(sandbox_agents={"bot": {"presets": ["pyhton"]}}, sandbox_presets={"python": {}, "node": {}})[1]
    assert "Did you mean python?" in message


def test_a_service_may_take_its_command_from_a_preset():
    assert policy_of({"service": True, "presets": "p"}, sandbox_presets={"p": {"command": "serve"}}).settings[
        "command"
    ] == ["serve"]


def test_a_login_in_a_later_proxys_url_replaces_the_one_beneath():
    defaults = {
        "network": {
            "upstream_proxy": {"url": "http://main.example", "username": "company", "password": "company-password"}
        }
    }
    policy = policy_of(
        {"network": {"upstream_proxy": "http://bot:own-password@other.example"}}, sandbox_defaults=defaults
    )
    assert policy.settings["network"]["upstream_proxy"]["username"] == "bot"
    assert policy.keys == {"upstream_proxy for other.example": "own-password"}
