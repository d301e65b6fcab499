from __future__ import annotations

import pytest

from tests.lab.agents import Agent
from tests.lab.hosts import Host
from tests.lab.internet import Internet


@pytest.fixture(scope="session")
def internet():
    return Internet(Host("build-1")).start()


@pytest.fixture
def triage():
    return Agent(Host("build-1"), "triage")
