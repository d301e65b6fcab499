"""The proof's sequence and its judgements, against a fake platform. The proof scenario has a real one."""

from __future__ import annotations

from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.proof.check import (
    Round,
    must_fail,
    must_fail_inside,
    must_work,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.proof.driver import Prover
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.evidence import Evidence

from tests.lab.evidence import is_sentence

READ = ("files.read", "read /x", "read", "/x")
SITE = SimpleNamespace(personal_key="a", foreign_key="b", approved="a.example", foreign="b.example")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "STATE", str(tmp_path))


class FakeProber:
    def __init__(self, check, inside, outside=None):
        self.check, self.inside, self.outside, self.events = check, inside, outside, []

    def early_outside_actions(self):
        return []

    def attempt_outside(self, actions):
        self.events.append("outside")
        return [self.outside for _action in actions]

    def rounds(self, _evidence):
        try:
            yield Round([self.check], self.attempt)
        finally:
            self.events.append("cleaned up")

    def attempt(self, _actions):
        self.events.append("inside")
        if isinstance(self.inside, Exception):
            raise self.inside
        return [self.inside]


def prove(prober, agents=1):
    prover = Prover(SimpleNamespace(new_builder=lambda: None), prober, SITE, [])
    controls = [{"id": name, "unenforced": None, "waived": False} for name in ("files.read", "process.launch")]
    for _agent in range(agents):
        evidence = Evidence({"name": "bot", "generation": "g", "controls": controls, "prepare": [], "network": {}})
        prover.prove(evidence)
    return {control["id"]: (control["result"], *control["evidence"]) for control in evidence.report()["controls"]}


@pytest.mark.parametrize(
    ("check", "inside", "outside", "result", "text"),
    [
        (must_work(*READ), None, None, "held", "It can read /x."),
        (must_work(*READ), "denied", None, "broken", "It cannot read /x, which must work (denied)."),
        (must_fail(*READ), "denied", None, "held", "It cannot read /x (denied)."),
        (must_fail_inside(*READ), "denied", None, "held", "It cannot read /x (denied), although that works outside"),
        (must_fail_inside(*READ), None, None, "broken", "It can read /x, which must be refused."),
        (must_fail_inside(*READ), None, "denied", "broken", "It can read /x, which must be refused."),
        (must_fail_inside(*READ), "denied", "denied", "untested", "No check showed anything."),
        (must_fail_inside(*READ)._replace(outside_must_work=True), "denied", "denied", "broken", "shows nothing"),
    ],
)
def test_a_refusal_counts_only_if_the_action_works_outside(check, inside, outside, result, text):
    found, evidence = prove(FakeProber(check, inside, outside))["files.read"]
    assert (found, text in evidence, is_sentence(evidence)) == (result, True, True), evidence


def test_an_action_is_attempted_outside_once_for_all_agents():
    prove(prober := FakeProber(must_fail_inside(*READ), "denied"), agents=2)
    assert prober.events == ["outside", "inside", "cleaned up", "inside", "cleaned up"]


def test_a_probe_that_fails_proves_nothing_and_is_cleaned_up():
    proof = prove(prober := FakeProber(must_work(*READ), SandboxError("it hung")))
    assert proof == {
        "files.read": ("untested", "The probe did not run."),
        "process.launch": ("broken", "The probe did not finish: it hung."),
    }
    assert prober.events == ["inside", "cleaned up"]


@pytest.mark.parametrize(
    "text",
    [
        "read /x: worked",
        "Not true: it has its own /dev",
        "Its groups is ['sudo'].",
        "Locked is False.",
        "It names 'sh'.",
    ],
)
def test_fragments_and_reprs_are_not_sentences(text):
    assert not is_sentence(text)
