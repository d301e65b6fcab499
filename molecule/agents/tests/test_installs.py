"""`install: {version: ...}` for the tools that share a host, and for the MCP server of the recipe."""

from __future__ import annotations

import json

import pytest

from tests.lab.agent_images import NEW_NODE_AGENTS
from tests.lab.agents import Agent
from tests.lab.coding_agents import CHECKOUT, CODING_AGENTS
from tests.lab.internet import Internet
from tests.lab.mirrors import VERSIONS, offer
from tests.lab.mocks.plan import LAST_WORDS
from tests.lab.mocks.registries import MIRROR
from tests.lab.playbooks import deploy
from tests.lab.real_machines import SCRIPT, policy_of

testinfra_hosts = ["ansible://agents-node"]


def install(lab, package, command, policy):
    """Return the new agent's name. The host has the program too, so make sure that the agent runs its own."""
    name = f"own-{package}"
    offer(lab, package)
    deploy(lab.name, {name: policy}, sandbox_defaults={"install": {"mirror": {"npm": f"https://{MIRROR}/npm/"}}})
    assert Agent(lab, name).sh(f"command -v {command}").stdout == f"/sandbox/install/bin/{command}\n"
    return name


@pytest.mark.parametrize("preset", NEW_NODE_AGENTS)
def test_a_presets_tool_is_installed_and_works(lab, preset):
    tool = CODING_AGENTS[preset]
    policy = {**policy_of(preset, "alice"), "network": {}, "install": {"version": VERSIONS[preset]}}
    name = install(lab, preset, tool.name, policy)
    # The script of the real Macs and Windows hosts.
    Internet(lab).store.set_script(SCRIPT)
    checkout = f"~/src/{name}"
    lab.run(f"rm -rf {checkout}; git clone -q {CHECKOUT} {checkout}", user="alice")
    run = f"cd {checkout} && agent-sandbox run {name} {tool.headless}"
    assert LAST_WORDS in lab.run(run, user="alice", input="").stdout
    assert (
        lab.run(f"cd {checkout}; cat notes.txt; git config -f ran.ini agent.ran", user="alice").stdout == "after\nyes\n"
    )


def test_the_mcp_server_is_installed_and_answers(lab):
    policy = {
        "command": ["mcp-server-filesystem", "/opt/lab-packages"],
        "install": {"npm": "@modelcontextprotocol/server-filesystem", "version": VERSIONS["mcp-server"]},
        "users": ["alice"],
        "files": {"read": ["/opt/lab-packages"]},
    }
    name = install(lab, "mcp-server", "mcp-server-filesystem", policy)
    question = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    answer = json.loads(lab.run(f"agent-sandbox-{name}", user="alice", input=f"{question}\n").stdout)
    assert "read_text_file" in [tool["name"] for tool in answer["result"]["tools"]]
