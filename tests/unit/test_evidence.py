from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.evidence import Evidence, explain, summary
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.results import CheckResult


def evidence_for(*controls, unenforced=None, waived=False, probed=True):
    terms = [{"id": control, "unenforced": unenforced, "waived": waived} for control in controls]
    evidence = Evidence({"name": "bot", "generation": "g", "controls": terms})
    evidence.probed = probed
    return evidence


@pytest.mark.parametrize(
    ("findings", "terms", "result", "passed"),
    [
        ([True, True], {}, "held", True),
        ([True, False, True], {}, "broken", False),
        ([], {}, "untested", False),
        ([True], {"probed": False}, "untested", False),
        ([False], {"probed": False}, "broken", False),
        ([False], {"waived": True}, "broken", False),
        ([True], {"unenforced": "no controller"}, "untested", True),
        ([False], {"unenforced": "no controller", "waived": True}, "waived", True),
    ],
)
def test_a_control_holds_only_when_probed_and_uncontradicted(findings, terms, result, passed):
    evidence = evidence_for("limits.cpu", **terms)
    for holds in findings:
        evidence.add("limits.cpu", holds, "attempted", "something")
    report = evidence.report()
    assert (report["controls"][0]["result"], report["passed"]) == (result, passed)


def test_a_control_is_attempted_only_if_something_was():
    evidence = evidence_for("files.read", "files.code")
    evidence.add_results(
        [
            CheckResult("files.read", True, "it looked"),
            CheckResult("files.code", True, "it looked"),
            CheckResult("files.code", True, "it looked"),
        ]
    )
    evidence.add("files.read", True, "attempted", "it tried")
    shown = [(control["method"], control["evidence"]) for control in evidence.report()["controls"]]
    assert shown == [("attempted", ["It tried.", "It looked."]), ("inspected", ["It looked."])]


@pytest.fixture
def failed():
    evidence = evidence_for("files.read", "files.write", "files.hide")
    evidence.add_results(
        [
            CheckResult("files.read", True, "fine"),
            CheckResult("files.write", True, "fine"),
            CheckResult("files.write", False, "it is read-only"),
        ]
    )
    return evidence.report()


def test_the_explanation_names_only_what_broke(failed):
    assert explain(failed["controls"]) == "files.write is broken: The host does not confirm that it is read-only."


def test_without_a_breach_the_explanation_names_what_is_untested():
    assert (
        explain(evidence_for("files.read", probed=False).report()["controls"])
        == "files.read is untested: The probe did not run."
    )


def test_the_summary_names_what_did_not_hold(failed):
    assert summary(failed) == "bot: FAILED, 1 held, 1 broken (files.write), 1 untested (files.hide)"
