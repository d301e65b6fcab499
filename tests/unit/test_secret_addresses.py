"""A key or password never follows an address that a higher layer changed."""

from __future__ import annotations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from .builders import load, policy_of

SECRET = "made-up-4711"
PROXY = "http://main.example:3128"
LOGINS = [{"url": PROXY, "username": "company", "password": SECRET}, f"http://company:{SECRET}@main.example:3128"]
ENTERPRISE = "https://git.corp.example"


def proxy(value):
    return {"network": {"upstream_proxy": value}}


def credentials(presets=(), **terms):
    return {"presets": list(presets), "credentials": terms}


def messages_about(agent, defaults, **presets):
    messages = load(sandbox_agents={"bot": agent}, sandbox_defaults=defaults, sandbox_presets=presets)[1]
    assert SECRET not in "".join(messages)
    return messages


@pytest.mark.parametrize("login", LOGINS)
@pytest.mark.parametrize("url", ["http://other.example:3128", "http://main.example:8080"])
@pytest.mark.parametrize("through_preset", [False, True])
def test_another_proxy_gets_no_login_from_beneath(login, url, through_preset):
    agent = {"presets": "p"} if through_preset else proxy(url)
    policy = policy_of(agent, sandbox_defaults=proxy(login), sandbox_presets={"p": proxy(url)})
    assert policy.keys == {}
    assert "username" not in policy.settings["network"]["upstream_proxy"]


@pytest.mark.parametrize("login", LOGINS)
@pytest.mark.parametrize("own", [PROXY, {"bypass": "a.example"}])
def test_the_same_proxy_keeps_its_login(login, own):
    policy = policy_of(proxy(own), sandbox_defaults=proxy(login))
    assert (list(policy.keys.values()), policy.settings["network"]["upstream_proxy"]["username"]) == (
        [SECRET],
        "company",
    )


def test_a_login_without_a_url_belongs_to_the_first_proxy_that_is_named():
    lower = {
        "sandbox_defaults": proxy({"username": "company", "password": SECRET}),
        "sandbox_presets": {"p": proxy(PROXY)},
    }
    assert list(policy_of({"presets": "p"}, **lower).keys.values()) == [SECRET]
    assert policy_of({"presets": "p", **proxy("http://other.example")}, **lower).keys == {}


@pytest.mark.parametrize(
    "upstream",
    ["https://other.example/v1", "https://api.openai.com:8443/v1", "https://api.openai.com/v10", "api.openai.com"],
)
def test_an_agents_upstream_does_not_get_the_defaults_key(upstream):
    agent = credentials(["openai-api"], OPENAI_API_KEY={"upstream": upstream})
    [message] = messages_about(agent, credentials(OPENAI_API_KEY=SECRET))
    assert message.startswith("sandbox_agents.bot.credentials.OPENAI_API_KEY.upstream:")
    assert "is for https://api.openai.com/v1." in message and "Give value and upstream together" in message


def test_a_presets_upstream_does_not_get_the_key_of_the_defaults_own_server():
    defaults = credentials(OPENAI_API_KEY={"value": SECRET, "upstream": "https://llm.corp.example"})
    [message] = messages_about({"presets": "codex"}, defaults)
    assert "changes it to https://api.openai.com/v1" in message
    restored = credentials(["codex"], OPENAI_API_KEY={"upstream": "https://llm.corp.example"})
    assert policy_of(restored, sandbox_defaults=defaults).keys == {"OPENAI_API_KEY for llm.corp.example": SECRET}


def test_a_shared_key_does_not_follow_its_users_new_upstream():
    defaults = credentials(GITHUB_TOKEN=SECRET)
    [message] = messages_about(credentials(["github"], GITHUB_GIT_TOKEN={"upstream": ENTERPRISE}), defaults)
    assert "was given for https://github.com." in message
    asked = credentials(["github"], GITHUB_GIT_TOKEN={"upstream": ENTERPRISE, "value_from": "GITHUB_TOKEN"})
    assert messages_about(asked, defaults) == [message]


