from __future__ import annotations

import pytest

from tests.lab.agents import Agent


@pytest.fixture
def worker(lab):
    return Agent(lab, "worker")


@pytest.fixture
def bare(lab):
    """The agent whose policy is empty."""
    return Agent(lab, "worker-b")
