"""Every shipped coding agent that a Mac can run, with its preset and a brokered key, against the scripted model."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.coding_agents import CODING_AGENTS
from tests.lab.real_machines import NOTES, PRESETS_ON, check_run

RECORDS = "/Users/Shared/sandbox-model/records.jsonl"
# Codex reads its briefing only from /etc.
WITHOUT_BRIEFING = ("codex",)


@pytest.mark.parametrize("preset", PRESETS_ON["macos"])
def test_it_edits_a_file_and_runs_a_command(host, mac, preset):
    if preset not in host.ansible.get_variables().get("coding_presets", PRESETS_ON["macos"]):
        pytest.skip("the fake Mac's image does not have this agent")
    tool, checkout = CODING_AGENTS[preset], f"~/src/{preset}"
    mac.run(f": >{RECORDS}")
    mac.as_user(
        "tester",
        f"rm -rf {checkout}; git init -q {checkout}; cd {checkout}; printf {shlex.quote(NOTES)} >notes.txt; "
        "git add notes.txt; git commit -qm first",
    )
    start = f"printf {shlex.quote(tool.answers)} | agent-sandbox run {tool.name} {tool.headless} 2>&1"
    output = mac.as_user("tester", f"cd {checkout} && {start}").stdout
    notes, ran = (mac.as_user("tester", f"cat {checkout}/{name}", False).stdout for name in ("notes.txt", "ran.ini"))
    committed = mac.as_user("tester", f"git -C {checkout} show HEAD:notes.txt").stdout
    requests = check_run(preset, output, notes, ran, committed, mac.run(f"cat {RECORDS}").stdout)

    asked = "".join(request["body"] for request in requests)
    assert ("You run in a sandbox" in asked) == (preset not in WITHOUT_BRIEFING)
    assert ("Mind the gap." in asked) == (preset == "claude-code")
