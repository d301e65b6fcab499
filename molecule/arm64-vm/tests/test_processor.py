"""The other tests of this scenario mean something only on this processor."""

from __future__ import annotations

from tests.lab.agents import Agent


def test_the_sandbox_runs_on_arm64(lab):
    assert Agent(lab, "coder").run("uname", "-m").stdout == "aarch64\n"
