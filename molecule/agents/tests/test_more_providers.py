"""The tools that share a host, each with the providers that test_agent.py does not give it."""

from __future__ import annotations

import json

import pytest

from tests.lab.coding_agents import CHECKOUT
from tests.lab.internet import Internet
from tests.lab.mocks.plan import LAST_WORDS, MODEL_KEY

testinfra_hosts = ["ansible://agents-node"]


def run(lab, words):
    return lab.run(f"cd {CHECKOUT} && agent-sandbox {words}", user="alice", input="").stdout


@pytest.mark.parametrize(
    ("start", "provider"),
    [
        ("copilot-openai --model gpt-4.1 -p hi", "api.openai.com"),
        ("opencode-others run -m google/gemini-2.5-pro hi", "generativelanguage.googleapis.com"),
        ("opencode-others run -m openai/gpt-5 hi", "api.openai.com"),
        ("qwen-anthropic -m claude-sonnet-4-6 -p hi", "api.anthropic.com"),
    ],
)
def test_a_tool_combines_with_another_provider(lab, start, provider):
    internet = Internet(lab)
    internet.store.set_script([])
    seen = internet.watch()
    assert LAST_WORDS in run(lab, f"run {start}")
    assert {(request["host"], request["authorised"]) for request in seen("model")} == {(provider, True)}


def test_one_token_serves_a_copilot_plan_and_opens_nothing_else_of_github(lab):
    internet = Internet(lab)
    call = 'curl -sS -o /dev/null -w "%{http_code} " -H "Authorization: Bearer $COPILOT_ACCOUNT_TOKEN"'
    paths = ("copilot_internal/user", "copilot_internal/v2/token", "user")
    internet.store.set_script([["run", "".join(f"{call} https://api.github.com/{path}; " for path in paths) + "env"]])
    seen = internet.watch()
    assert LAST_WORDS in run(lab, "run copilot-plan --model scripted -p hi --allow-all")

    told = seen("model")[-1]["body"]
    assert "200 403 403" in told and "placeholder-" in told and MODEL_KEY not in told
    sent = {(request["host"], dict(request["headers"]).get("authorization")) for request in seen("web")}
    assert sent == {(host, f"Bearer {MODEL_KEY}") for host in ("api.github.com", "api.githubcopilot.com")}
    assert json.loads(run(lab, "denials copilot-plan --json"))["suggested"]["allow"] == []
