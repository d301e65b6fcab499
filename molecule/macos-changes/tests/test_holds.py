"""A stop of all agents, the comparison with the policy, and the removal of an unlisted agent, on a fake Mac."""

from __future__ import annotations

from tests.lab.playbooks import verify


def test_a_new_agent_waits_for_resume_and_goes_when_it_is_unlisted(lab, mac, deploy):
    newcomer = {"command": "sleep 600", "service": True, "secrets": {"TOKEN": "first"}}
    mac.run("agent-sandbox stop --all && fake-reboot")
    try:
        deploy({"newcomer": newcomer})
        assert mac.run("agent-sandbox exec newcomer -- true", check=False).rc == 125
        assert not mac.run("pgrep -u agent-newcomer", check=False).stdout
    finally:
        mac.run("agent-sandbox resume --all")
    assert mac.report("status", "newcomer")["agents"][0]["state"] == "running"

    changed = {"newcomer": {**newcomer, "secrets": {"TOKEN": "second"}}}
    failed = verify(lab.name, sandbox_agents=changed, sandbox_only="newcomer", succeeds=False)
    assert "differs from the policy in: secrets.TOKEN." in failed.text
    assert "newcomer: removed" in deploy({}, sandbox_only="newcomer").text
    assert mac.run("getent passwd agent-newcomer", check=False).rc != 0
