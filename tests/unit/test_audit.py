"""The audit trail: what a run leaves in it, its bounds, and that an edit shows."""

from __future__ import annotations

import errno
import json
import os
import resource
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli import audit as command
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli.audit_reader import TrailReader
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import audit_check
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.activity import Activity
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.log import Event
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.audit_masking import (
    masked_command,
    masked_settings,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.network.approved_rules import APPROVED
from ansible_collections.aiagent.sandbox.plugins.module_utils._state import audit, audit_chain
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.stores import Stores
from ansible_collections.aiagent.sandbox.plugins.module_utils._status import queries
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.record_file import RecordFile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

PLAN = {"name": "bot", "generation": "g1", "policy": {"users": ["alice"]}, "launch": {"command": ["bot"]}}
ALICE, BOB = SimpleNamespace(name="alice", uid=1000), SimpleNamespace(name="bob", uid=1001)


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "STATE", str(tmp_path))
    monkeypatch.setattr(os, "fchown", lambda *_arguments: None)
    monkeypatch.setattr(os, "fsync", lambda _fd: None)
    os.makedirs(layout.agent_folder("bot"))


@pytest.fixture
def gateway():
    """Tell alice's gateway of a decision."""
    records = Stores.of("bot", ALICE).open_records()
    activity = Activity(RecordFile(records["activity"]))
    yield lambda *event, ago=0: activity.add(Event(*event), time.time() - ago)
    for fd in records.values():
        os.close(fd)


def run(person=ALICE, argv=(), mode="run", plan=None, during=lambda: None, **details):
    with audit.recording(plan or PLAN, mode, list(argv), person, {"status": 0, **details}):
        during()
    audit.seal(audit.chain_of("bot", person))


def ask(query, viewer=None):
    return json.loads(json.dumps(queries.answer(None, query, viewer)))


def read(viewer=None):
    reader = TrailReader(lambda query: ask(query, viewer))
    return list(reader.records(0)), reader.open_runs


def segments(person=ALICE):
    return sorted(Path(audit.chain_of("bot", person).folder).glob("*.jsonl"))


def test_a_run_has_one_record_with_what_its_gateway_decided_meanwhile(gateway):
    def work():
        gateway("lookup", "allowed", "only-looked-up.example", None, "network.allow")
        gateway("credential", "allowed", "api.example", 443, "credentials.KEY")
        gateway("connect", "allowed", "docs.example", 8443, f"{APPROVED}: docs.example")
        gateway("lookup", "refused", "paste.example", None, "not in network.allow")
        assert [each["outcome"] for each in read(ALICE)[1]] == ["running"]

    gateway("connect", "allowed", "earlier.example", 443, "network.allow", ago=5)
    run(argv=["--once"], during=work, status=3)
    [record], still_open = read()
    assert not still_open
    assert {key: record[key] for key in ("person", "command", "status", "outcome", "incomplete")} == {
        "person": "alice", "command": ["bot", "--once"], "status": 3, "outcome": "ended", "incomplete": []
    }  # fmt: skip
    assert (record["reached"], record["refused"]) == (["api.example", "docs.example:8443"], ["paste.example"])
    assert (record["keys"], record["approvals"]) == (["credentials.KEY"], ["docs.example:8443"])


def test_a_flood_of_refusals_pushes_out_nothing_else_and_leaves_a_small_record(gateway):
    def flood():
        gateway("connect", "allowed", "api.example", 443, "network.allow")
        for number in range(300):
            gateway("lookup", "refused", f"{number}.{'a' * 240}", None, "not in network.allow")

    files = ["\U0001f600" * 1000] * 100
    run(during=flood, argv=["x" * 100_000], changes={"file_count": 9, "files": files, "ref_count": 0, "refs": []})
    [record] = read()[0]
    assert (record["reached"], record["incomplete"]) == (["api.example"], ["command", "refused"])
    assert segments()[0].stat().st_size < 50_000


def test_people_see_only_their_own():
    for person in (ALICE, BOB, None):
        run(person)
    audit.record_events("stop", {"bot": {"by": "admin", "reason": ""}})
    assert [record["person"] for record in read(BOB)[0]] == ["bob"]
    assert not read(SimpleNamespace(name="carol", uid=BOB.uid))[0]
    assert len(read()[0]) == 4
    for chain, name in (("person-alice-1000", segments()[0].name), ("person-bob-1001/../host", segments()[0].name)):
        with pytest.raises(SandboxError, match="only your own"):
            queries.answer(None, ["audit", chain, name], BOB)
    assert queries.answer(None, ["audit", "person-bob-1001", f"../host/{segments()[0].name}"], BOB) == {"text": ""}


def test_a_run_whose_process_died_is_recorded_as_lost():
    if not (pid := os.fork()):
        run(during=lambda: os._exit(0))
    os.waitpid(pid, 0)
    [record], still_open = read()
    assert (record["outcome"], record["ended"], still_open) == ("lost", None, [])


