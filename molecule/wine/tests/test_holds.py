"""A stop of all agents, the comparison with the policy, and the removal of an unlisted agent, under Wine with fakes."""

from __future__ import annotations


def test_a_new_agent_waits_for_resume_and_goes_when_it_is_unlisted(windows, policy):
    more = {**policy, "sandbox_agents_more": {"newcomer": {"isolation": "appcontainer", "secrets": {"TOKEN": "first"}}}}
    windows.play("stop", sandbox_reason="a leak")
    try:
        windows.play("deploy", sandbox_only="newcomer", **more)
        assert "a leak" in windows.sandbox("exec", "newcomer", "--", "python").stderr
    finally:
        windows.play("resume")
    assert windows.sandbox("exec", "newcomer", "--", "python", "-c", "print(1)").stdout.strip() == "1"

    more["sandbox_agents_more"]["newcomer"]["secrets"]["TOKEN"] = "second"
    verified = windows.play("verify", sandbox_only="newcomer", succeeds=False, **more)
    assert "differs from the policy in: secrets.TOKEN." in verified.text
    assert "newcomer: removed" in windows.play("deploy", sandbox_only="newcomer", **policy).text
    assert "agent-newcomer" not in windows.table("users")
