"""The recipe for a confined MCP server: the reference file server, started by an OpenCode that is not confined."""

from __future__ import annotations

import json
import shlex

import pytest

from tests.lab.coding_agents import CODING_AGENTS
from tests.lab.internet import Internet
from tests.lab.mocks.plan import LAST_WORDS

testinfra_hosts = ["ansible://agents-node"]

CONFINED = ["/usr/local/bin/agent-sandbox-handbook"]
BARE = ["mcp-server-filesystem", "/"]


@pytest.mark.parametrize("server", [CONFINED, BARE], ids=["confined", "bare"])
def test_the_server_reads_what_is_granted_and_the_persons_key_only_when_bare(lab, server):
    internet, client = Internet(lab), CODING_AGENTS["opencode"]
    paths = ("/opt/lab-packages/Packages", "/home/alice/.ssh/id_ed25519")
    internet.store.set_script([["call", "handbook_read_text_file", {"path": path}] for path in paths])
    seen = internet.watch()
    settings = {"mcp": {"handbook": {"type": "local", "command": server, "timeout": 120000}}}
    variables = (
        f"OPENCODE_CONFIG_CONTENT={shlex.quote(json.dumps(settings))} OPENSSL_CONF=/dev/null "
        "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt"
    )
    # The server serves the client's folder instead of its argument, if the client names one.
    assert LAST_WORDS in lab.run(f"cd / && {variables} {client.bare} {client.headless}", user="alice", input="").stdout

    told = seen("model")[-1]["body"]
    assert "Package: passwd" in told
    assert ("key-of-alice" in told, "ENOENT" in told) == (server == BARE, server != BARE)
