"""The audit trail as OCSF events, the cursor of a shipper, and the report's view of activity."""

from __future__ import annotations

import json
import time
import typing

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli import audit_export
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli.audit_summary import recent_activity
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import audit_check
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.audit import EventName, Mode
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._state import audit, audit_chain
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.page import page_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.report import build_report

from tests.lab.ocsf import violations

from .test_audit import ALICE, BOB, ask, run, segments, state  # noqa: F401  # pylint: disable=unused-import

DEPLOY = {"by": "admin", "policy": "p1", "generation": "g1", "in_force": True, "settings": {"users": ["alice"]}}
ACTS = [
    ("approval", {"action": "approved", "site": "docs.example", "until": 1.5}),
    ("approval", {"action": "revoked", "site": "docs.example", "until": None}),
    ("key", {"action": "set", "name": "KEY"}),
    ("key", {"action": "removed", "name": "KEY"}),
    ("deploy", {**DEPLOY, "reason": ""}),
    ("deploy", {**DEPLOY, "reason": "The proof failed."}),
    ("proof", {"by": "admin", "generation": "g1", "passed": True, "failed": []}),
    ("proof", {"by": "", "generation": None, "passed": False, "failed": ["files.read"]}),
    ("stop", {"by": "admin", "reason": "drill"}),
    ("resume", {"by": "admin"}),
    ("removal", {"by": "admin", "purge": True}),
    ("set-aside", {"by": "admin", "folder": "/somewhere", "damage": ["record 2 was changed"]}),
]


@pytest.fixture
def export(capfd):
    def events(cursor=None, is_whole=True):
        assert audit_export.export(ask, 0, [], cursor and str(cursor)) == is_whole
        return [json.loads(line) for line in capfd.readouterr().out.splitlines()]

    return events


@pytest.fixture
def shipped(export, tmp_path):
    """Return the exit codes of the runs that are new since the last call."""
    return lambda **options: [each.get("exit_code") for each in export(tmp_path / "cursor", **options)]


def test_every_kind_of_record_is_a_valid_event(export):
    for event, details in ACTS:
        audit.record_events(event, {"bot": details})
    for mode in typing.get_args(Mode):
        run(None, ["true"], mode)
    run(argv=["'" * 1000] * 20, status=None)
    for outcome in ("timed-out", "running"):
        run(outcome=outcome)
    audit.record_refusal("bot", "exec", [], BOB, "It is stopped.")
    events = export()
    assert {each["metadata"]["event_code"] for each in events} == set(typing.get_args(EventName))
    assert [violations(each) for each in events] == [[]] * len(events)
    assert [(each["status_code"], each["status"], each["actor"]["user"]["name"]) for each in events[-4:]] == [
        ("ended", "Failure", "alice"),
        ("timed-out", "Failure", "alice"),
        ("lost", "Unknown", "alice"),
        ("refused", "Failure", "bob"),
    ]


@pytest.mark.parametrize(
    "fault",
    [{"time": 1.5}, {"device": {"type_id": 0}}, {"agent": "bot"}, {"severity_id": 17}, {"activity_name": "Launch"}],
    ids=str,
)
def test_the_validation_can_fail(export, fault):
    run()
    [event] = export()
    assert violations({**event, **fault})


def test_a_cursor_gives_each_record_once_across_segments_and_when_the_clock_goes_back(shipped, monkeypatch):
    monkeypatch.setattr(audit_chain, "SEGMENT_BYTES", 1000)
    assert shipped() == []
    for count in range(1, 5):
        for status in range(count):
            monkeypatch.setattr(time, "time", lambda status=status: 1000.0 - status)
            run(status=status)
        assert shipped() == list(range(count))
    run(BOB, status=7)
    assert (shipped(), shipped()) == ([7], [])


def test_a_cursor_stays_if_the_events_could_not_be_written(shipped, monkeypatch):
    def full(_data):
        raise OSError("No space left on device")

    run()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(audit_export, "event_for", lambda record, _host: full(record))
        shipped()
    assert shipped() == [0]


def test_an_edit_holds_up_no_other_record_and_a_chain_that_begins_again_is_read_whole(shipped):
    for status in (1, 2, 3):
        run(status=status)
    segments()[0].write_text(segments()[0].read_text().replace('"status":2', '"status":0'))
    assert shipped(is_whole=False) == [1, 3]
    audit_check.set_aside("admin")
    for status in (4, 5, 6, 7):
        run(status=status)
    assert [status for status in shipped() if status] == [4, 5, 6, 7]


def test_records_that_expired_unread_are_reported(shipped, monkeypatch):
    monkeypatch.setattr(audit_chain, "SEGMENT_BYTES", 1)
    monkeypatch.setattr(audit_chain, "MOST_SEGMENTS", 2)
    run()
    shipped()
    for status in (1, 2):
        run(status=status)
    assert shipped() == [1, 2]
    for status in (3, 4, 5):
        run(status=status)
    assert (shipped(is_whole=False), shipped()) == ([4, 5], [])


def test_a_bad_cursor_is_refused_before_anything_is_printed(export, tmp_path, capfd):
    run()
    (tmp_path / "notes").write_text("my notes")
    for path, cause in (("notes", "is not a cursor"), ("missing/cursor", "cannot write in the folder")):
        with pytest.raises(SandboxError, match=cause):
            export(tmp_path / path)
    assert (capfd.readouterr().out, (tmp_path / "notes").read_text()) == ("", "my notes")


def test_activity_is_counted_by_day_and_added_up_across_hosts(monkeypatch):
    def set_clock(hours):
        monkeypatch.setattr(time, "time", lambda: 86400 * 20 + hours * 3600.0)

    assert recent_activity(None) is None
    set_clock(-24 * 8)
    run()
    set_clock(-1)
    changes = {"file_count": 4, "files": ["private"], "ref_count": 0, "refs": []}
    run(argv=["private"], directory="/private", during=lambda: set_clock(2), status=1, changes=changes)
    run()
    audit.record_refusal("<gone>", "run", [], ALICE, "It is stopped.")
    activity = recent_activity(None)
    assert "private" not in json.dumps(activity)
    assert [row["agent"] for row in recent_activity(["<gone>"])["rows"]] == ["<gone>"]
    answers = {name: {"agents": {}, "activity": activity} for name in ("one", "two")}
    answers.update(old={"agents": {"bot": {}}}, empty={"agents": {}}, down={"unreachable": True})
    answers["odd"] = {"agents": {}, "activity": {"rows": [{**activity["rows"][0], "day": "<b>"}], "is_complete": True}}
    report = build_report(answers)
    bot, gone = report["activity"]["by_person"]
    assert (bot["agent"], bot["person"], bot["hosts"], gone["counts"]["refused"]) == ("bot", "alice", 2, 2)
    assert {
        day: [each[key] for key in ("runs", "failed", "files", "seconds")] for day, each in bot["by_day"].items()
    } == {
        "1970-01-20": [2, 2, 8, 7200],
        "1970-01-21": [2, 0, 0, 14400],
    }
    assert report["activity"]["incomplete"] == ["down", "odd", "old"]
    assert "<td>&lt;gone&gt;</td>" in page_text(report)
