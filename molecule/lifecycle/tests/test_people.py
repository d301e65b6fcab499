"""What a deploy and a removal do to people's runs and homes."""

from __future__ import annotations

import pytest

from tests.lab.agents import STATE
from tests.lab.people import Person, ask
from tests.lab.playbooks import deploy, remove


@pytest.fixture
def people(fresh):
    fresh.run("useradd -m -s /bin/bash bob; for person in alice bob; do su $person -c 'mkdir -p ~/src/app'; done")
    return Person(fresh, "alice"), Person(fresh, "bob")


@pytest.fixture
def coder():
    return {"users": ["alice", "bob"], "files": {"workspaces": ["~/src"]}}


def test_a_change_ends_only_the_runs_that_it_takes_something_from(fresh, people, coder):
    alice, bob = people
    deploy(fresh.name, {"coder": coder})
    resolves = "getent hosts listed.example >/dev/null; echo $?"
    with alice.in_background() as hers, bob.in_background() as his:
        assert ask(hers, resolves) == "2"
        assert not deploy(fresh.name, {"coder": coder}).changed
        coder.update(users=["alice"], network={"allow": ["listed.example"]})
        deploy(fresh.name, {"coder": coder})
        assert his.wait(30) != 0
        assert "bob may not use any agent" in bob.confined("true", check=False).stderr
        assert ask(hers, resolves) == "0", "her run goes on, with the new rules"
        coder["files"]["hide"] = [".env*"]
        deploy(fresh.name, {"coder": coder})
        assert hers.wait(30) != 0
    alice.confined("true")


def test_homes_are_kept_by_a_removal_and_go_with_a_purge(fresh, people, coder, snapshot):
    alice, _bob = people
    before = snapshot()
    deploy(fresh.name, {"coder": coder})
    with alice.in_background("echo login >~/token") as run:
        first_id = ask(run, "id -u")
        remove(fresh.name, ["coder"])
        assert run.wait(30) != 0
    assert fresh.run(f"getent passwd {first_id}; find {STATE} ! -user root").stdout == ""

    deploy(fresh.name, {"coder": coder})
    second_id, token = alice.confined("id -u; echo more >>~/token; head -1 ~/token").stdout.split()
    assert (token, second_id != first_id) == ("login", True)
    remove(fresh.name, "all", sandbox_purge=True)
    assert {line.split()[0] for line in snapshot() ^ before} == {STATE, f"{STATE}/host.json", f"{STATE}/host.json.copy"}
