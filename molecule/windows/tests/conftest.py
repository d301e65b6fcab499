from __future__ import annotations

import os
from urllib.parse import quote

import pytest
import testinfra

PORT = 5985


class RealWindows:
    # A port on its loopback that answers.
    open_port = PORT
    enforces_limits = True

    def __init__(self):
        user, password = (quote(os.environ[name], safe="") for name in ("WINDOWS_USER", "WINDOWS_PASSWORD"))
        self._host = testinfra.get_host(f"winrm://{user}:{password}@{os.environ['WINDOWS_HOST']}:{PORT}?no_ssl=true")

    def shell(self, line):
        done = self._host.run(line)
        return done.rc, done.stdout + done.stderr


@pytest.fixture(scope="session")
def windows():
    return RealWindows()