@pytest.mark.parametrize("key_in_preset", [False, True])
@pytest.mark.parametrize(
    ("lower", "agent", "key"),
    [
        (
            credentials(["anthropic-api"], ANTHROPIC_API_KEY=SECRET),
            credentials(
                X={"value_from": "ANTHROPIC_API_KEY", "upstream": "https://other.example", "url_variable": "U"}
            ),
            "credentials.X.upstream",
        ),
        (
            credentials(X=SECRET),
            credentials(X={"upstream": "https://other.example", "url_variable": "U"}),
            "credentials.X.upstream",
        ),
        (proxy({"username": "company", "password": SECRET}), proxy(PROXY), "network.upstream_proxy.url"),
    ],
)
def test_an_agent_cannot_choose_the_address_for_a_lower_layers_secret(lower, agent, key, key_in_preset):
    [message] = (
        messages_about({**agent, "presets": "p"}, {}, p=lower) if key_in_preset else messages_about(agent, lower)
    )
    assert message.startswith(f"sandbox_agents.bot.{key}: the agent names") and "Give" in message


def test_an_agent_may_give_its_own_password_for_its_own_proxy():
    assert (
        messages_about(proxy({"url": PROXY, "password": "own"}), proxy({"username": "company", "password": SECRET}))
        == []
    )


def test_a_key_for_another_server_is_not_lent_to_the_presets():
    token = {"value": SECRET, "upstream": f"{ENTERPRISE}/api/v3"}
    [message] = messages_about(credentials(["github"], GITHUB_TOKEN=token), {})
    assert message.startswith("sandbox_agents.bot.credentials.GITHUB_GIT_TOKEN.upstream:")
    both = policy_of(credentials(["github"], GITHUB_TOKEN=token, GITHUB_GIT_TOKEN={"upstream": ENTERPRISE}))
    assert sorted(both.keys) == ["GITHUB_GIT_TOKEN for git.corp.example", "GITHUB_TOKEN for git.corp.example"]


def test_a_sources_mistake_is_one_error():
    agent = credentials(["github"], GITHUB_TOKEN={"upstream": ENTERPRISE})
    assert len(messages_about(agent, credentials(GITHUB_TOKEN=SECRET))) == 1


@pytest.mark.parametrize(
    ("agent", "defaults"),
    [
        (credentials(["codex"]), credentials(OPENAI_API_KEY=SECRET)),
        (credentials(["codex", "openai-api"]), credentials(OPENAI_API_KEY=SECRET)),
        (credentials(OPENAI_API_KEY=SECRET), credentials(["codex"])),
        (
            credentials(["codex"], OPENAI_API_KEY={"value": SECRET, "upstream": "llm.corp.example"}),
            credentials(OPENAI_API_KEY="other"),
        ),
        (
            credentials(["github"], GITHUB_GIT_TOKEN={"upstream": "https://github.com/acme"}),
            credentials(GITHUB_TOKEN=SECRET),
        ),
        (credentials(["github"]), credentials(GITHUB_TOKEN=SECRET)),
        (
            credentials(
                X={"value_from": "GITHUB_TOKEN", "upstream": "https://api.github.com/repos", "url_variable": "U"}
            ),
            credentials(["github"], GITHUB_TOKEN=SECRET),
        ),
    ],
)
def test_the_documented_pairings_keep_their_key(agent, defaults):
    assert SECRET in policy_of(agent, sandbox_defaults=defaults).keys.values()


def test_an_agent_that_is_being_removed_is_not_held_up():
    agent = {**credentials(["codex"], OPENAI_API_KEY={"upstream": "other.example"}), "state": "absent"}
    assert messages_about(agent, credentials(OPENAI_API_KEY=SECRET)) == []


@given(st.lists(st.tuples(st.sampled_from([None, "a.example", "b.example"]), st.booleans()), min_size=4, max_size=4))
def test_a_secret_that_is_written_beside_an_address_reaches_no_other(choices):
    def layer(host, has_secret):
        key, login = {"upstream": host, "url_variable": "URL"}, {"url": host}
        if has_secret:
            key["value"] = f"for {host}"
            login.update(username="me", password=f"for {host}")
        return [{"credentials": {"KEY": key}}, proxy(login)]

    for defaults, first, second, own in zip(*(layer(*choice) for choice in choices)):
        agents = {"bot": {**own, "presets": ["first", "second"]}}
        policies, messages = load(
            sandbox_agents=agents, sandbox_defaults=defaults, sandbox_presets={"first": first, "second": second}
        )
        assert messages or all(
            name.endswith(secret) or secret == "for None" for name, secret in policies["bot"].keys.items()
        )
