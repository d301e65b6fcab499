from __future__ import annotations

import contextlib
from pathlib import Path

import pytest
import yaml

from tests.lab import playbooks
from tests.lab.agents import temporarily

INVENTORY = Path(__file__).parents[1] / "inventory"


@pytest.fixture(scope="module")
def policy():
    return yaml.safe_load((INVENTORY / "group_vars" / "all.yml").read_text())["sandbox_agents"]


@pytest.fixture(scope="module")
def deploy(lab):
    return lambda agents, *options, **more: playbooks.deploy(
        lab.name, agents, *options, sandbox_root=str(INVENTORY), **more
    )


@pytest.fixture
def failing(lab):
    """While it lasts, each call of a fake tool that matches the pattern fails with the message."""

    @contextlib.contextmanager
    def fail(pattern, message="it failed"):
        with temporarily(lab, f"printf '%s\\n' '{pattern}' '{message}' >/run/fake-mac/fail", "rm /run/fake-mac/fail"):
            yield

    return fail
