"""A key that a platform lacks is refused by name, or left out of a preset with a notice."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.controls import Missing
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.policy_keys import EVERYWHERE, POLICY_KEYS, is_set
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.load import load_policies
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.presets import SHIPPED
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

from tests.unit.macos import builders

SERVER = {"upstream": "https://api.example", "value": "a-real-key-0123456789", "git": True}
CASES = {
    "files.personal": {"files": {"personal": ["~/.vimrc"]}},
    "sign_commits": {"sign_commits": True},
    "credentials.VAR.git": {"credentials": {"FORGE_TOKEN": SERVER}},
}


@pytest.fixture
def deploy(monkeypatch):
    """Compile for a Mac that lacks one key."""

    def compile_without(key, **variables):
        platforms = EVERYWHERE._replace(macos=Missing("it is not built"))
        monkeypatch.setitem(POLICY_KEYS, key, POLICY_KEYS[key]._replace(platforms=platforms))
        problems = Problems()
        policy = load_policies({"sandbox_agents": {"bot": {}}, **variables}, problems)["bot"]
        assert not problems.messages
        monkeypatch.setattr(builders, "policy_of", lambda _agent: policy)
        return builders.compile_agent(None)

    return compile_without


@pytest.mark.parametrize("key", CASES)
def test_an_agents_key_is_refused_by_name(deploy, key):
    problems = deploy(key, sandbox_agents={"bot": CASES[key]})[1]
    assert f"sandbox_agents.bot.{key}: macOS does not have this key: it is not built. Remove it" in problems


def test_a_key_in_the_defaults_is_refused_unless_the_agent_turns_it_off(deploy):
    defaults = CASES["sign_commits"]
    assert "bot.sign_commits: macOS does not have" in deploy("sign_commits", sandbox_defaults=defaults)[1]
    assert not deploy("sign_commits", sandbox_defaults=defaults, sandbox_agents={"bot": {"sign_commits": False}})[1]


@pytest.mark.parametrize("key", ["files.personal", "credentials.VAR.git"])
def test_a_presets_key_is_left_out_with_a_notice(deploy, key):
    request, problems = deploy(key, sandbox_presets={"own": CASES[key]}, sandbox_agents={"bot": {"presets": ["own"]}})
    assert not problems
    assert request.notices == [f"sandbox_agents.bot: macOS does not have these keys of its presets: {key}."]
    assert not is_set(request.plans[0]["policy"], key)


@pytest.mark.parametrize("preset", sorted(path.stem for path in SHIPPED.glob("*.yml")))
def test_no_shipped_preset_is_refused_for_a_key(preset):
    assert "does not have" not in builders.compile_agent({"presets": [preset]})[1]
