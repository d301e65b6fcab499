from __future__ import annotations

import pytest

from tests.lab.hosts import Host


@pytest.fixture(scope="module")
def lab(host):
    """The lab's handle on testinfra's `host`: its name, and SSH with control over streams and terminals."""
    return Host(host.backend.get_hostname())
