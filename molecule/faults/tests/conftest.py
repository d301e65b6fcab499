from __future__ import annotations

import pytest

from tests.lab.two_policies import TwoPolicies


@pytest.fixture(scope="module")
def two(lab, tmp_path_factory):
    lab.start("debian12")
    lab.wait()
    # A file system of its own, which a test can fill.
    lab.run("mkdir /var/lib/agent-sandbox && mount -t tmpfs -o size=4m,mode=700 state /var/lib/agent-sandbox")
    return TwoPolicies(lab, tmp_path_factory.mktemp("code"))
