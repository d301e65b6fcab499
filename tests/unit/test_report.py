"""The report's judgements and formats, on made-up answers. The fleet scenario has real ones, and the browser."""

from __future__ import annotations

import json
import re
from xml.etree import ElementTree

import pytest
from ansible.errors import AnsibleError
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.inventory import expected_agents
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.junit import junit_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.page import page_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.report import build_report
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.results import (
    host_result,
    report_results,
    roll_call,
)
from hypothesis import given, settings
from hypothesis import strategies as st

NOON = 1767614400


def control(name="files.read", result="held", required=True, evidence="tried"):
    return {"id": name, "result": result, "required": required, "method": "attempted", "evidence": [evidence]}


def agent(*controls, **fields):
    return {
        "state": "ready",
        "proof": {"time": "2026-01-05T12:00:00Z", "passed": True, "controls": [control("files.temp"), *controls]},
        **fields,
    }


def host(expected=None, **agents):
    return {"agents": agents, "expected": expected}


def junit_counts(report):
    root = ElementTree.fromstring(junit_text(report))
    counts = [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == [len(root.findall(f".//{tag}")) for tag in ("testcase", "failure", "error", "skipped")]
    return counts


@pytest.mark.parametrize(
    ("answer", "status", "problem"),
    [
        ({"unreachable": True, "msg": "timed out", "expected": ["a"]}, "unreachable", "unreachable"),
        ({"failed": True, "msg": "no sudo"}, "error", "error"),
        ({"skipped": True}, "error", "error"),
        ({"agents": ["nonsense"]}, "error", "error"),
        (host(a=agent(proof={"time": "never", "controls": []})), "error", "error"),
        ({**host(), "unreadable": ["sandbox_agents"]}, "failed", "error"),
        (host(["a"]), "undeployed", "undeployed"),
        (host(["a", "b"], a=agent()), "failed", "missing"),
        (host([], a=agent()), "failed", "differs"),
        ({**host(["a"], a=agent()), "differences": {"a": ["network.deny"]}}, "failed", "differs"),
        ({**host(["a"], a=agent()), "policy_error": "a typo"}, "error", "error"),
        (host(a={"error": "damaged"}, b=agent()), "failed", "error"),
        (host(a=agent(control(result="broken"), control("files.hide", "untested"))), "failed", "broken"),
        (host(a=agent(control(result="untested"))), "failed", "untested"),
        (host(a=agent(control(result="splendid"))), "failed", "broken"),
        (host(a=agent(control("from.the-future", "broken"))), "failed", "broken"),
        (host(a=agent(state="unproved")), "failed", "unproved"),
        (host(a=agent(proof=None)), "failed", "stale"),
        (host(a=agent(proof_age=3 * 86400)), "failed", "stale"),
        (host(a=agent(proof={"time": "2026-01-01T00:00:00Z", "controls": [control()]})), "failed", "stale"),
    ],
)
def test_what_is_not_proved_is_never_green_and_spoils_no_other_host(answer, status, problem):
    report = build_report({"a-good": host(a=agent()), "odd": answer}, NOON)
    assert [(entry["name"], entry["status"]) for entry in report["hosts"]] == [("odd", status), ("a-good", "passed")]
    assert (report["passed"], report["verdict"]) == (False, "1 of 2 hosts needs attention")
    (found,) = report["problems"]
    assert (found["kind"], found["cases"][0]["host"]) == (problem, "odd")
    assert found["remedy"]
    assert sum(junit_counts(report)[1:3]) > 0
    assert found["title"] in page_text(report)


def test_a_fleet_without_agents_has_no_problem_and_does_not_pass():
    report = build_report({"bare": host()}, NOON)
    assert (report["passed"], report["problems"], junit_counts(report)) == (False, [], [1, 0, 0, 1])


@pytest.mark.parametrize(
    ("entry", "flag"),
    [
        (agent(control(result="waived", required=False)), "waiver"),
        (agent(learning=True), "learning"),
        (agent(policy={"git": "shared"}), "shared_git"),
        (agent(policy={"network": {"allow": ["*"]}}), "any_host"),
        (agent(policy={"network": {"allow": ["*:22"]}}), "any_host"),
        (agent(policy={"network": {"allow": ["0.0.0.0/0"]}}), "any_host"),
        (agent(policy={"network": {"allow": ["[::/0]:22"]}}), "any_host"),
        (agent(policy={"network": {"allow": ["10.0.0.0/8", "10.0.0.0/30:80"]}}), None),
        (agent(halt={"time": "now", "by": "root", "reason": ""}), "halted"),
        (
            agent(
                control(result="untested", required=False),
                policy={"git": "private", "network": {"allow": ["*.corp.example"]}},
            ),
            None,
        ),
    ],
)
def test_accepted_risks_pass_and_are_flagged(entry, flag):
    report = build_report({"one": host(["a"], a=entry)}, NOON)
    assert report["passed"]
    assert [group["kind"] for group in report["flags"]] == ([flag] if flag else [])


def test_an_agent_is_unlisted_only_where_there_is_a_policy():
    report = build_report({"governed": host([], a=agent()), "no-policy": host(None, a=agent())}, NOON)
    assert [(group["kind"], [case["host"] for case in group["cases"]]) for group in report["flags"]] == [
        ("unlisted", ["governed"])
    ]


def test_a_held_host_and_what_was_not_compared_are_flagged():
    held = {**host(), "host_halt": {"time": "", "by": "", "reason": ""}}
    report = build_report({"bare": held, "one": {**host(["a"], a=agent()), "not_compared": {"a": ["code"]}}}, NOON)
    assert report["passed"]
    assert [(group["kind"], group["cases"][0]["host"]) for group in report["flags"]] == [
        ("held", "bare"),
        ("not_compared", "one"),
    ]
    assert "Host held" in page_text(report)


def test_refusals_add_up_over_hosts_and_leave_out_what_was_learned():
    def refused(*counts):
        return agent(
            denials=[
                {"host": name, "port": None, "count": n, "verdict": verdict, "reason": "why"}
                for name, n, verdict in counts
            ]
        )

    one, two = (
        refused(("a.example", 3, "refused"), ("b.example", 4, "refused")),
        refused(("a.example", 2, "refused"), ("c.example", 9, "learned")),
    )
    ranked = build_report({"one": host(x=one), "two": host(y=two)}, NOON)["refused"]
    assert [(entry["target"], entry["count"], entry["hosts"]) for entry in ranked] == [
        ("a.example", 5, 2),
        ("b.example", 4, 1),
    ]


PIECES = [
    "</script>",
    "<!--",
    "<img src=x>",
    "]]>",
    '"',
    "&",
    "{{ 7*7 }}",
    "\0",
    "\x1b",
    "\ud800",
    "\uffff",
    "\u202e",
    "\n",
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=6).map("".join))
def test_any_text_stays_text(text):
    def report_of(word):
        denial = {"host": f"x{word}", "port": 1, "count": 1, "verdict": "refused", "reason": word}
        entry = agent(control(f"x{word}", "broken", evidence=word), state=word, denials=[denial], halt={"reason": word})
        return build_report(
            {f"x{word}": {"agents": {f"x{word}": entry}}, "gone": {"unreachable": True, "msg": word}}, NOON
        )

    def tags(page):
        return re.findall(r"<[/!]?[\w-]+", page.encode().decode())

    report, plain = report_of(text), report_of("plain")
    assert tags(page_text(report)) == tags(page_text(plain))
    assert junit_counts(report) == junit_counts(plain)
    assert all(c.isprintable() for c in json.dumps(report, ensure_ascii=False))
    answer = {"msg": text, "agents": {text: {"passed": False, "controls": {text: "broken"}}}}
    assert not re.search(r"\{[{%#] ", json.dumps([host_result(answer), list(report_results(report).values())]))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"sandbox_agents": None}, []),
        (
            {"sandbox_agents": {"a": None, "b": {"state": "absent"}}, "sandbox_agents_more": {7: {"servce": "a typo"}}},
            ["7", "a"],
        ),
        (
            {
                "sandbox_defaults": {"state": "absent"},
                "sandbox_agents": {"a": {}, "b": {"inherit": False}, "c": {"state": "present"}},
            },
            ["b", "c"],
        ),
    ],
)
def test_expected_agents_need_no_valid_policy(variables, expected):
    assert expected_agents(variables, lambda value: value) == (expected, [])


