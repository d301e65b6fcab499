"""One report on a real fleet in which everything is a little wrong, read as JSON, as JUnit and in Chromium."""

from __future__ import annotations

import json
import shlex
import time
from xml.etree import ElementTree

import pytest
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.formats import write_report
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.report import build_report

from tests.lab.agents import STATE, Agent, temporarily
from tests.lab.browser import COMPLAINTS, browser
from tests.lab.company import KEYS, artifacts, play
from tests.lab.hosts import Host
from tests.lab.recordings import fleet_like, record

MARKUP = "<img src=x onerror=alert(1)>{{ 6*7 }}"
DROP_INS = "/etc/systemd/system/agent-sandbox-triage.service.d"
REASON = "</script><script>alert(2)</script>\x1b[31m"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, bare, build = tmp_path_factory.mktemp("report"), Host("desk-3"), Host("build-1")
    more = folder / "more.json"
    more.write_text(
        json.dumps({"workstations": {"hosts": {"desk-3": {}, "desk-1": {"sandbox_agents": {"reviewer": {}}}}}})
    )
    tomorrow = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 86400))
    risky = {"scout": {"network": {"allow": ["*"], "learn_until": tomorrow}, "users": ["alice"], "git": "shared"}}
    try:
        bare.start("debian12")
        play("deploy", "--limit=desk-2", sandbox_agents=risky, sandbox_only="scout")
        Host("desk-2").run(f"agent-sandbox stop scout --reason {shlex.quote(REASON)}")
        for host, name in (("build-1", "triage"), ("desk-1", "claude")):
            Agent(Host(host), name).sh("curl -s https://paste.example; curl -s https://paste.example")
        Agent(build, "triage").sh("curl -s https://rare.example")
        bare.wait()
        with temporarily(build, f"mkdir {DROP_INS}; touch '{DROP_INS}/{MARKUP}.conf'", f"rm -r {DROP_INS}"):
            options = {"sandbox_report_dir": str(folder), "sandbox_report_strict": True}
            outcome = play("report", f"--inventory={more}", succeeds=False, **options)
        assert "5 of 5 hosts need attention" in outcome.text
        results = artifacts(outcome)["sandbox_report_results"]
        assert results["build-1"]["agents"]["triage"]["failed"] == ["service.fence"]
    finally:
        bare.stop()
        play("remove", "--limit=desk-2", sandbox_only="scout", sandbox_purge=True)
    return folder


@pytest.fixture(scope="module")
def chromium():
    with browser() as page:
        yield page


@pytest.fixture
def page(chromium, folder):
    chromium.open(folder / "report.html")
    yield chromium
    assert chromium.seen(*COMPLAINTS) == []


def rows(page):
    cells = ("td:nth-child(1)", "td:nth-child(2)", "td:nth-child(4) :first-child")
    return list(zip(*(page.texts(f".row {cell}") for cell in cells)))


def test_the_json_tells_each_problem_and_risk_apart(folder):
    report = json.loads((folder / "report.json").read_text())
    assert (report["version"], report["passed"]) == (1, False)

    def cases(groups):
        return {
            (group["kind"], group["control"]): [(case["host"], case["agent"]) for case in group["cases"]]
            for group in groups
        }

    assert cases(report["problems"]) == {
        ("broken", "service.fence"): [("build-1", "triage")],
        ("unreachable", None): [("laptop-1", None)],
        ("undeployed", None): [("desk-3", None)],
        ("missing", None): [("desk-1", "reviewer")],
        ("differs", None): [("desk-2", "scout")],
    }
    flags = cases(report["flags"])
    assert flags.pop(("waiver", None)) == [
        ("build-1", "triage"),
        ("desk-1", "claude"),
        ("desk-2", "claude"),
        ("desk-2", "scout"),
    ]
    assert flags.pop(("not_compared", None)) == [("build-1", "triage"), ("desk-1", "claude"), ("desk-2", "claude")]
    assert flags == {
        (flag, None): [("desk-2", "scout")] for flag in ("halted", "learning", "any_host", "shared_git", "unlisted")
    }
    assert [(entry["target"], entry["hosts"]) for entry in report["refused"]] == [
        ("paste.example", 2),
        ("rare.example", 1),
    ]
    assert not any(key in path.read_text() for key in KEYS for path in folder.iterdir())


def test_junit_passes_only_what_held(folder):
    suites = {suite.get("name"): suite for suite in ElementTree.parse(folder / "report.xml").getroot()}
    counts = {name: (int(suite.get("failures")), int(suite.get("errors"))) for name, suite in suites.items()}
    assert counts == {"build-1": (1, 0), "desk-1": (1, 0), "desk-2": (1, 0), "desk-3": (1, 0), "laptop-1": (0, 1)}
    assert MARKUP in suites["build-1"].find("testcase[@name='service.fence']/failure").text
    skipped = suites["build-1"].find("testcase[@name='limits.memory']/skipped")
    assert skipped.get("message").startswith("limits.memory is waived. This is not enforced, because ")


