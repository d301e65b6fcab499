"""Runs, services and administrators' acts reach the audit trail, which people read only for themselves."""

from __future__ import annotations

import json

import pytest

from tests.lab.agents import STATE, Agent, eventually
from tests.lab.people import Person
from tests.lab.playbooks import deploy, remove, run_playbook

WORK = """curl -so /dev/null https://listed.example; curl -so /dev/null https://paste.example
echo change >audited; git add audited; git commit -qm Change; exit 3"""


def audit(lab, *words):
    return json.loads(lab.run(f"agent-sandbox audit --json {' '.join(words)}").stdout)


def test_a_run_has_one_record_which_only_its_person_and_root_can_read(lab, alice, bob):
    earlier = alice.report("audit", "coder")["records"]
    alice.bare("git init -q ~/src/audited && git -C ~/src/audited commit -q --allow-empty -m First")
    there = alice.at("~/src/audited")
    try:
        assert there.confined(f"ls {STATE}/audit && exit; {WORK}", check=False).returncode == 3
        commit = there.bare("git rev-parse HEAD").stdout.strip()
    finally:
        alice.bare("rm -rf ~/src/audited")

    def own(answer):
        new = [each for each in answer["records"] if each not in earlier]
        return [each for each in new if each.get("directory") == "/home/alice/src/audited"]

    [record] = own(alice.report("audit", "coder"))
    assert (record["person"], record["mode"], record["status"]) == ("alice", "exec", 3)
    assert (record["reached"], record["refused"]) == (["listed.example"], ["paste.example"])
    assert record["changes"]["files"] == ["audited"]
    assert [ref["after"] for ref in record["changes"]["refs"]] == [commit]
    everything = audit(lab, "--since", "all")
    assert own(everything) == [record]
    deploys = [each for each in everything["records"] if each["event"] == "deploy"]
    assert "listed.example" in str(next(each for each in deploys if each["policy"] == record["policy"])["settings"])
    assert "s3cret" not in json.dumps(deploys)
    assert {each["person"] for each in bob.report("audit")["records"]} <= {"bob"}
    assert "refused  paste.example" in alice.bare("agent-sandbox audit --since 1h").stdout


@pytest.mark.thorough
def test_keys_and_approvals_are_named_and_no_value_is_stored(lab, alice):
    homebody = Person(lab, "alice", "homebody")
    homebody.bare("agent-sandbox key set homebody MODEL_KEY", text="audited-k3y")
    homebody.confined('curl -sS -H "Authorization: Bearer $MODEL_KEY" https://model.example/')
    homebody.bare("agent-sandbox key remove homebody MODEL_KEY")
    alice.bare("agent-sandbox allow coder audited.docs.example")
    alice.confined("curl -sf https://audited.docs.example")
    alice.bare("agent-sandbox allow coder --revoke audited.docs.example")
    key_set, keyed, key_removed, approved, reached, revoked = alice.report("audit")["records"][-6:]
    assert [each["action"] for each in (key_set, key_removed, approved, revoked)] == [
        "set", "removed", "approved", "revoked"
    ]  # fmt: skip
    assert (keyed["keys"], reached["approvals"]) == (["credentials.MODEL_KEY"], ["audited.docs.example"])
    assert lab.run(f"grep -r k3y {STATE}/audit", check=False).returncode == 1


@pytest.mark.thorough
def test_a_services_whole_life_is_recorded_and_outlives_its_removal(lab):
    script = "curl -so /dev/null https://listed.example; echo ready; exec sleep infinity"
    policy = {"command": ["sh", "-c", script], "service": True, "network": {"allow": ["listed.example"]}}
    service = Agent(lab, "audited")
    try:
        deploy(lab.name, {"audited": policy})
        eventually(lambda: "ready" in service.logs())
        [running] = audit(lab, "audited")["open"]
        assert (running["outcome"], running["reached"]) == ("running", ["listed.example"])
        lab.run("agent-sandbox verify audited && agent-sandbox stop audited --reason drill")
        assert service.run("true").returncode == 125
        lab.run("agent-sandbox resume audited")
    finally:
        remove(lab.name, "audited", sandbox_purge=True)
    eventually(lambda: not audit(lab, "audited")["open"])
    records = audit(lab, "audited")["records"]
    acts = [each["event"] for each in records if each["event"] != "run"]
    assert acts == ["deploy", "proof", "stop", "resume", "removal"]
    runs = [
        (each["mode"], each["outcome"], each.get("status"), each.get("starts")) for each in records if "mode" in each
    ]
    assert runs == [("exec", "refused", None, None), ("service", "ended", 0, 2)]


@pytest.mark.thorough
def test_the_report_counts_a_persons_runs(lab, alice, tmp_path):
    alice.confined("exit 3", check=False)
    runs = [each for each in alice.report("audit", "coder")["records"] if each.get("outcome") == "ended"]
    variables = {"sandbox_report_dir": str(tmp_path), "sandbox_report_prove": False}
    run_playbook("aiagent.sandbox.report", lab.name, variables)
    rows = json.loads((tmp_path / "report.json").read_text())["activity"]["by_person"]
    [row] = [each for each in rows if (each["agent"], each["person"]) == ("coder", "alice")]
    assert row["counts"]["runs"] >= len(runs) >= 1
    assert row["counts"]["failed"] >= 1
    assert 'id="activity"' in (tmp_path / "report.html").read_text()
