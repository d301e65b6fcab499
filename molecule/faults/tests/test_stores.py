"""A deploy that is killed leaves the agent on one policy, and loses nothing that the host keeps for its users."""

from __future__ import annotations

import json

import pytest

from tests.lab.internet import Internet
from tests.lab.people import Person
from tests.lab.playbooks import deploy
from tests.lab.replays import LEFTOVERS, interruptions
from tests.lab.two_policies import SIDES, TwoPolicies, policy

KEY = {"personal": True, "upstream": "https://model.example", "budget": {"requests": 1000}}
TOKENS = {"claudeAiOauth": {"accessToken": "sk-ant-oat01-REAL", "refreshToken": "sk-ant-ort01-REAL"}}
CHECKOUT = """git config --global user.name Alice; git config --global user.email alice@lab.example
git init -q src/app; git -C src/app commit -q --allow-empty -m Start"""
WORK = """echo kept >~/note; echo made >file; echo held >.envrc
curl -sS -H "Authorization: Bearer $MODEL_KEY" https://model.example/v1/messages"""


def with_stores(side, folder):
    plain = policy(side, folder)
    return {
        "presets": ["claude-code"],
        "users": ["alice"],
        "files": {**plain["files"], "workspaces": ["~/src"]},
        "network": {**plain["network"], "approvable": ["approved.example"]},
        "credentials": {"MODEL_KEY": KEY},
    }


def stored(alice):
    def ask(command):
        return json.loads(alice.bare(f"agent-sandbox {command} --json").stdout)

    return {
        "keys": ask("key list twofold")["keys"],
        "approvals": ask("allow twofold --list")["approvals"],
        "usage": ask("usage twofold")["agents"][0]["used"],
        "snapshots": ask("runs")["runs"],
        "trail": ask("audit")["records"],
    }


@pytest.fixture(scope="module")
def two(lab, tmp_path_factory):
    lab.start("debian12")
    Internet(lab).start()
    folder, alice = tmp_path_factory.mktemp("code"), Person(lab, "alice", "twofold")
    changes = {side: with_stores(side, folder) for side in SIDES}
    alice.at("~").bare(CHECKOUT)
    # The next deploy moves this login out of her home and into her stores.
    deploy(
        lab.name, {"twofold": {**changes["old"], "command": ["true"], "files": {}, "logins": {"CLAUDE_LOGIN": False}}}
    )
    alice.at("~").confined(f"mkdir -p ~/.claude; echo '{json.dumps(TOKENS)}' >~/.claude/.credentials.json")
    made = TwoPolicies(lab, folder, **changes)
    alice.bare("agent-sandbox allow twofold approved.example; agent-sandbox key set twofold MODEL_KEY", text="own-k3y")
    alice.confined(WORK)
    return made


def test_a_change_that_is_killed_at_any_step(lab, two):
    alice = Person(lab, "alice", "twofold")
    before = stored(alice)
    assert all(before.values()) and [key["state"] for key in before["keys"]] == ["set", "set"]
    for turn in interruptions(lambda turn: two.replays[SIDES[turn % 2]]):
        assert two.assert_never_open() != "stopped"
        two.assert_converges(SIDES[turn % 2])
        assert lab.run(LEFTOVERS).stdout == ""
        assert stored(alice) == before
    assert alice.confined("cat ~/note").stdout == "kept\n"
    lab.run("agent-sandbox verify")
