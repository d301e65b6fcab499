from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.policy_keys import POLICY_KEYS
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.schema import AGENT
from hypothesis import given
from hypothesis import strategies as st

from .builders import load, policy_of

SECRET = "sk-made-up-4711"


def messages_about(agent):
    return load(sandbox_agents={"bot": agent})[1]


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


@pytest.mark.parametrize(
    ("path", "value", "suggestion"),
    [
        ("comand", "x", "command"),
        ("Service", True, "service"),
        ("files.wirte", [], "write"),
        ("limits.memroy", "1G", "memory"),
        ("memory", "1G", "limits: {memory: ...}"),
        ("state", "absnet", "absent"),
        ("waive", "limits.memroy", "limits.memory"),
    ],
)
def test_a_misspelling_gets_the_nearest_right_word(path, value, suggestion):
    [message] = messages_about(nested(path, value))
    assert message.startswith(f"sandbox_agents.bot.{path}:")
    assert message.endswith(f"Did you mean {suggestion}?")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("service", "maybe"),
        ("service", True),
        ("command", []),
        ("command", {"run": "x"}),
        ("command", ["echo", ["nested"]]),
        ("command", "echo 'unclosed"),
        ("command", ["echo", "a\0b"]),
        ("code", " "),
        ("files", ["/srv"]),
        ("files.read", "relative/path"),
        ("files.read", "~/src"),
        ("files.write", {"/srv": True}),
        ("path", "/opt/a:/opt/b"),
        ("environment", ["A=b"]),
        ("environment", {"1A": "b"}),
        ("environment", {"HOME": "/root"}),
        ("environment.DEBUG", True),
        ("environment.VERSION", 1.10),
        pytest.param("environment.LONG", "x" * (128 << 10), id="too long"),
        ("limits", "2G"),
        ("limits.cpu", 2),
    ],
)
def test_a_wrong_value_is_one_short_error_that_names_its_key(path, value):
    [message] = messages_about(nested(path, value))
    assert message.startswith(f"sandbox_agents.bot.{path}:")
    assert len(message) < 400


def test_a_key_may_ask_for_nothing():
    assert policy_of({"network": {"allow": []}, "users": [], "git": "private"}).settings == policy_of({}).settings


@pytest.mark.parametrize("name", ["", "Bot", "a.b", "a/b", "a b", "-bot", "bot\n", "é", "all", "x" * 25])
def test_a_bad_name_is_refused(name):
    policies, messages = load(sandbox_agents={name: {}})
    assert (policies, len(messages)) == ({}, 1)


@pytest.mark.parametrize("name", ["a", "7", "code-review_2", "x" * 24])
def test_a_good_name_is_accepted(name):
    policies, messages = load(sandbox_agents={name: {}})
    assert (list(policies), messages) == ([name], [])


def test_awkward_characters_arrive_unchanged():
    odd = """a b %i $HOME "é" 'x' \\n"""
    policy = policy_of(
        {
            "command": ["echo", odd, "", 7],
            "environment": {"A": odd},
            "secrets": {"B": odd},
            "files": {"read": f"/srv/{odd}"},
        }
    )
    assert policy.settings["command"] == ["echo", odd, "", "7"]
    assert (policy.settings["environment"], policy.secrets, policy.settings["files"]["read"]) == (
        {"A": odd},
        {"B": odd},
        [f"/srv/{odd}"],
    )


def test_a_command_string_is_split_but_not_expanded():
    assert policy_of({"command": "echo 'a b' $HOME * #1"}).settings["command"] == ["echo", "a b", "$HOME", "*", "#1"]


def test_all_errors_come_at_once():
    problems = Problems()
    problems.messages = load(
        sandbox_defaults={"servise": True},
        sandbox_presets={"p": {"path": "bin"}},
        sandbox_agents={
            "a": {"files": {"read": ["one", "/fine", "two"]}, "limits": {"cpu": "lots"}},
            "b": {"gpu": "all"},
        },
    )[1]
    with pytest.raises(SandboxError) as refusal:
        problems.raise_if_any()
    assert refusal.value.code == "policy-invalid"
    report = str(refusal.value)
    assert report.startswith("The policy has 6 problems. Nothing was changed.")
    for key in (
        "sandbox_defaults.servise",
        "sandbox_presets.p.path",
        "a.files.read[0]",
        "a.files.read[2]",
        "a.limits.cpu",
        "b.gpu",
    ):
        assert f"{key}: " in report


def test_settings_hold_only_the_names_of_secrets():
    policy = policy_of({"secrets": {"KEY": SECRET}})
    assert (policy.settings["secrets"], policy.secrets) == (["KEY"], {"KEY": SECRET})
    assert SECRET not in repr(policy.settings)


SLIPS_WITH_SECRETS = {
    "a string": {"secrets": f"KEY={SECRET}"},
    "a list": {"secrets": [{"KEY": SECRET}]},
    "a nested value": {"secrets": {"KEY": {"value": SECRET}}},
    "a NUL": {"secrets": {"KEY": f"{SECRET}\0"}},
    "a bad name": {"secrets": {"MY-KEY": SECRET}},
    "an equals sign": {"secrets": {f"KEY={SECRET}": None}},
    # What YAML makes of {KEY:value}.
    "no space after the colon": {"secrets": {f"KEY:{SECRET}": None}},
    "a misspelt section": {"secret": {"KEY": SECRET}},
    "also in environment": {"secrets": {"KEY": SECRET}, "environment": {"KEY": "x"}},
    "indented under environment": {"environment": {"secrets": {"KEY": SECRET}}},
    "indented under files": {"files": {"secrets": {"KEY": SECRET}}},
    "a preset written in place": {"presets": [{"secrets": {"KEY": SECRET}}]},
    "an agent as a list": [{"secrets": {"KEY": SECRET}}],
    "credentials": {"credentials": {"KEY": {"value": SECRET}}},
}


@pytest.mark.parametrize("slip", SLIPS_WITH_SECRETS)
def test_no_message_shows_a_secret(slip):
    messages = messages_about(SLIPS_WITH_SECRETS[slip])
    assert messages
    assert SECRET not in "\n".join(messages)


# Real keys and values among the noise, so that the input gets past the first check.
WORDS = st.sampled_from([*AGENT.keys, "read", "memory", "bot", "p", "/srv", "absent", "2G", "no"]) | st.text(max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | WORDS
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3), max_leaves=6
)
FRAGMENTS = st.builds(nested, st.sampled_from([*POLICY_KEYS, "files", "limits", "network"]), JSON)


def assert_usable(policies, messages):
    assert all(message.startswith("sandbox_") for message in messages)
    assert all(policy.settings.keys() >= {"state", "files", "limits", "secrets"} for policy in policies.values())


@given(JSON, JSON, JSON)
def test_no_variables_crash_the_loader(agents, defaults, presets):
    assert_usable(*load(sandbox_agents=agents, sandbox_defaults=defaults, sandbox_presets=presets))


@given(FRAGMENTS, FRAGMENTS, FRAGMENTS)
def test_no_values_crash_the_merging(own, defaults, preset):
    policies, messages = load(
        sandbox_agents={"bot": {"presets": ["p"], **own}}, sandbox_defaults=defaults, sandbox_presets={"p": preset}
    )
    assert list(policies) == ["bot"]
    assert_usable(policies, messages)