def test_nothing_starts_if_the_trail_cannot_be_written():
    Path(layout.audit_folder()).write_text("")
    with pytest.raises(SandboxError, match="the audit trail cannot be written"):
        run(during=pytest.fail)


def test_a_run_that_began_is_never_recorded_as_refused():
    for details in ({}, {"status": None}):
        with pytest.raises(OSError, match="broke"), audit.recording(PLAN, "run", [], ALICE, details):
            raise OSError("it broke")
    assert [(each["outcome"], each["reason"]) for each in read()[0]] == [("refused", "it broke"), ("ended", "it broke")]


def test_a_disk_that_fills_during_a_run_loses_its_end_but_not_the_run():
    if not (pid := os.fork()):
        changes = {"file_count": 9, "files": ["x" * 1000] * 9, "ref_count": 0, "refs": []}
        try:
            run(during=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)), changes=changes)
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    assert [(each["person"], each["command"], each["outcome"]) for each in read()[0]] == [("alice", ["bot"], "lost")]


def test_the_trail_can_be_read_on_a_full_disk(monkeypatch):
    def full(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    run()
    with monkeypatch.context() as patch:
        patch.setattr(audit_chain.Chain, "append", full)
        run(status=2)
        assert [[each["status"] for each in part] for part in read()] == [[0], [2]]
    assert [[each["status"] for each in part] for part in read()] == [[0, 2], []]


def test_runs_are_recorded_while_the_heads_are_damaged():
    run()
    for path in Path(layout.audit_folder()).glob("heads.json*"):
        path.write_text("?")
    run()
    run()
    assert ([each["number"] for each in read()[0]], list(audit_check.damage())) == ([1, 2, 3], ["heads"])


def test_a_failed_service_keeps_its_own_hosts_while_it_awaits_a_restart():
    activity = Activity(RecordFile(Stores.of("bot", None).open_records()["activity"]))

    def reach(host):
        activity.add(Event("connect", "allowed", host, 443, "network.allow"), time.time())

    run(None, mode="service", status=1, during=lambda: reach("own.example"))
    reach("later.example")
    assert read()[1][0]["reached"] == ["own.example"]
    shutil.rmtree(layout.agent_folder("bot"))
    assert read()[1][0]["reached"] == ["own.example"]


@pytest.mark.parametrize("loss", ["torn", "removed"])
def test_a_run_whose_activity_is_lost_does_not_seem_to_have_reached_nothing(gateway, loss):
    def work():
        gateway("connect", "allowed", "api.example", 443, "network.allow")
        if loss == "torn":
            os.truncate(f"{Stores.of('bot', ALICE).folder}/activity.record", 30)
        else:
            shutil.rmtree(layout.agent_folder("bot"))

    run(during=work)
    assert "reached" in read()[0][0]["incomplete"]


@pytest.mark.parametrize(
    "argv",
    [
        ["--api-key", "hunter2"],
        ["--password=a hunter2"],
        ["env", "GH_TOKEN=hunter2"],
        ["curl", "-H", "Authorization: Bearer hunter2"],
        ["sh", "-c", "login --token hunter2 && PASSWORD='a hunter2' go"],
        ["-d", '{"api_key": "hunter2"}'],
        ["git", "clone", "https://bob:p@hunter2@git.example/app"],
        ["https://api.example/v1?access_token=hunter2&page=2"],
        ["use sk-ant-api03-hunter2AbCdEfGhIjKl-x9 for this"],
        ["x " * 505 + "ghp_hunter2AbCdEfGhIjKlMnOp"],
    ],
)
def test_no_secret_in_a_command_is_stored(argv):
    run(argv=argv)
    audit.record_refusal("bot", "exec", argv, ALICE, "It is stopped.")
    assert [b"***" in line and b"hunter2" not in line for line in segments()[0].read_bytes().splitlines()] == [True] * 2


def test_ordinary_arguments_stay_as_typed():
    argv = [
        "--model=claude-sonnet-4-5-20250929",
        "--max-tokens",
        "5",
        "fix the token parser",
        "tests/test_utf8_names.py",
    ]
    run(argv=argv)
    assert read()[0][0]["command"] == ["bot", *argv]


def test_a_deploys_settings_have_no_values_of_variables_or_files_and_are_bounded():
    policy = {
        "command": ["bot", "--token", "hunter2"],
        "environment": {"DATABASE": "hunter2"},
        "files": {"read": ["/srv"], "config": {"~/.botrc": {"login": "hunter2"}}},
        "network": {"allow": [f"host{number}.example" for number in range(5000)]},
    }
    kept = {"command": ["bot", "--token", "***"], "environment": {"DATABASE": "***"}}
    assert masked_settings(policy) == (
        {**kept, "files": {"read": ["/srv"], "config": {"~/.botrc": "***"}}},
        ["network"],
    )
    assert policy["environment"] == {"DATABASE": "hunter2"}


def test_a_failing_service_gets_one_record_until_its_policy_changes():
    for status in range(1, 51):
        run(None, mode="service", status=status)
    stored, [waiting] = read()
    assert (stored, waiting["starts"], waiting["status"]) == ([], 50, 50)
    run(None, mode="service", plan={**PLAN, "generation": "g2"})
    assert [(record["generation"], record["starts"]) for record in read()[0]] == [("g1", 50), ("g2", 1)]


def test_a_chain_is_bounded_and_takes_nothing_from_the_others(monkeypatch):
    monkeypatch.setattr(audit_chain, "SEGMENT_BYTES", 1000)
    monkeypatch.setattr(audit_chain, "MOST_SEGMENTS", 3)
    run(BOB)
    for _run in range(30):
        run()
    assert (len(segments()), len(read(BOB)[0]), audit_check.damage()) == (3, 1, {})
    segments()[0].unlink()
    assert "is missing" in audit_check.damage()["person-alice-1000"]


def rehashed(line):
    record = json.loads(line)
    del record["hash"]
    return audit_chain.line_of({**record, "status": 9})


EDITS = {
    "changed": (lambda lines: [lines[0], lines[1].replace(b'"status":0', b'"status":9'), lines[2]], "2 was changed"),
    "rehashed": (lambda lines: [lines[0], rehashed(lines[1]), lines[2]], "record 2 was replaced"),
    "last rehashed": (lambda lines: [*lines[:2], rehashed(lines[2])], "record 3 was replaced"),
    "first deleted": (lambda lines: lines[1:], "record 1 is missing"),
    "middle deleted": (lambda lines: lines[::2], "record 2 is missing"),
    "last deleted": (lambda lines: lines[:2], "3"),
    "swapped": (lambda lines: lines[::-1], "record 1 is missing"),
    "emptied": (lambda _lines: [], "1"),
}


@pytest.mark.parametrize(("edit", "problem"), EDITS.values(), ids=EDITS)
def test_an_edit_shows_until_it_is_set_aside_however_many_runs_follow(edit, problem):
    for _run in range(3):
        run()
    assert not audit_check.damage()
    segments()[0].write_bytes(b"".join(edit(segments()[0].read_bytes().splitlines(keepends=True))))
    assert problem in audit_check.damage()["person-alice-1000"].rpartition(", ")[2]
    run()
    assert audit_check.damage()
    assert audit_check.set_aside("admin")
    run()
    assert not audit_check.damage()
    assert sorted(record["event"] for record in read()[0]) == ["run", "set-aside"]


def test_a_deleted_chain_shows():
    run()
    shutil.rmtree(segments()[0].parent)
    assert "from 1 on are missing" in audit_check.damage()["person-alice-1000"]


def test_half_a_line_from_a_power_cut_is_no_edit():
    run()
    with open(segments()[0], "ab") as file:
        file.write(b'{"hash":"12')
    assert not audit_check.damage()
    run()
    assert (audit_check.damage(), len(read()[0])) == ({}, 2)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(), max_size=40))
