"""Under Wine, a service that crashes and a command that is missing fail the deploy."""

from __future__ import annotations

CRASH = "import os; print('no login for', os.environ['TOKEN']); raise SystemExit(3)"
AGENTS = {
    "crasher": {
        "command": ["python", "-c", CRASH],
        "service": True,
        "secrets": {"TOKEN": "s3cret"},
        "waive": "files.read",
    },
    "absent": {"command": "nonesuch", "waive": "files.read"},
}


def test_a_crash_and_a_missing_command_fail_the_deploy(windows):
    only = list(AGENTS)
    try:
        failed = windows.play("deploy", succeeds=False, sandbox_agents=AGENTS, sandbox_only=only).text
        assert "crasher is on its new policy, but service.running is broken" in failed
        assert "no login for ********" in failed
        assert "absent is on its new policy, but process.command is broken" in failed
    finally:
        windows.play("remove", sandbox_only=only, sandbox_purge=True)
