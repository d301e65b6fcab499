"""When a service counts as crashing, what is shown of its log, and when a missing command is excused."""

from __future__ import annotations

from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import service_watch
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.proof.checks import command_checks
from ansible_collections.aiagent.sandbox.plugins.module_utils._inside.probe_actions import find_interpreter
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.evidence import Evidence
from ansible_collections.aiagent.sandbox.plugins.module_utils._status import log_excerpt, service_health
from ansible_collections.aiagent.sandbox.plugins.module_utils._status.log_excerpt import MASK, excerpt
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.records import host_record
from hypothesis import given
from hypothesis import strategies as st

from .builders import plan_of

NOW = 1_000_000


@pytest.mark.parametrize(
    ("state", "restarts", "seconds_since_starts", "is_failing"),
    [
        ("running", 0, [1], False),
        ("finished", 3, [5, 2], False),
        ("running", 1, [4, 1], False),
        ("running", 9, [86400, 1], False),
        ("running", 9, [63, 60], False),
        ("running", 0, [4, 1], False),
        ("restarting", 0, [86400], False),
        ("restarting", 0, [1], True),
        ("restarting", 7, [], True),
        ("running", 2, [4, 1], True),
        ("running", 2, [230, 110], True),
        ("stopped", 0, [], True),
        ("failed", 0, [86400], True),
    ],
)
def test_only_a_loop_or_a_standstill_is_a_fault(state, restarts, seconds_since_starts, is_failing):
    starts = [NOW - seconds for seconds in seconds_since_starts]
    assert (
        bool(service_health.running_error(SimpleNamespace(state=state, restarts=restarts), starts, NOW)) == is_failing
    )


def settle(monkeypatch, states, busy_seconds=0):
    """Settle services that go through `states`, on a fake clock. Return the failed ones, and the time that it took."""
    clock = []

    def activity(name):
        return SimpleNamespace(state=states[name][min(len(clock), len(states[name])) - 1], restarts=0)

    platform = SimpleNamespace(
        process_snapshot=lambda _names: SimpleNamespace(service=activity),
        processor_seconds=lambda _name: min(sum(clock), busy_seconds),
    )
    monkeypatch.setattr(service_health, "admission_record", lambda _name: {})
    monkeypatch.setattr(
        service_watch, "time", SimpleNamespace(sleep=clock.append, monotonic=lambda: sum(clock), time=int)
    )
    return list(service_watch.watch_services(platform, list(states), 0)), sum(clock)


def test_the_settling_time_is_shared_and_spent_only_on_started_services(monkeypatch):
    assert settle(monkeypatch, {}) == ([], 0)
    assert settle(monkeypatch, {f"bot{n}": ["running"] for n in range(50)}) == ([], service_watch.QUIET_SECONDS)


def test_a_busy_service_is_watched_until_it_is_quiet_but_not_for_ever(monkeypatch):
    assert settle(monkeypatch, {"bot": ["running"] * 12 + ["restarting"]}, busy_seconds=3)[0] == ["bot"]
    running = {"bot": ["running"], "other": ["running"]}
    assert settle(monkeypatch, running, busy_seconds=3) == ([], 3 + service_watch.QUIET_SECONDS)
    assert settle(monkeypatch, running, busy_seconds=99) == ([], service_watch.LONGEST_WATCH_SECONDS)


def test_a_crash_is_remembered_and_a_finish_is_none(monkeypatch):
    states = {"crashes": ["running", "restarting", "running"], "finishes": ["running"] * 3 + ["stopped", "finished"]}
    assert settle(monkeypatch, states)[0] == ["crashes"]


@given(st.lists(st.text(max_size=400), max_size=15), st.lists(st.text(), max_size=3))
def test_an_excerpt_is_bounded_and_printable(lines, secrets):
    shown = excerpt(lines, secrets)
    assert len(shown) <= log_excerpt.MOST_LINES
    assert all(line.isprintable() and len(line) < log_excerpt.LONGEST_LINE + 20 for line in shown)


@given(st.text("abc ", max_size=320), st.text("XYZ012", min_size=1, max_size=40), st.text("abc ", max_size=20))
def test_nothing_of_a_secret_is_left_even_where_the_line_is_cut(before, secret, after):
    assert not set(excerpt([before + secret + after + secret], [secret])[0]) & set(secret)


def test_a_secret_is_masked_line_by_line_and_when_escaped():
    secret = "first-line\nsecond'line-of-it"
    shown = excerpt(["key first-line!", repr(secret), "{{ 7 * 7 }} \x1b[2J"], [secret, ""])
    assert shown == [f"key {MASK}!", f'"{MASK}\\n{MASK}"', "{{ 7 * 7 }} \\x1b[2J"]


ALICE = {"users": "alice"}


@pytest.mark.parametrize(
    ("agent", "result"),
    [
        ({"command": "tool"}, "broken"),
        ({"command": "tool", "path": "~/bin"}, "broken"),
        ({"command": "tool", **ALICE, "files": {"personal": "~/.gitconfig", "workspaces": "~/src"}}, "broken"),
        ({"command": "tool", **ALICE, "path": "~/bin", "service": True}, "broken"),
        ({"command": "/opt/tool", **ALICE, "path": "~/bin"}, "broken"),
        ({"command": "tool", **ALICE, "path": "~/bin"}, "untested"),
        ({"command": "/home/alice/.nvm/tool", **ALICE, "files": {"personal": "~/.nvm"}}, "untested"),
        ({"command": "/sandbox/home/tool", **ALICE}, "untested"),
        ({"command": "./tool", **ALICE, "files": {"workspaces": "~/src"}}, "untested"),
    ],
)
def test_a_missing_command_is_excused_only_if_a_person_can_bring_it(agent, result):
    evidence = Evidence({**plan_of(agent), "controls": []})
    evidence.probed = True
    find_program, find_its_interpreter = command_checks(evidence.plan, agent["command"], "/", "/bin")
    find_program.judge(evidence, "not found", None)
    find_its_interpreter.judge(evidence, None, None)
    report = evidence.report()
    assert ([control["result"] for control in report["controls"]], report["passed"]) == ([result], result == "untested")


@pytest.mark.parametrize(
    ("start", "missing"),
    [
        (b"#!/bin/sh -e\n", None),
        (b"#! /usr/bin/env sh\n", None),
        (b"#!/usr/bin/env -S sh -e\n", None),
        (b"\x7fELF\0\xff", None),
        (b"#!\n", None),
        (b"#!/bin/sh\r\n", r"/bin/sh\\r"),
        (b"#!/usr/bin/env nonesuch\n", "nonesuch"),
        (b"#!/no/\xff\n", "/no/"),
    ],
)
def test_a_scripts_interpreter_must_exist(tmp_path, start, missing):
    (tmp_path / "tool").write_bytes(start)
    (tmp_path / "tool").chmod(0o755)
    if missing:
        with pytest.raises(OSError, match=missing):
            find_interpreter("./tool", str(tmp_path), "/usr/bin:/bin")
    else:
        assert find_interpreter("./tool", str(tmp_path), "/usr/bin:/bin") is None


@pytest.mark.parametrize(("age", "status"), [(0, "passed"), (-60, "passed"), (-86400, "stale")])
def test_a_proof_from_the_future_is_not_fresh(age, status):
    control = {"id": "files.read", "result": "held", "required": True, "method": "attempted", "evidence": []}
    entry = {"proof": {"time": "", "controls": [control]}, "proof_age": age}
    assert host_record("host", {"agents": {"bot": entry}}, NOW)["agents"][0]["status"] == status
