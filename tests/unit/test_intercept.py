"""The key `intercept`, and the line that it adds to a file. The scenario `agents` has it in real shells."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine import lines
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.reconcile import Reconciler
from hypothesis import given, settings
from hypothesis import strategies as st

from .builders import load, plan_of
from .macos import builders as macos

CODER = {"command": "/opt/bin/claude -v", "users": ["alice"], "files": {"workspaces": ["~/src"]}, "intercept": True}


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"users": []}, "true needs a command, users and files.workspaces"),
        ({"files": {}}, "true needs a command, users and files.workspaces"),
        ({"command": "python3.11 agent.py"}, "people need it for other things"),
        ({"command": ["my agent"]}, "cannot be the name of a shell function"),
        ({"command": ["a;id"]}, "cannot be the name of a shell function"),
    ],
)
def test_what_cannot_be_intercepted_is_refused(change, error):
    (message,) = load(sandbox_agents={"bot": {**CODER, **change}})[1]
    assert message.startswith("sandbox_agents.bot.intercept")
    assert error in message


def test_two_agents_cannot_claim_one_name():
    (message,) = load(sandbox_agents={"a": CODER, "b": {**CODER, "command": "claude"}})[1]
    assert "is also intercepted by sandbox_agents.a" in message
    assert not load(sandbox_agents={"a": CODER, "b": {**CODER, "state": "absent"}})[1]


def test_a_default_leaves_a_service_alone():
    assert not load(sandbox_defaults={"intercept": True}, sandbox_agents={"a": {"command": "python3 a.py"}})[1]


def test_it_restarts_nothing_and_is_refused_on_a_mac():
    assert plan_of(CODER)["generation"] == plan_of({**CODER, "intercept": False})["generation"]
    assert "bot.intercept: macOS does not have this key" in macos.compile_agent(CODER)[1]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.sampled_from([b"", b"\r", b"a=\xff"]), max_size=4).map(b"\n".join))
def test_removing_lines_gives_back_the_same_bytes(tmp_path_factory, content):
    file, reconciler = tmp_path_factory.mktemp("etc") / "rc", Reconciler(False)
    file.write_bytes(content)
    ours = [lines.Line(str(file), text) for text in ("first", "second")]
    with pytest.MonkeyPatch.context() as patch:
        # The test need not run as root.
        patch.setattr(lines, "attributes", lambda _path: {"type": "file", "owner": 0})
        patch.setattr(lines.os, "fchown", lambda *_arguments: None)
        assert [reconciler.ensure(line) for line in ours * 2] == [True, True, False, False]
        assert {b"first", b"second"} <= set(file.read_bytes().split(b"\n"))
        assert [reconciler.discard(line) for line in ours * 2] == [True, True, False, False]
    assert file.read_bytes() == content


def test_a_missing_file_is_not_made(tmp_path):
    line, reconciler = lines.Line(str(tmp_path / "rc"), "ours"), Reconciler(False)
    assert not reconciler.ensure(line)
    assert not reconciler.discard(line)
    assert not list(tmp_path.iterdir())
