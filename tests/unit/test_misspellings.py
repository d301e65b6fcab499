"""Near misses of the collection's variables are errors, and other people's variables are left alone."""

from __future__ import annotations

import re

import pytest
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.misspellings import (
    COMMAND_VARIABLES,
    VARIABLES,
    misspelling_error,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from .test_docs import PROJECT


def error_for(variables, among=VARIABLES):
    error = misspelling_error(variables, lambda value: {} if value == "{{ mapping }}" else value, among)
    assert not error or error.code == "policy-invalid"
    return error and str(error)


@pytest.mark.parametrize(
    ("typed", "value", "meant"),
    [
        ("sandbox_agent", "text", "sandbox_agents"),
        ("sandbox_agnets", None, "sandbox_agents"),
        ("sanbox_agents", {}, "sandbox_agents"),
        ("SANDBOX_AGENTS", {}, "sandbox_agents"),
        ("sandbox_agent_web", {"bot": {}}, "sandbox_agents"),
        ("sandbox_agnets_web", "{{ mapping }}", "sandbox_agents"),
        ("sandbox_default", {}, "sandbox_defaults"),
        ("sandbox_defualt", {}, "sandbox_defaults"),
        ("sandbox_defaults_web", {}, "sandbox_defaults"),
        ("sandbox_presets_web", {}, "sandbox_presets"),
        ("sandbox_preset_dir", "presets", "sandbox_presets_dir"),
        ("sandbox_onyl", "bot", "sandbox_only"),
        ("sandbox-only", "bot", "sandbox_only"),
        ("sandbox_prge", True, "sandbox_purge"),
        ("sandbox_rot", "/srv", "sandbox_root"),
        ("sandbox_report_stict", True, "sandbox_report_strict"),
    ],
)
def test_a_near_miss_is_named_with_the_right_spelling(typed, value, meant):
    assert f"The variable {typed} is not read. Did you mean {meant}?" in error_for(
        {typed: value, "sandbox_agents_web": {}}
    )


def test_unrelated_variables_and_registered_results_pass():
    names = (
        "sandbox",
        "sandbox_port",
        "sandbox_region",
        "sandbox_events",
        "sandbox_agent_name",
        "sandbox_default_timeout",
        "agents",
    )
    results = dict.fromkeys(("sandbox_purged", "sandbox_agent_info"), {"changed": False})  # noqa: RUF024
    assert error_for({**dict.fromkeys(names, "text"), **results}) is None


def test_a_mistake_in_the_policy_does_not_hold_up_a_stop():
    assert error_for({"sandbox_default": {}}, COMMAND_VARIABLES) is None
    assert error_for({"sandbox_onyl": "bot"}, COMMAND_VARIABLES)


def test_no_variable_of_the_roles_or_the_manual_looks_misspelt():
    files = [
        *PROJECT.glob("roles/*/*/*.yml"),
        *PROJECT.glob("examples/**/*.yml"),
        PROJECT / "docs/policy.md",
        PROJECT / "docs/fleet.md",
    ]
    names = {name for file in files for name in re.findall(r"\bsandbox_\w+", file.read_text())}
    assert "sandbox_deployed" in names
    assert error_for({name: {} for name in names}) is None


def test_every_option_of_a_role_is_checked():
    options = {
        name
        for file in PROJECT.glob("roles/*/meta/argument_specs.yml")
        for name in re.findall(r"(?m)^ +(sandbox_\w+):", file.read_text())
    }
    assert options and options <= set(VARIABLES)


@settings(derandomize=True)
@given(st.sampled_from(VARIABLES), st.data())
def test_any_one_slip_is_caught(name, data):
    at = data.draw(st.sampled_from([index for index in range(len(name) - 2) if "_" not in name[index : index + 2]]))
    before, one, two, after = name[:at], name[at], name[at + 1], name[at + 2 :]
    for slipped in {two, f"x{two}", f"x{one}{two}", f"{two}{one}"} - {f"{one}{two}"}:
        assert f"Did you mean {name}?" in error_for({before + slipped + after: None})
