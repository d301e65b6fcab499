"""Plans from a hand-made Mac's facts."""

from __future__ import annotations

from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.plan import compile_request
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

from tests.unit.builders import policy_of

ALICE, ROOT = (
    {"name": "alice", "is_person": True, "home": "/Users/alice"},
    {"name": "root", "is_person": False, "home": "/private/var/root"},
)
TOOLS = "/Library/Developer/CommandLineTools"


def found(path, **differences):
    """Unless told otherwise, a folder of alice's that everyone can read."""
    closed = [{"path": "/Users/alice", "owner": ALICE}] if path.startswith("/Users/alice/") else []
    usual = {
        "type": "folder",
        "links": [],
        "owner": ALICE,
        "public": True,
        "closed_above": closed,
        "read": not closed,
        "write": False,
    }
    return {"path": path, **usual, **differences}


def compile_agent(agent, paths=None, code=None, **differences):
    policy, problems = policy_of(agent), Problems()
    described = {path: found(path) for listed in policy.host_paths.values() for path in listed}
    facts = {
        "platform": "Darwin",
        "macos": [14, 6],
        "tools": {
            "folder": TOOLS,
            "bundle": TOOLS,
            "not_roots": None,
            "python": f"{TOOLS}/usr/bin/python3",
            "sdk": f"{TOOLS}/SDKs/MacOSX.sdk",
        },
        "unfiltered": None,
        "foreign_program": False,
        "controller_paths": {},
        "gateway": {"id": 600, "collision": None},
        "agents": {"bot": {"id": 601, "collision": None, "paths": {**described, **(paths or {})}}},
        **differences,
    }
    return compile_request([policy], {"bot": code} if code else {}, "program-digest", facts, problems), " ".join(
        problems.messages
    )


def plan_of(agent, **options):
    request, problems = compile_agent(agent, **options)
    assert not problems
    return request.plans[0]
