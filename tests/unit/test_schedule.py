"""`schedule` and `timeout`: reading them, their units, the time limit, and jobs in the report."""

from __future__ import annotations

import os
import signal
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli import job
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import jobs, layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.durations import duration_text
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged import time_limit
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.access import plan_for_run
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.manifest import Manifest
from ansible_collections.aiagent.sandbox.plugins.module_utils._status.jobs import job_status
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.junit import junit_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.page import page_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.report import build_report
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy import schedule
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.macos import builders as macos

from .builders import load, plan_of, policy_of
from .test_report import NOON, agent, host, junit_counts

JOB = {"command": "true", "schedule": "daily"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"schedule": "0 3 * * *"}, "cron's syntax"),
        ({"schedule": "@daily"}, "cron's syntax"),
        ({"schedule": 750}, "unless it is quoted"),
        ({"schedule": "daily\nUnit=other.service"}, "not a calendar expression"),
        ({"schedule": ""}, "is empty"),
        ({"service": True}, "Keep one of the two"),
        ({"command": None}, "needs a command"),
        ({"timeout": 30}, "with a unit"),
        ({"timeout": "0s"}, "not between"),
        ({"timeout": "1h", "service": True, "schedule": None}, "never timed out"),
    ],
)
def test_bad_input_gets_one_error(keys, message):
    [found] = load(sandbox_agents={"bot": {**JOB, **keys}})[1]
    assert message in found


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("daily*:0/ \t\n\r%\\$\"';#=\xa0\x85", max_size=8), st.integers(1, 30 * 86400))
def test_a_schedule_stays_one_plain_value_and_a_timeout_reads_back(text, seconds):
    assert schedule.timeout(duration_text(seconds)) == seconds
    try:
        assert not set(schedule.calendar(text)) & set("\t\n\r%\\$\"';#=\xa0\x85")
    except ValueError as error:
        assert str(error).startswith("is ")


def test_false_takes_the_defaults_away():
    defaults = {"schedule": "daily", "timeout": "1h"}
    found = policy_of({"schedule": False, "timeout": "no"}, sandbox_defaults=defaults).settings
    assert not found["schedule"] and not found["timeout"]


def test_a_new_schedule_gets_a_new_timer_and_ends_no_run():
    old, new = plan_of(JOB), plan_of({**JOB, "schedule": " Mon  07:30\n", "timeout": "1h"})
    assert old["generation"] == new["generation"]
    [before], [after] = ([spec for spec in plan["activate"] if spec["kind"] == "schedule"] for plan in (old, new))
    assert before["name"] != after["name"] and after["schedule"] == "Mon 07:30"


@pytest.mark.parametrize("key", ["schedule", "timeout"])
def test_a_mac_refuses_the_keys_by_name(key):
    assert f"bot.{key}: macOS does not have this key" in macos.compile_agent({**JOB, "timeout": "1h"})[1]


def test_the_time_limit_sends_term_and_then_kills(monkeypatch):
    clock, sent = SimpleNamespace(now=0), []
    monkeypatch.setattr(time_limit, "time", SimpleNamespace(monotonic=lambda: clock.now))
    assert time_limit.TimeLimit(0).shorten(None) is None
    limit = time_limit.TimeLimit(60)
    for clock.now, wait, count in ((59, 1, 0), (60, 10, 1), (69, 1, 1), (70, None, 2), (99, None, 2)):
        limit.enforce(sent.append, lambda: sent.append("kill"))
        assert (limit.shorten(None), len(sent)) == (wait, count)
    assert sent == [bytes([signal.SIGTERM, signal.SIGCONT]), "kill"]


@pytest.fixture
def deployed(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "STATE", str(tmp_path))
    Manifest("bot").switch_to(plan_of({**JOB, "users": ["alice"]}))


def test_a_person_cannot_start_a_job(deployed):
    assert plan_for_run("bot", "job", [], None)
    with pytest.raises(SandboxError, match="Only a schedule"):
        plan_for_run("bot", "job", [], SimpleNamespace(is_listed=lambda _users: True))


@pytest.mark.parametrize(
    ("runs", "outcome", "since"), [("it", None, 5), ("none", "lost", None), ("next", "lost", None)]
)
def test_a_job_that_began_and_no_longer_runs_was_lost(deployed, runs, outcome, since):
    pid = {"it": os.getpid(), "none": 0, "next": os.getpid() + 1}[runs]
    job._store("bot", None, 5)
    found = job_status(SimpleNamespace(job_times=lambda *_names: (pid, None)), Manifest("bot"))
    assert ((found["last"] or {}).get("outcome"), found["running_since"]) == (outcome, since)


@pytest.mark.parametrize("outcome", [None, "succeeded", "failed", "timed-out", "killed", "refused", "lost"])
def test_a_job_that_did_not_succeed_needs_attention(outcome):
    last = outcome and {**jobs.lost(NOON), "outcome": outcome, "ended": NOON + 90, "status": 3, "reason": "<b>"}
    entry = agent(policy={"schedule": "daily"}, job={"last": last, "running_since": None, "next": NOON + 86400})
    report, has_failed = build_report({"h": host(a=entry)}, NOON), outcome not in (None, "succeeded")
    assert report["passed"] is not has_failed
    assert [group["kind"] for group in report["problems"]] == ["job_failed"] * has_failed
    assert report["hosts"][0]["agents"][0]["job"]["next"] == "2026-01-06T12:00:00Z"
    assert junit_counts(report) == [2, int(has_failed), 0, int(outcome is None)]
    assert ("Last job failed" in page_text(report)) is has_failed
    assert ("timed out after 1m 30s" in junit_text(report)) is (outcome == "timed-out")
