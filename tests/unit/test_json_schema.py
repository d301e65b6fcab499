from __future__ import annotations

import json

import pytest
import yaml
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.presets import SHIPPED
from jsonschema import Draft7Validator

from tests import json_schema

from .builders import load
from .test_docs import POLICIES

SCHEMA = json.loads(json_schema.PATH.read_text())


def faults(variables):
    return [error.message for error in Draft7Validator(SCHEMA).iter_errors(variables)]


def test_it_is_a_valid_schema_and_current():
    Draft7Validator.check_schema(SCHEMA)
    assert json_schema.PATH.read_text() == json_schema.text(), "run: make docs"


def test_it_accepts_the_manual_the_examples_and_the_presets():
    presets = {"sandbox_presets": {path.stem: yaml.safe_load(path.read_text()) for path in SHIPPED.glob("*.yml")}}
    assert [fault for variables in (presets, *POLICIES.values()) for fault in faults(variables)] == []


def test_it_accepts_templates_empty_keys_and_other_variables():
    agent = {
        "service": "yes",
        "state": "{{ state }}",
        "files": None,
        "limits": "{{ limits }}",
        "users": "alice",
        "credentials": {"KEY": "k"},
    }
    assert (
        faults({"sandbox_agents": {"a": agent, "b": None}, "sandbox_agents_more": "{{ more }}", "ntp_servers": [1]})
        == []
    )


@pytest.mark.parametrize(
    "text",
    [
        "sandbox_agents: {Bot: {}}",
        "sandbox_agents: {bot: {comand: x}}",
        "sandbox_agents_web: {bot: {files: {wirte: /srv}}}",
        "sandbox_agents: {bot: {files: [/srv]}}",
        "sandbox_agents: {bot: {limits: 2G}}",
        "sandbox_agents: {bot: {service: maybe}}",
        "sandbox_agents: {bot: {waive: [limits.memroy]}}",
        "sandbox_agents: {bot: {network: {allow: [{host: a.example}]}}}",
        "sandbox_agents: {bot: {environment: {DEBUG: true}}}",
        "sandbox_agents: {bot: {credentials: {KEY: {vaule: k}}}}",
        "sandbox_defaults: {inherit: false}",
        "sandbox_presets: {mine: {users: [alice]}}",
    ],
)
def test_it_marks_what_the_deploy_refuses(text):
    variables = yaml.safe_load(text)
    assert load(**variables)[1]
    assert faults(variables)
