from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.revocation import revokes

from tests.unit.builders import load

from .builders import ROOT, compile_agent, found, plan_of


@pytest.mark.parametrize(
    ("agent", "host", "control"),
    [
        ({"limits": {"memory": "1G"}}, {}, "limits.memory"),
        ({"limits": {"cpu": "50%"}}, {}, "limits.cpu"),
        ({"limits": {"tasks": 64}}, {}, "limits.tasks"),
        ({"limits": {"disk": "1G"}}, {}, "limits.disk"),
        ({"gpu": True}, {}, "gpu.devices"),
        ({"files": {"config": {"/etc/a.conf": "text"}}}, {}, "files.config"),
        ({}, {"unfiltered": "a VPN has replaced the rules"}, "network.filter"),
    ],
)
def test_what_a_mac_cannot_enforce_fails_unless_waived(agent, host, control):
    assert f"waive: [{control}]" in compile_agent(agent, **host)[1]
    assert [terms["id"] for terms in plan_of({**agent, "waive": [control]}, **host)["controls"] if terms["waived"]] == [
        control
    ]


@pytest.mark.parametrize(
    ("agent", "host", "words"),
    [
        ({}, {"tools": None}, "xcode-select --install"),
        (
            {},
            {"tools": dict.fromkeys(("folder", "bundle", "python", "sdk", "not_roots"), "/Xcode.app")},
            "by way of /Xcode.app. Give it to root",
        ),
        ({}, {"macos": [12, 7]}, "Upgrade to 13"),
        ({"isolation": "windows-sandbox"}, {}, "is not built for Darwin"),
        ({"network": {"host_ports": [28034]}}, {}, "gateways' ports"),
        (
            {"files": {"read": ["/opt/a"]}},
            {"paths": {"/opt/a": found("/opt/a", owner=ROOT, public=False, read=False)}},
            "chmod +a 'group:agent-bot",
        ),
        (
            {"files": {"write": ["/opt/a"]}},
            {"paths": {"/opt/a": found("/private/etc/sudoers.d")}},
            "leads to /private/etc/sudoers.d",
        ),
        ({"users": ["alice"], "files": {"workspaces": ["/Library/x"]}}, {}, "what the Mac or a person runs"),
    ],
)
def test_a_refusal_names_its_remedy(agent, host, words):
    assert words in compile_agent(agent, **host)[1]


@pytest.mark.parametrize(
    ("mode", "path"),
    [
        *(
            ("read", path)
            for path in (
                "/private",
                "/System",
                "/System/Volumes/Data/Users",
                "/private/var/lib/agent-sandbox/data",
                "/private/tmp",
            )
        ),
        *(
            ("read", path)
            for path in ("/Library", "/private/var/db/dslocal", "/private/var/run/docker.sock", "/PRIVATE/VAR/LIB")
        ),
        *(
            ("write", path)
            for path in (
                "/Users",
                "/Users/alice",
                "/Users/alice/.SSH",
                "/users/alice/library/LaunchAgents",
                "/Library/LaunchDaemons",
            )
        ),
        *(("write", path) for path in ("/Applications/Slack.app", "/opt/homebrew/bin", "/opt", "/private/etc")),
    ],
)
def test_a_grant_that_would_defeat_the_sandbox_is_refused(mode, path):
    assert f"files.{mode}" in compile_agent({"files": {mode: [path]}})[1]


def test_acl_entries_go_only_where_modes_would_refuse():
    plan = plan_of({"files": {"read": ["/opt/public", "/Users/alice/a"], "write": ["/Users/alice/b"]}})
    assert [spec["access"][:2] for spec in plan["prepare"] if spec["kind"] == "acl"] == [
        ["/Users/alice", "pass"],
        ["/Users/alice/b", "write"],
    ]


@pytest.mark.parametrize("preset", ["claude-code", "codex", "gemini-cli", "aider", "ollama", "github"])
def test_a_shipped_preset_needs_no_waiver(preset):
    plan = plan_of({"presets": [preset]})
    policy = plan["policy"]
    assert len(plan["launch"]["texts"]) == len(policy["files"]["config"]) + len(policy["briefing"]["files"])


def test_a_fallback_is_a_variable_or_a_path_in_the_home():
    files = {"config": {"/etc/a": "1", "/etc/b": "2"}, "config_fallback": {"/etc/a": "A_FILE", "/etc/b": "~/.b"}}
    launch = plan_of({"files": files})["launch"]
    assert launch["texts"] == {launch["environment"]["A_FILE"]: "1", "/sandbox/home/.b": "2"}
    assert (
        "neither a variable" in load(sandbox_agents={"bot": {"files": {"config_fallback": {"/etc/a": "/etc/b"}}}})[1][0]
    )


def test_taking_the_trust_service_away_is_a_revocation():
    trusting, plain = plan_of({"network": {"system_trust": True}}), plan_of({})
    assert revokes(trusting, plain) and not revokes(plain, trusting)


def test_each_shipped_agent_gets_its_briefing_or_a_notice():
    claude = plan_of({"presets": ["claude-code"]})["launch"]["texts"]["/sandbox/home/.claude/rules/agent-sandbox.md"]
    assert "$TMPDIR" in claude and "forward" not in claude

    aider = plan_of({"presets": ["aider"]})["launch"]
    command, path = aider["texts"][aider["environment"]["AIDER_LOAD"]].split()
    assert command == "/read-only" and aider["texts"][path].startswith("You run in a sandbox")

    request, problems = compile_agent({"presets": ["codex"]})
    assert not problems and "/etc/codex/requirements.toml is left out" in request.notices[0]
