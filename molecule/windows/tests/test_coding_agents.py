"""Every shipped coding agent, as a person, in a git checkout, with a brokered key and the scripted model."""

from __future__ import annotations

import uuid

import pytest

from tests.lab.coding_agents import CODING_AGENTS
from tests.lab.real_machines import CODING_PRESETS, NOTES, check_run
from tests.lab.windows.real_host import MODEL_FOLDER

RECORDS = f"{MODEL_FOLDER}\\records.jsonl"
# One with a private git directory.
AGENT = CODING_AGENTS["claude-code"].name


@pytest.fixture
def checkout(alice):
    folder = alice.must("echo %USERPROFILE%").strip() + f"\\src\\{uuid.uuid4().hex[:8]}"
    alice.must(f"git init --quiet {folder}")
    alice.powershell(f"[IO.File]::WriteAllText('{folder}\\notes.txt', '{NOTES}')")
    alice.must("git config --global user.name Alice && git config --global user.email alice@corp.example")
    alice.must("git add notes.txt && git commit --quiet --message first", folder)
    return folder


def records(windows):
    return windows.powershell(f"if (Test-Path '{RECORDS}') {{ [Console]::Write([IO.File]::ReadAllText('{RECORDS}')) }}")


@pytest.mark.parametrize("preset", CODING_PRESETS)
def test_it_edits_a_file_and_runs_a_command(windows, alice, checkout, preset):
    agent, earlier = CODING_AGENTS[preset], records(windows)
    status, output = alice.shell(f"agent-sandbox run {agent.name} {agent.headless}", checkout, agent.answers)
    assert status == 0, output
    notes, ran = (alice.shell(f"type {name}", checkout)[1] for name in ("notes.txt", "ran.ini"))
    committed = alice.must("git show HEAD:notes.txt", checkout)
    check_run(preset, output, notes, ran, committed, records(windows).removeprefix(earlier))


@pytest.mark.parametrize(
    ("shell", "home"),
    [("powershell -NoProfile -Command", "$env:HOME"), ('"%ProgramFiles%\\Git\\bin\\bash.exe" -c', "~")],
    ids=["powershell", "bash"],
)
def test_a_commit_arrives_and_git_in_another_repository_stays_there(alice, checkout, shell, home):
    commit = "git commit --quiet --allow-empty --message"
    steps = f"{commit} here; cd {home}; git init --quiet other; cd other; {commit} there; git log -1 --oneline"
    output = alice.must(f'agent-sandbox exec {AGENT} -- {shell} "{steps}"', checkout)
    assert " there" in output
    assert alice.must("git log --oneline --no-decorate", checkout).split()[1::2] == ["here", "first"]
