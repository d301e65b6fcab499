from __future__ import annotations

from pathlib import Path

import pytest
import yaml

from tests.lab.hosts import Host
from tests.lab.macs import Mac
from tests.lab.system import THOROUGH


@pytest.fixture(scope="module")
def lab(host):
    """The lab's handle on testinfra's `host`: its name, and SSH with control over streams and terminals."""
    return Host(host.backend.get_hostname())


def pytest_generate_tests(metafunc):
    """A test that asks for `tier` runs for each agent of the scenario's inventory. A mark `tiers` narrows that."""
    if "tier" in metafunc.fixturenames:
        inventory = yaml.safe_load(Path(metafunc.config.getoption("ansible_inventory"), "hosts.yml").read_text())
        mark = metafunc.definition.get_closest_marker("tiers")
        metafunc.parametrize(
            "tier", [name for name in inventory["all"]["vars"]["sandbox_agents"] if not mark or name in mark.args]
        )


def pytest_configure(config):
    config.addinivalue_line("markers", "tiers(*names): the tiers that a test is about")
    config.addinivalue_line("markers", "thorough: too slow for CI, so only make test-all runs it")


def pytest_collection_modifyitems(config, items):
    if not THOROUGH:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


@pytest.fixture(scope="module")
def mac(host):
    return Mac(host)
