"""The manual stays true to the code."""

from __future__ import annotations

import re

import pytest
import yaml
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.load import load_policies
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

from tests.reference import DOCS, refreshed

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
POLICIES = [
    block
    for page in PAGES
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    if re.search(r"^sandbox_agents", block, re.MULTILINE)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert refreshed(text) == text, "run: make docs"
    assert [link for link in re.findall(r"\]\(([^):#]+)[)#]", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("block", POLICIES, ids=range(len(POLICIES)))
def test_every_policy_is_valid(block):
    problems = Problems()
    assert load_policies(yaml.safe_load(block), problems)
    assert problems.messages == []
