"""Whole profiles, anchors and jobs, kept to be read. To see a change: UPDATE_GOLDEN=1 make unit; git diff."""

from __future__ import annotations

import os
import plistlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.macos import layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged import pf

from tests.lab.fake_mac import launchd
from tests.lab.fake_mac.pf import RULE

from .builders import compile_agent, plan_of

AGENT = {
    "command": ["python3", "agent.py"],
    "service": True,
    "files": {"read": ["/opt/models"], "write": ["/Users/alice/work"], "hide": ["/Users/alice/work/.env"]},
    "network": {"allow": ["api.example.com"], "host_ports": [5432], "publish": [8080], "system_trust": True},
}
PLAN = plan_of(AGENT, code="c0de")
TEXTS = {
    "empty.sb": plan_of({})["launch"]["profile"]["content"],
    "service.sb": PLAN["launch"]["profile"]["content"],
    "service.pf": "".join(pf.rules_texts(601, PLAN, None)),
    "person.pf": "".join(pf.rules_texts(602, PLAN, 501)),
    "service.plist": layout.service_job("bot")["content"],
    "helper.plist": layout.shared_jobs()[0]["content"],
}


@pytest.mark.parametrize("name", TEXTS)
def test_it_is_as_last_read(name):
    path = Path(__file__).with_name("golden") / name
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(TEXTS[name])
    assert TEXTS[name] == path.read_text()


def test_every_job_has_only_keys_of_the_manual():
    specs = compile_agent(AGENT)[0].shared + PLAN["prepare"] + PLAN["activate"]
    jobs = [plistlib.loads(spec["content"].encode()) for spec in specs if spec["kind"] == "launchd_job"]
    assert list(map(launchd.plist_errors, jobs)) == [[]] * 5
    assert launchd.plist_errors({"KeepAlive": {"SuccesfulExit": False}}) == ["SuccesfulExit"]


def test_no_pf_rule_reaches_beyond_the_account_or_its_gateways_ports():
    rules = list(map(RULE.fullmatch, TEXTS["service.pf"].splitlines()))
    assert all(rule["protocols"] and (rule["user"] == "601" or rule["ports"] == "28034:28067") for rule in rules)


def test_the_uid_of_a_macs_nobody_is_given_by_name(monkeypatch):
    """pfctl's parser calls a number from 2**31 - 1 on an illegal uid value."""
    monkeypatch.setattr("pwd.getpwuid", {2**32 - 2: SimpleNamespace(pw_name="nobody")}.get)
    rules = "".join(pf.rules_texts(602, PLAN, 2**32 - 2))
    assert "user nobody " in rules and f"user {2**32 - 2}" not in rules
