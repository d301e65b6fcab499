"""What the compiler makes of SELinux and fapolicyd, on made-up facts. molecule/selinux-vm has the real ones."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux.selinux import (
    UNCONFINED_LOGIN,
    UNCONFINED_SERVICE,
)
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.findings import EVERY_AGENT
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.linux.backend import shared_resources
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.linux.findings import host_findings

from tests.unit.builders import facts_for, policy_of

FACTS = facts_for(policy_of({}))


def with_selinux(*contexts, mode="enforcing"):
    return {**FACTS, "selinux": {"mode": mode, "contexts": list(contexts)}}


def units_with_a_context(facts):
    return [spec["name"] for spec in shared_resources(facts, "digest") if "SELinuxContext=" in spec.get("content", "")]


def findings(facts, prefix):
    return {finding.id: finding.blocks for finding in host_findings(facts) if finding.id.startswith(prefix)}


def test_the_module_comes_before_any_unit_and_only_with_selinux():
    kinds = [spec["kind"] for spec in shared_resources(with_selinux(UNCONFINED_LOGIN, mode="permissive"), "digest")]
    assert kinds.index("selinux_module") < kinds.index("unit")
    assert "selinux_module" not in [spec["kind"] for spec in shared_resources(FACTS, "digest")]


def test_only_the_reference_policy_needs_a_context():
    expected = ["agent-sandbox.helper.service", "agent-sandbox.verify.service"]
    assert units_with_a_context(with_selinux(UNCONFINED_LOGIN)) == expected
    assert units_with_a_context(with_selinux(UNCONFINED_SERVICE, UNCONFINED_LOGIN)) == []


def test_a_policy_without_unconfined_domains_is_refused_while_it_is_enforced():
    assert findings(with_selinux(), "selinux") == {"selinux-strict": EVERY_AGENT}
    assert findings(with_selinux(mode="permissive"), "selinux") == {}


@pytest.mark.parametrize(
    ("reads_trust_files", "watches_sandboxes", "expected"),
    [(True, True, {}), (True, False, {"fapolicyd-mounts": ()}), (False, True, {"fapolicyd-trust": EVERY_AGENT})],
)
def test_fapolicyds_settings(reads_trust_files, watches_sandboxes, expected):
    settings = {"reads_trust_files": reads_trust_files, "watches_sandboxes": watches_sandboxes}
    assert findings({**FACTS, "fapolicyd": settings}, "fapolicyd") == expected