def test_the_page_puts_problems_first_and_loads_nothing(page):
    sections = page.evaluate("[...document.querySelectorAll('section')].map(node => node.id)")
    # Whether there is usage or activity depends on the tests that ran before.
    assert [name for name in sections if name not in ("usage", "activity")] == [
        "problems",
        "agents",
        "flags",
        "bare",
        "refused",
    ]
    assert page.texts("#problems h3") == [
        "service.fence is broken",
        "Unreachable",
        "Never deployed",
        "In the policy, but not on the host",
        "Differs from the policy",
    ]
    assert rows(page) == [
        ("build-1", "triage", "Failed"),
        ("desk-1", "claude", "Proved"),
        ("desk-1", "reviewer", "Not on the host"),
        ("desk-2", "claude", "Proved"),
        ("desk-2", "scout", "Differs from policy"),
        ("laptop-1", "claude", "Unreachable"),
        ("desk-3", "claude", "Never deployed"),
    ]
    assert page.texts(".row:has(.missing, .unreachable, .undeployed) :is(.held, .passed)") == []
    assert page.evaluate("getComputedStyle(document.querySelector('h1')).color") == "rgb(192, 35, 41)"
    assert len(page.seen("Network.requestWillBeSent")) == 1


def test_the_filters_narrow_the_table(page):
    page.type("#search", "DESK-2 cla")
    assert [row[:2] for row in rows(page)] == [("desk-2", "claude")]
    page.choose("#show", "problems")
    assert rows(page) == []
    page.click("#problems .unreachable a")
    assert [row[:2] for row in rows(page)] == [("laptop-1", "claude")]


def test_a_row_shows_what_was_tried_and_a_hosts_text_stays_text(page):
    elements = "document.querySelectorAll('img, script').length"
    page.click(".row")
    assert "native isolation on Linux" in page.texts(".details")[0]
    first, *others = [text for text in page.texts(".finding") if "inspected" in text or "attempted" in text]
    assert all(words in first for words in ("service.fence", MARKUP, "sets foreign drop-ins aside"))
    assert any("It cannot make a user namespace" in text for text in others)
    page.click(".row:has(.differs)")
    assert "</script><script>alert(2)</script>\\x1b[31m" in page.texts(".details")[1]
    assert page.evaluate(elements) == 2
    page.click(".row")
    assert len(page.texts(".details")) == 1


def test_the_page_fits_a_phone_and_its_links_lead_somewhere(chromium, folder):
    chromium.open(folder / "report.html", width=390)
    chromium.click(".row")
    assert chromium.evaluate("document.documentElement.scrollWidth") == 390
    assert chromium.evaluate("document.querySelector('.finding').getBoundingClientRect().right") <= 390
    targets = chromium.evaluate("[...document.querySelectorAll('nav a')].map(a => !!document.querySelector(a.hash))")
    assert len(targets) >= 3 and all(targets)


def test_a_thousand_hosts_stay_usable(chromium, tmp_path):
    report = build_report(fleet_like(record("build-1", ["triage"]), 1000))
    write_report(report, tmp_path)
    chromium.open(tmp_path / "report.html")
    assert len(rows(chromium)) == 25
    chromium.click("#more")
    assert len(rows(chromium)) == 275
    chromium.type("#search", "host-0999")
    assert [row[0] for row in rows(chromium)] == ["host-0999.corp.example"]
    chromium.click("#problems .unreachable a")
    assert chromium.texts("#count")[0].startswith(f"{report['totals']['hosts']['unreachable']} of 1,000 rows")
    assert chromium.seen(*COMPLAINTS) == []


def test_a_report_is_written_when_no_host_answers(tmp_path):
    play("report", "--limit=laptops", sandbox_report_dir=str(tmp_path))
    mistyped = play(
        "report", "--limit=laptops", sandbox_report_dir=str(tmp_path), sandbox_only="cluade", succeeds=False
    )
    assert "names cluade, which none" in mistyped.text
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["totals"]["hosts"]["unreachable"], report["scope"]) == (1, {"agents": None, "hosts": "laptops"})


def test_without_a_new_proof_an_old_one_is_not_green(triage, tmp_path):
    proof = f"{STATE}/agents/triage/proof.json"
    triage.host.run(f"""agent-sandbox verify && sed -i 's/"time": "[0-9]*/"time": "2020/' {proof}""")
    assert " days ago" in triage.host.run("agent-sandbox status").stdout
    assert triage.status()["proof_age"] > 5 * 365 * 86400
    report = ("report", "--limit=build-1")
    stale = play(*report, sandbox_report_dir=str(tmp_path), sandbox_report_prove=False)
    assert "No recent proof: 1 agent" in stale.text
    assert "Every agent is proved" in play(*report, sandbox_report_dir=str(tmp_path), sandbox_report_strict=True).text
