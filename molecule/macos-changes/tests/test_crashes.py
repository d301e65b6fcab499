"""On a fake Mac, a service that crashes and a command that is missing fail the deploy."""

from __future__ import annotations

AGENTS = {
    "crasher": {
        "command": ["sh", "-c", "echo no login for $TOKEN; exit 3"],
        "service": True,
        "secrets": {"TOKEN": "s3cret"},
    },
    "finisher": {"command": "true", "service": True},
    "absent": {"command": "nonesuch"},
}


def test_a_crash_and_a_missing_command_fail_the_deploy(mac, deploy):
    try:
        failed = deploy(AGENTS, succeeds=False, sandbox_only=list(AGENTS)).text
        assert "crasher is on its new policy, but service.running is broken" in failed
        assert "absent is on its new policy, but process.command is broken" in failed
        assert "finisher: passed" in failed
        assert "no login for ********" in mac.run("cat /var/lib/agent-sandbox/agents/crasher/proof.json").stdout
    finally:
        deploy({name: {"state": "absent", "purge": True} for name in AGENTS}, sandbox_only=list(AGENTS))
