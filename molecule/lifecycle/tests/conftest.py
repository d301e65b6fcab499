from __future__ import annotations

import shutil
from pathlib import Path

import pytest

from tests.lab.agents import Agent


@pytest.fixture
def fresh(lab):
    """The scenario's host, booted anew, with two folders of alice's."""
    lab.start("debian12")
    lab.wait()
    lab.run(
        "mkdir /srv/work /srv/docs && echo text | tee /srv/work/file /srv/docs/file && "
        "chown -R alice: /srv/work /srv/docs"
    )
    return lab


@pytest.fixture
def worker(fresh):
    return Agent(fresh, "worker")


@pytest.fixture
def code(tmp_path):
    return Path(shutil.copytree(Path(__file__).parents[2] / "shared" / "agent", tmp_path / "agent"))


@pytest.fixture
def policy(code):
    return {
        "code": str(code),
        "command": ["./run.sh"],
        "service": True,
        "files": {"read": ["/srv/docs"], "write": ["/srv/work"]},
        "secrets": {"TOKEN": "first-s3cret", "SHORT": "1"},
    }


@pytest.fixture
def snapshot(fresh):
    """List everything that a deploy could leave behind, except the audit trail and the account tools' backups."""
    look = """find /etc /usr/local /srv /var/lib -xdev -path /var/lib/agent-sandbox/audit -prune -o \\
        ! -name '*-' ! -name .pwd.lock ! -path '/var/lib/systemd/*' \\
        -printf '%p %u %g %m\\n' | sort
    cat /etc/passwd /etc/group /etc/shadow /etc/gshadow /proc/1/mountinfo | grep -v /run/user
    systemctl list-units --plain --no-legend --state=active,failed,activating 'agent*'"""
    return lambda: set(fresh.run(look).stdout.splitlines())