def test_any_text_stays_text(text):
    ref = {"repository": text, "name": text, "before": "", "after": "a" * 40}
    run(argv=[text], directory=text, changes={"file_count": 1, "files": [text], "ref_count": 1, "refs": [ref]})
    record = max(read()[0], key=lambda each: each["number"])
    assert (record["command"], audit_check.damage()) == (json.loads(json.dumps(["bot", *masked_command([text])])), {})
    assert not any(ord(character) < 32 for line in command._lines([record]) for character in line)


def test_a_reset_is_shown_as_its_branchs_move_alone():
    names = ["ORIG_HEAD", "refs/agent-sandbox/bot-1/before/heads/main", "refs/heads/main"]
    refs = [{"repository": "", "name": name, "before": "b" * 40, "after": "a" * 40} for name in names]
    run(changes={"file_count": 0, "files": [], "ref_count": 3, "refs": refs})
    assert command._lines(read()[0])[-1].split() == ["commits", "main", "bbbbbbbbbbbb..aaaaaaaaaaaa"]


@pytest.mark.parametrize(("text", "age"), [("2h", 7200), ("3 Days ago", 3 * 86400), ("-15min", 900)])
def test_since_takes_an_age(text, age):
    assert time.time() - command.parse_since(text) == pytest.approx(age, abs=60)


def test_since_takes_a_date_and_names_the_forms():
    assert command.parse_since("2025-01-31T09:00:00Z") == 1738314000
    assert command.parse_since("yesterday") < command.parse_since("today") <= time.time()
    with pytest.raises(SandboxError, match="'soon' is not a time"):
        command.parse_since("soon")


def test_a_service_that_fails_within_the_rounding_of_its_start_awaits_a_restart(monkeypatch):
    now = int(time.time()) + 0.0009
    monkeypatch.setattr(time, "time", lambda: now)
    run(None, mode="service", status=1)
    assert [each["status"] for each in read()[1]] == [1]
