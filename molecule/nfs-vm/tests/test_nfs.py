"""What only real NFS shows. A change under /srv/homes stands for one that another host makes."""

from __future__ import annotations

import pytest

from tests.lab.agents import eventually
from tests.lab.people import Person, ask


@pytest.fixture
def alice(lab):
    return Person(lab, "alice")


def test_root_cannot_enter_the_home(lab, alice):
    assert "Permission denied" in lab.run("ls /home/alice/src", check=False).stderr
    assert alice.bare("stat -f -c %T .").stdout == "nfs\n"


def test_a_secret_from_another_host_gets_hidden(lab, alice):
    with alice.in_background() as run:
        lab.run("runuser -u alice -- sh -c 'echo secret >/srv/homes/alice/src/app/.env.remote'")
        eventually(lambda: ask(run, "test -e .env.remote && echo [$(cat .env.remote)] || echo missing") == "[]", 180)


def test_two_runs_in_one_checkout_leave_each_other_alone(alice):
    with alice.in_background() as run:
        assert "interrupted" not in alice.confined("git commit -qm Second --allow-empty").stderr
        eventually(lambda: ask(run, "git log -1 --format=%s") == "Second")
    assert alice.bare("ls .git | grep agent-sandbox", check=False).stdout == ""
