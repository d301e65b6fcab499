"""Checks text alone. The VM scenario has a kernel read it."""

from __future__ import annotations

import re

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux.apparmor import hiding_rules
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.linux.apparmor import escape, resource
from hypothesis import example, given
from hypothesis import strategies as st

PATHS = st.text(st.sampled_from('*?[]{}^,@#"\\ \n/x2a') | st.characters(codec="utf-8")).map("/srv/{}".format)


@given(PATHS)
@example("/srv/\\x2a")
def test_an_escaped_path_holds_no_syntax_and_reads_back(path):
    escaped = escape(path)
    assert re.fullmatch(r"([A-Za-z0-9/._-]|\\x[0-9a-f]{2})*", escaped)
    assert escaped.encode().decode("unicode_escape").encode("latin-1") == path.encode()


@pytest.mark.parametrize("mode", ["read", "write", "hide"])
def test_a_path_cannot_add_a_rule(mode):
    files = {"read": [], "write": [], "hide": [], mode: ['/srv/a" r, "/marker** rw, #/b']}
    hiding = [rule for path in files["hide"] for rule in hiding_rules(path, cover_is_agents=False)]
    profile = resource("bot", files, [], ['/etc/" r, "/marker* r'], [], hiding)["content"]
    assert "marker" in profile
    assert '"/marker' not in profile and "marker*" not in profile
