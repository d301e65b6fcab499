"""A host on which user namespaces are turned off, as a STIG has it. Only the VM has a kernel of its own to set."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, temporarily
from tests.lab.playbooks import deploy, run_playbook

SYSCTL = "/proc/sys/user/max_user_namespaces"


@pytest.mark.thorough
def test_the_preflight_and_the_deploy_name_the_sysctl(lab):
    before, words = lab.run(f"cat {SYSCTL}").stdout.strip(), "sysctl user.max_user_namespaces is 0"
    with temporarily(lab, f"echo 0 >{SYSCTL}", f"echo {before} >{SYSCTL}"):
        assert words in run_playbook("aiagent.sandbox.preflight", lab.name).text
        refused = deploy(lab.name, {"newcomer": {}}, succeeds=False)
        assert words in refused.text
        assert lab.run("id agent-newcomer", check=False).returncode
    Agent(lab, "worker").run("true", check=True)
