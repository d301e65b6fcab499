"""At each stated bound a policy is accepted, and past it refused in one message."""

from __future__ import annotations

import os

import pytest
import yaml
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile import code
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy import bounds
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import MAX_SHOWN, Problems
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.variables import read_variables

from .builders import load


def numbered(pattern, count):
    return [pattern.format(number) for number in range(count)]


SIZED = {
    "agents": (
        bounds.MAX_AGENTS,
        lambda count: {"sandbox_agents": dict.fromkeys(numbered("a{}", count - 1)), "sandbox_agents_more": {"b": {}}},
    ),
    "rules": (
        bounds.MAX_RULES,
        lambda count: {
            "sandbox_defaults": {"network": {"deny": "b.example"}},
            "sandbox_agents": {"a": {"network": {"allow": numbered("h{}.example", count - 1)}}},
        },
    ),
    "paths": (
        bounds.MAX_PATHS,
        lambda count: {"sandbox_agents": {"a": {"files": {"read": numbered("/srv/{}", count - 1), "write": "/w"}}}},
    ),
}


@pytest.mark.parametrize("what", SIZED)
def test_the_bound_is_exact(what):
    most, variables = SIZED[what]
    assert load(**variables(most))[1] == []
    [message] = load(**variables(most + 1))[1]
    assert f"{most + 1} {what} are more than the {most}" in message


def test_an_overlong_list_is_refused_before_its_entries_are_read():
    [message] = load(
        sandbox_agents={"a": {"network": {"allow": numbered("not a host {}", bounds.MAX_LIST_ENTRIES + 1)}}}
    )[1]
    assert f"more than the {bounds.MAX_LIST_ENTRIES} allowed" in message
    assert len(message) < 400


@pytest.mark.parametrize(
    "text",
    [
        "&loop {a: *loop}",
        "l0: &l0 [x, x]\n" + "".join(f"l{level + 1}: &l{level + 1} [*l{level}, *l{level}]\n" for level in range(60)),
    ],
    ids=["a loop", "doubling"],
)
def test_anchors_without_end_are_refused(text):
    problems = Problems()
    assert read_variables({"sandbox_agents": yaml.safe_load(text)}, lambda value: value, problems) == {}
    [message] = problems.messages
    assert "an anchor that holds itself" in message


def test_a_flood_of_problems_is_counted_and_cut():
    problems = Problems()
    for key in numbered("key{}", 1000):
        problems.add(key, "is wrong")
    lines = problems.report().splitlines()
    assert (lines[0], lines[-1], len(lines)) == (
        "The policy has 1000 problems. Nothing was changed.",
        "- And 950 more.",
        MAX_SHOWN + 2,
    )


def test_too_much_code_is_refused_before_it_is_read(tmp_path, monkeypatch):
    (tmp_path / "sparse").touch()
    os.truncate(tmp_path / "sparse", bounds.MAX_CODE_BYTES + 1)
    monkeypatch.delattr(code.archives, "digest")
    with pytest.raises(ValueError, match="more than the 4 GiB allowed"):
        code.code_archive(str(tmp_path), [])


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(code, "MAX_CODE_FILES", 3)
    for name in "abc":
        (tmp_path / name).touch()
    assert code.code_archive(str(tmp_path), []).digest
    (tmp_path / "d").mkdir()
    with pytest.raises(ValueError, match="more than the 3 files and folders allowed"):
        code.code_archive(str(tmp_path), [])
