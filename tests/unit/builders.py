"""Policies, plans and hand-made host facts for the tests."""

from __future__ import annotations

from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.plan import compile_request
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.load import load_policies
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

ALICE = {"uid": 1000, "gid": 1001, "name": "alice", "home": "/home/alice"}
ROOT = {"uid": 0, "gid": 0, "name": "root", "home": "/root"}


def load(**variables):
    problems = Problems()
    return load_policies(variables, problems), problems.messages


def policy_of(agent, **variables):
    policies, messages = load(sandbox_agents={"bot": agent}, **variables)
    assert messages == []
    return policies["bot"]


def found(path, **differences):
    """What a host says of a path: unless told otherwise, a folder of alice's that is open to everyone."""
    return {
        "type": "folder",
        "path": path,
        "links": [],
        "owner": ALICE,
        "read": True,
        "write": True,
        "idmap": True,
        **differences,
    }


def facts_for(policy, paths=None, number=60000, collision=None, **differences):
    """Unless told otherwise, a host that can enforce everything."""
    described = {path: found(path) for listed in policy.host_paths.values() for path in listed}
    return {
        "platform": "Linux",
        "distribution": {"name": "Debian GNU/Linux 12 (bookworm)", "family": ["debian"]},
        "python": [3, 11],
        "python_lacks": {},
        "disabled_namespaces": [],
        "missing_programs": [],
        "can_install": True,
        "resolver": {"links": {}, "is_private": False},
        "systemd": 252,
        "kernel": [6, 1],
        "hostname": "lab",
        "mounts": ["/"],
        "apparmor": True,
        "selinux": None,
        "fapolicyd": None,
        "unenforceable_limits": {},
        "storage": {
            "home_parents": ["/home"],
            "unmappable": {},
            "local_locks": [],
            "has_fuse": True,
            "has_bindfs": False,
        },
        "foreign_program": False,
        "controller_paths": {},
        "gateway": {"id": 59999, "collision": None},
        "ca_bundle": "/etc/ssl/certs/ca-certificates.crt",
        "java_store": None,
        "gpu": None,
        "machines": {"architecture": "x86_64", "without_kvm": None, "lacks_9p": False},
        "agents": {policy.name: {"id": number, "collision": collision, "paths": {**described, **(paths or {})}}},
        **differences,
    }


def compile_agent(agent, code_digest=None, **host):
    policy, problems = policy_of(agent), Problems()
    digests = {policy.name: code_digest} if code_digest else {}
    return compile_request([policy], digests, "program-digest", facts_for(policy, **host), problems), problems.messages


def plan_of(agent, **options):
    request, messages = compile_agent(agent, **options)
    assert messages == []
    return request.plans[0]
