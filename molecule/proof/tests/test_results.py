"""An agent that cannot work is not `passed`, and neither is a control of which nothing was shown."""

from __future__ import annotations

import json
from xml.etree import ElementTree

from tests.lab.agents import STATE, Agent, eventually, temporarily
from tests.lab.playbooks import deploy, remove, run_playbook

CRASH = r'test -e /srv/public/fixed && exec sleep 9000; printf "no login for $TOKEN {{ 7 * 7 }} <b>\033[2J\n"; exit 3'
SHOWN = "no login for ******** {{ 7 * 7 }} <b>"


def test_a_crash_and_a_missing_command_fail_until_they_are_fixed(lab, tmp_path):
    lab.run("cat >/srv/public/crash", input=CRASH)
    service = {"service": True, "files": {"read": "/srv/public"}, "secrets": {"TOKEN": "crash-s3cret"}}
    agents = {
        "crasher": {**service, "command": "sh /srv/public/crash"},
        "absent": {"command": "nonesuch"},
        "personal": {"command": "nonesuch", "users": "alice", "path": "~/bin"},
    }
    only, (crasher, absent, personal) = ",".join(agents), (Agent(lab, name) for name in agents)
    try:
        # The second deploy changes nothing of the crasher's, and must fail for it all the same.
        for ports in ([8077], []):
            agents["absent"]["network"] = {"publish": ports}
            failed = deploy(lab.name, agents, succeeds=False, sandbox_only=only).text
            assert "crasher is on its new policy, but service.running is broken" in failed
            assert SHOWN in failed
            assert "absent is on its new policy, but process.command is broken: It cannot find the command" in failed
            assert "s3cret" not in failed
            is_published = "publish-8077" in lab.run("ls /etc/systemd/system").stdout
            assert is_published == bool(ports), "a failed verdict does not keep what the old policy granted"
        proof = personal.status()["proof"]
        command = proof["controls"][-1]
        assert (proof["passed"], command["id"], command["result"]) == (True, "process.command", "untested")
        assert "checked only at their run" in command["evidence"][0]

        report = {"sandbox_only": "crasher", "sandbox_report_dir": str(tmp_path)}
        run_playbook("aiagent.sandbox.report", lab.name, report, succeeds=None)
        (problem,) = json.loads((tmp_path / "report.json").read_text())["problems"]
        assert f'Its log says "{SHOWN}\\x1b[2J".' in problem["cases"][0]["evidence"]
        assert SHOWN in ElementTree.parse(tmp_path / "report.xml").find(".//failure").text
        assert "{{ 7 * 7 }} <b>" not in (tmp_path / "report.html").read_text()

        lab.run("touch /srv/public/fixed; ln -s /usr/bin/true /usr/local/bin/nonesuch")
        assert absent.broken() == {}
        eventually(lambda: crasher.status()["proof"]["passed"])
    finally:
        lab.run("rm -f /srv/public/crash /srv/public/fixed /usr/local/bin/nonesuch")
        remove(lab.name, only, sandbox_purge=True)


def test_a_stopped_service_fails_without_a_new_proof(lab):
    worker = Agent(lab, "worker")
    assert worker.broken() == {}
    with temporarily(lab, f"systemctl stop {worker.unit}", f"systemctl start {worker.unit}"):
        assert "FAILED" in lab.run("agent-sandbox status worker").stdout
        assert list(worker.broken()) == ["service.running"]


def test_the_proof_of_another_plan_is_not_shown(lab):
    coder, path = Agent(lab, "coder"), f"{STATE}/agents/coder/proof.json"
    assert coder.broken() == {}
    with temporarily(lab, f"sed -i.saved s/{coder.status()['generation']}/earlier/ {path}", f"mv {path}.saved {path}"):
        assert coder.status()["proof"] is None
    assert coder.status()["proof"]["passed"]


def test_the_refusals_of_an_unreachable_gateway_show_nothing(lab):
    nft = "nsenter --net=/run/agent-sandbox/network/worker nft"
    cut = f"{nft} list ruleset >/tmp/rules; {nft} flush chain inet gateway steer"
    with temporarily(lab, cut, f"{nft} delete table inet gateway; {nft} -f /tmp/rules"):
        proof = Agent(lab, "worker").proof()
    assert proof["network.gateway"]["result"] == "broken"
    for name in ("names", "addresses", "fronting", "host_ports"):
        assert proof[f"network.{name}"]["result"] == "untested"
