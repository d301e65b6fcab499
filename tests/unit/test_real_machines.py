"""The shared part of the scenarios for real Macs and Windows hosts, which no other test would notice breaking."""

from __future__ import annotations

import pytest

from tests.lab.real_machines import CODING_PRESETS, packages, policy_of
from tests.unit.macos.builders import plan_of


@pytest.mark.parametrize("preset", CODING_PRESETS)
def test_each_shipped_coding_agent_has_a_policy_with_a_brokered_key(preset):
    """A new preset needs records in tests/lab/coding_agents.py and tests/lab/agent_images.py."""
    plan = plan_of(policy_of(preset, "tester"))
    assert plan["launch"]["placeholders"] and plan["launch"]["command"]


def test_each_has_a_package_to_install():
    assert {"aider", "claude-code", "codex", "gemini-cli"} <= set(CODING_PRESETS)
    assert len(packages("npm") + packages("pip")) == len(CODING_PRESETS)
