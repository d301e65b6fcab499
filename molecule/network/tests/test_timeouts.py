"""The service of the agent `patient` began these waits at the deploy, and logs how they ended."""

from __future__ import annotations

import json
import re

import pytest

from tests.lab.agents import eventually


@pytest.fixture(scope="module")
def report(agent):
    return json.loads(eventually(lambda: re.search(r'\{"idle".*', agent("patient").logs()))[0])


def test_idle_connections_outlast_the_time_allowed_for_a_head(report):
    hello = "hello from listed.example\n"
    assert report["idle"] == {"database": "row: still\n", "http": hello, "https": hello, "silent": hello}


def test_slow_senders_are_cut_off(report):
    assert report["slow"] == dict.fromkeys(["hello", "request", "proxy", "broker"], "cut")


def test_a_flood_is_summed_up_in_the_log(agent, report):
    assert report["flood"] == {"no such name": 500}
    lines = agent("patient").decisions(host="flood.example")
    assert sum(line["count"] for line in lines) == 500
    assert len(lines) <= 22, "ten lines and a sum, in at most two windows"
