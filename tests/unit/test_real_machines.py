"""The shared part of the scenarios for real Macs and Windows hosts, which no other test would notice breaking."""

from __future__ import annotations

import json

import pytest

from tests.lab.mocks.plan import LAST_WORDS
from tests.lab.real_machines import CODING_PRESETS, NOTES, PRESETS_ON, check_run, packages, policy_of
from tests.unit.macos.builders import compile_agent, plan_of
from tests.unit.windows.test_plans import request_for_windows

COMPILERS = {
    "macOS": compile_agent,
    "Windows": lambda agent: request_for_windows({**agent, "waive": ["files.read", "files.config"]}),
}


@pytest.mark.parametrize("preset", PRESETS_ON["macos"])
def test_each_shipped_coding_agent_has_a_policy_with_a_brokered_key(preset):
    """A new preset needs records in tests/lab/coding_agents.py and tests/lab/agent_images.py."""
    plan = plan_of(policy_of(preset, "tester"))
    assert plan["launch"]["placeholders"] and plan["launch"]["command"]


@pytest.mark.parametrize("platform", PRESETS_ON)
def test_each_has_a_package_to_install(platform):
    assert {"aider", "claude-code", "codex", "gemini-cli"} <= set(PRESETS_ON[platform])
    assert len(packages("npm", platform) + packages("pip", platform)) == len(PRESETS_ON[platform])


def test_the_one_agent_that_a_mac_does_not_start_is_refused_by_name():
    (preset,) = set(CODING_PRESETS) - set(PRESETS_ON["macos"])
    problems = compile_agent(policy_of(preset, "tester"))[1]
    assert all(part in problems for part in ("bot.presets", "openclaw", "locks in /tmp", "Linux VM"))
    assert not COMPILERS["Windows"](policy_of(preset, "tester"))[1]


@pytest.mark.parametrize("platform", COMPILERS)
def test_the_deploy_says_when_aider_would_find_no_repository(platform):
    def is_told(agent):
        request, problems = COMPILERS[platform](agent)
        assert not problems
        return f"on {platform}, Aider finds no repository" in " ".join(request.notices)

    shared = policy_of("aider", "tester")
    assert is_told({key: value for key, value in shared.items() if key != "git"})
    assert not is_told(shared)
    assert not is_told(policy_of("codex", "tester"))


def test_a_run_of_aider_passes_only_with_its_commit():
    run = ("aider", LAST_WORDS, "after\n", "ran = yes")
    records = json.dumps({"host": "api.openai.com", "authorised": True})
    assert check_run(*run, "after\n", records)
    with pytest.raises(AssertionError):
        check_run(*run, NOTES, records)
