from __future__ import annotations

from pathlib import Path

import pytest
import yaml

from tests.lab.windows.host import FakeWindows

SCENARIO = Path(__file__).parents[2] / "windows"


def pytest_collection_modifyitems(items):
    """The lifecycle's tests come last, since they end by removing the agents and the host's Python."""
    items.sort(key=lambda item: item.path.name == "test_lifecycle.py")


@pytest.fixture(scope="session")
def windows():
    return FakeWindows("wine")


@pytest.fixture
def policy():
    """The variables that converge deployed."""
    return {**yaml.safe_load((SCENARIO / "inventory/group_vars/all.yml").read_text()), "sandbox_root": str(SCENARIO)}
