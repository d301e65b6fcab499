from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.platform_presets import check_presets
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.load import load_policies
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems


@pytest.mark.parametrize(("system", "counts"), [("Linux", (0, 0)), ("Darwin", (1, 1)), ("Windows", (0, 1))])
def test_a_preset_is_found_inside_another(system, counts):
    variables = {
        "sandbox_presets": {"team": {"presets": ["openclaw", "aider"]}},
        "sandbox_agents": {"bot": {"presets": ["team"], "users": ["alice"], "files": {"workspaces": ["~/src"]}}},
    }
    problems, notices = Problems(), []
    check_presets(load_policies(variables, problems)["bot"], system, problems, notices)
    assert (len(problems.messages), len(notices)) == counts, problems.messages
