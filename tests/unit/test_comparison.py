"""What verify compares a host with, and which policies only look empty. The lifecycle scenario has the real host."""

from __future__ import annotations

from types import SimpleNamespace

import pytest
from ansible.errors import AnsibleUndefinedVariable
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import comparison
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.comparison import differing_names
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.inventory import expected_agents
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.templating import LEFT_OUT
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.variables import blank_entries, read_variables
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._wanted import wanted_digests

OMIT, UNDEFINED, UNSET = "{{ omit }}", "{{ nonesuch }}", "{{ lookup('env', 'UNSET') }}"
CREDENTIAL = {"value": "k3y", "username": "bot", "upstream": "https://api.example", "url_variable": "URL"}
AGENT = {
    "secrets": {"TOKEN": "s3cret"},
    "credentials": {"KEY": CREDENTIAL},
    "files": {"config": {"~/a.json": {"tools": []}}},
}


def template(value):
    if value == OMIT:
        return LEFT_OUT
    if value == UNDEFINED:
        raise AnsibleUndefinedVariable("'nonesuch' is undefined")
    return "" if value == UNSET else value


def wanted(salt="salt", **changes):
    return wanted_digests({"sandbox_agents": {"bot": {**AGENT, **changes}}}, template, ["bot"], salt, False)["bot"]


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({"service": "no", "purge": True}, []),
        ({"secrets": {"TOKEN": "other"}}, ["secrets.TOKEN"]),
        ({"secrets": {}}, ["secrets", "secrets.TOKEN"]),
        ({"credentials": {"KEY": {**CREDENTIAL, "value": "other"}}}, ["keys.KEY for api.example"]),
        ({"files": {"config": {"~/a.json": {}}}}, ["files.config.~/a.json"]),
        ({"limits": {"memory": "1G"}}, ["limits.memory"]),
        ({"environment": {"EMPTY": ""}}, ["environment.EMPTY"]),
    ],
)
def test_each_difference_is_named(changes, names):
    assert differing_names(wanted(**changes), wanted()) == names


def test_what_the_controller_cannot_read_is_unknown_and_hides_no_other_difference():
    partial = wanted(
        secrets={"TOKEN": UNDEFINED},
        credentials={"KEY": {**CREDENTIAL, "value": UNDEFINED}},
        code="nowhere",
        users=["alice"],
    )
    assert sorted(name for name in partial if partial[name] is None) == [
        "code",
        "keys.KEY for api.example",
        "secrets.TOKEN",
    ]
    assert differing_names(partial, wanted()) == ["users"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"network": {"deny": [UNDEFINED]}}, "is undefined"),
        ({"files": {"read": [UNDEFINED]}}, "is undefined"),
        ({"netwrok": {}}, "netwrok"),
    ],
)
def test_a_faulty_policy_cannot_be_compared(changes, cause):
    with pytest.raises(SandboxError, match=cause):
        wanted(**changes)


def test_a_templated_secret_that_comes_out_empty_is_unknown():
    partial = wanted(
        secrets={"TOKEN": UNSET}, credentials={"KEY": {**CREDENTIAL, "value": UNSET}}, environment={"EMPTY": UNSET}
    )
    assert sorted(name for name in partial if partial[name] is None) == ["keys.KEY for api.example", "secrets.TOKEN"]
    assert differing_names(partial, wanted()) == ["environment.EMPTY"]
    assert differing_names(wanted(secrets={"TOKEN": ""}), wanted()) == ["secrets.TOKEN"]
    assert (
        wanted(presets="anthropic-api", credentials={"ANTHROPIC_API_KEY": UNSET})[
            "keys.ANTHROPIC_API_KEY for api.anthropic.com"
        ]
        is None
    )


@pytest.mark.parametrize(("installed", "differences"), [("new", {}), ("old", {"bot": [comparison.OTHER_PROGRAM]})])
def test_a_program_of_another_release_is_a_difference(monkeypatch, installed, differences):
    monkeypatch.setattr(comparison, "agent_names", lambda: ["bot"])
    monkeypatch.setattr(comparison, "Manifest", lambda _name: SimpleNamespace(current={"prepare": [], "policy": {}}))
    monkeypatch.setattr(comparison, "read_stored", lambda _name, _store: {})
    monkeypatch.setattr(comparison, "installed_digest", lambda: installed)
    assert comparison.compare({"bot": {}}, "salt", "new")["differences"] == differences


def test_no_digest_comes_twice():
    assert not set(wanted("one").values()) & set(wanted("two").values())


@pytest.mark.parametrize(
    ("value", "blank"),
    [
        *((value, ["sandbox_agents"]) for value in (None, "", " \r\n", "# none\n", "null", [], OMIT, UNDEFINED)),
        ({"bot": OMIT, 7: None}, ["sandbox_agents.bot"]),
        ({}, []),
        ("{}", []),
    ],
)
def test_only_a_mapping_says_on_purpose_which_agents_there_are(value, blank):
    variables = {"sandbox_agents": value, "sandbox_agents_more": {"other": None}}
    assert blank_entries(variables, read_variables(variables, template, Problems())) == blank


def test_an_omitted_agent_is_seen_behind_another_variable():
    variables = {"sandbox_agents": "{{ ours }}", "ours": "{{mine}}", "mine": {"bot": OMIT, "other": {}}}
    assert blank_entries(variables, {"sandbox_agents": {"other": {}}}) == ["sandbox_agents.bot"]


def test_what_is_omitted_is_not_expected():
    variables = {
        "sandbox_agents": {"a": OMIT, "b": {"state": OMIT}},
        "sandbox_agents_more": OMIT,
        "sandbox_defaults": OMIT,
    }
    assert expected_agents(variables, template) == (["b"], [])
