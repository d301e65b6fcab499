"""Grants on an automount that is not mounted. Container hosts may lack autofs."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, temporarily
from tests.lab.playbooks import deploy, remove

pytestmark = pytest.mark.thorough

AUTOMOUNT = """set -e
mkdir -p /srv/stored/inner /srv/auto; echo content | tee /srv/stored/file >/srv/stored/inner/file
cd /run/systemd/system
printf '[Mount]\\nWhat=/srv/stored\\nWhere=/srv/auto\\nOptions=bind\\n' >srv-auto.mount
printf '[Automount]\\nWhere=/srv/auto\\n' >srv-auto.automount
systemctl daemon-reload; systemctl start srv-auto.automount
"""
UNDO = "systemctl stop srv-auto.automount srv-auto.mount; rm /run/systemd/system/srv-auto.*; systemctl daemon-reload"
# As its idle timeout would.
EXPIRE = "systemctl stop srv-auto.mount && test $(findmnt -no FSTYPE /srv/auto) = autofs"


@pytest.mark.parametrize("path", ["/srv/auto", "/srv/auto/inner"])
def test_the_deploy_and_each_start_mount_it(lab, path):
    with temporarily(lab, AUTOMOUNT, UNDO):
        try:
            deploy(lab.name, {"idle": {"files": {"read": [path]}}})
            lab.run(EXPIRE)
            assert Agent(lab, "idle").run("cat", f"{path}/file").stdout == "content\n"
        finally:
            remove(lab.name, ["idle"], sandbox_purge=True)