def test_what_cannot_be_templated_hides_no_agent():
    def template(value):
        if value == "{{ typo }}":
            raise AnsibleError("undefined")
        return value

    variables = {
        "sandbox_agents": {"a": {"state": "{{ typo }}"}, "b": "{{ typo }}"},
        "sandbox_agents_more": "{{ typo }}",
    }
    assert expected_agents(variables, template) == (["a", "b"], ["sandbox_agents_more"])


def test_what_came_as_text_or_out_of_a_template_is_not_templated_again():
    def template(value):
        assert value != "{{ planted }}"
        return {"b": {"state": "{{ planted }}"}} if value == "{{ mine }}" else value

    variables = {"sandbox_agents": '{"a": {"state": "{{ planted }}"}}', "sandbox_agents_more": "{{ mine }}"}
    assert expected_agents(variables, template) == (["a", "b"], [])


def test_a_verify_that_meets_neither_an_agent_nor_a_policy_fails():
    bare = {"agents": {}, "deployed": [], "expected": None}
    assert "nothing was proved" in roll_call({"bare": bare}, None, "proved")["msg"]
    assert "failed" not in roll_call({"bare": bare, "meant": {**bare, "expected": []}}, None, "proved")


def test_a_name_is_a_mistake_only_if_no_host_has_it():
    results = {
        "one": {"agents": {"a": {}}},
        "two": {"agents": {"b": {}}},
        "gone": {"unreachable": True},
        "ill": {"failed": True},
    }
    assert roll_call(results, "a,b", "stopped") == {
        "summary": [
            "Stopped: 2 agents on 2 hosts.",
            "NOT stopped, because unreachable: gone",
            "NOT stopped, because the task failed: ill",
        ]
    }
    assert "names typo, which none" in roll_call(results, "a,typo", "stopped")["msg"]
