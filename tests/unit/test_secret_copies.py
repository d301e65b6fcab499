"""Keys and secrets that are copied into an agent's code or settings."""

from __future__ import annotations

import random

import pytest
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.plan import compile_request
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.secret_copies import find_copy
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.sources import Sources
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

from .builders import compile_agent, facts_for, load

VALUE = 'sk-"real"-0123456789'
CREDENTIAL = {"value": VALUE, "upstream": "https://model.example", "url_variable": "MODEL_URL"}
PROXY = {"url": "http://proxy.example:3128", "username": "me", "password": VALUE}
BROKERED = {
    "credential": {"credentials": {"KEY": CREDENTIAL}},
    "basic credential": {"credentials": {"KEY": {**CREDENTIAL, "username": "me"}}},
    "proxy": {"network": {"upstream_proxy": PROXY}},
}
HOLDERS = {**BROKERED, "secret": {"secrets": {"TOKEN": VALUE}}}
COPIES = {
    "command": {"command": ["agent", f"--key={VALUE}"]},
    "environment.COPY": {"environment": {"COPY": f"Bearer {VALUE}"}},
    "files.config.~/text": {"files": {"config": {"~/text": f"key = {VALUE}\n"}}},
    "files.config.~/data.json": {"files": {"config": {"~/data.json": {"servers": [{"key": VALUE}]}}}},
}


def code_problems(root, **agents):
    policies, problems = list(load(sandbox_agents=agents)[0].values()), Problems()
    Sources(str(root), [], policies, str(root / "presets")).read_code(policies, problems)
    return problems.messages


@pytest.fixture
def root(tmp_path):
    (tmp_path / "code" / "app").mkdir(parents=True)
    (tmp_path / "code" / "app" / ".env").write_text(f"KEY={VALUE}\n", encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("place", COPIES)
def test_a_copy_in_the_settings_is_refused_and_not_shown(holder, place):
    assert compile_agent(COPIES[place])[1] == compile_agent(HOLDERS[holder])[1] == []
    [message] = compile_agent({**HOLDERS[holder], **COPIES[place]})[1]
    assert message.startswith(f"sandbox_agents.bot.{place}: it holds the ")
    assert "0123456789" not in message


@pytest.mark.parametrize("chosen", [["bot"], ["bot", "other"]])
@pytest.mark.parametrize("holder", HOLDERS)
def test_another_agents_key_is_sought_even_if_it_is_not_chosen_and_its_secret_is_not(holder, chosen):
    policies, problems = (
        load(sandbox_agents={"bot": COPIES["environment.COPY"], "other": HOLDERS[holder]})[0],
        Problems(),
    )
    facts = facts_for(policies["bot"])
    facts["agents"].update(facts_for(policies["other"], number=60001)["agents"])
    compile_request([policies[name] for name in chosen], {}, "program", facts, problems, whole_policy=policies.values())
    assert len(problems.messages) == (1 if holder in BROKERED else 0)


def test_a_short_value_may_occur_by_chance():
    assert compile_agent({"secrets": {"USER_NAME": "triage"}, "command": ["triage"]})[1] == []


@pytest.mark.parametrize("holder", BROKERED)
def test_a_key_in_any_agents_code_is_refused_and_not_shown(root, holder):
    [message] = code_problems(root, bot={"code": "code"}, other=BROKERED[holder])
    assert "sandbox_agents.bot.code" in message and "'app/.env'" in message and "sandbox_agents.other" in message
    assert "0123456789" not in message


def test_code_may_hold_a_secret_that_the_agent_gets_anyway(root):
    assert code_problems(root, bot={"code": "code", **HOLDERS["secret"]}) == []


def test_a_value_is_found_however_the_stream_is_cut():
    chance = random.Random(13)
    for _round in range(500):
        data, value = (bytes(chance.choices(b"ab", k=chance.randint(1, most))) for most in (60, 8))
        cuts = sorted(chance.choices(range(len(data)), k=chance.randint(0, 20)))
        chunks = [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)])]
        assert find_copy(chunks, {value: "it"}) == ("it" if value in data else None)
