"""People and groups from sssd, which lists nobody and knows each name in several spellings."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

import pytest
import yaml

from tests.lab.agents import STATE, Agent, temporarily
from tests.lab.internet import Internet
from tests.lab.people import Person, ask
from tests.lab.playbooks import deploy, run_playbook
from tests.lab.repositories import commit

testinfra_hosts = ["ansible://company-oldest"]

ALICE, OLD_ALICE, BOB = "alice@corp.example", "CORP\\alice", "bob@corp.example"
INVENTORY = yaml.safe_load((Path(__file__).parents[1] / "inventory" / "hosts.yml").read_text())["all"]
CODER = {**INVENTORY["vars"]["sandbox_agents"]["coder"], "users": INVENTORY["hosts"]["company-oldest"]["lab_users"]}
ASK_MODEL = 'curl -sSo /dev/null -H "Authorization: Bearer $MODEL_KEY" https://model.example/'
UNSIGNED = "git config commit.gpgSign false"
BACK_ONLINE = "systemctl start directory; systemctl restart sssd"


def leave_note_and_key(person):
    person.bare("agent-sandbox key set coder MODEL_KEY", text=f"k3y-of-{uid_of(person)}\n")
    person.confined(f"echo {uid_of(person)} >~/note")


def assert_has_note_and_key(person):
    seen = Internet(person.host).watch()
    assert person.confined(f"cat ~/note; {ASK_MODEL}").stdout.strip() == uid_of(person)
    sent = [value for each in seen("web") for name, value in each["headers"] if name == "authorization"]
    assert sent == [f"Bearer k3y-of-{uid_of(person)}"]


def uid_of(person):
    return person.bare("id -u").stdout.strip()


def test_the_directory_lists_nobody(lab):
    assert "corp" not in lab.run("getent passwd; getent group").stdout.lower()


@pytest.mark.parametrize("name", [ALICE, OLD_ALICE, BOB])
def test_a_listed_person_works_in_their_checkout(lab, name):
    person = Person(lab, name)
    person.confined(f'set -e; {UNSIGNED}; test "$HOME" = {shlex.quote(f"/home/{name}")}; {commit("work")} touch new')
    assert person.bare("git log -1 --format=%s; stat -c %U work new").stdout.split() == ["work", name, name]
    person.bare("agent-sandbox undo && test ! -e new")
    assert [each["person"] for each in person.status()["people"]] == [name]
    assert name in [each["person"] for each in Agent(lab, "coder").status()["people"]]


@pytest.mark.parametrize("name", ["carol@corp.example", "alice"])
def test_neither_a_colleague_nor_the_hosts_own_alice_is_let_in(lab, name):
    assert "may not use" in Person(lab, name, folder="~").confined("true", check=False).stderr


def test_namesakes_have_their_own_homes_keys_and_approvals(lab):
    alice, old_alice = Person(lab, ALICE), Person(lab, OLD_ALICE)
    for person in (alice, old_alice):
        leave_note_and_key(person)
    for person in (alice, old_alice):
        assert_has_note_and_key(person)
    old_alice.report("allow", "coder", "a.docs.example")
    fetch = "curl -sfo /dev/null https://a.docs.example"
    assert [person.confined(fetch, check=False).returncode == 0 for person in (alice, old_alice)] == [False, True]


def test_a_forward_knows_its_owner_by_a_large_uid(lab):
    owner, fetch = Person(lab, OLD_ALICE), "curl -sfo /dev/null http://127.0.0.1:5173/"
    with owner.in_background() as run, owner.forwarding("5173"):
        serve = f"python3 -m http.server 5173 >/dev/null 2>&1 & {fetch} --retry 30 --retry-connrefused; echo $?"
        assert ask(run, serve) == "0"
        owner.bare(fetch)
        assert Person(lab, ALICE).bare(fetch, check=False).returncode != 0


def test_the_report_shows_names_as_they_are(lab, tmp_path):
    person = Person(lab, OLD_ALICE)
    person.report("allow", "coder", "b.docs.example")
    variables = {"sandbox_agents": {"coder": CODER}, "sandbox_report_dir": str(tmp_path), "sandbox_report_prove": False}
    run_playbook("aiagent.sandbox.report", lab.name, variables)
    assert json.dumps(OLD_ALICE) in (tmp_path / "report.json").read_text()


def test_people_work_from_sssds_cache_while_the_server_is_down(lab):
    leave_note_and_key(bob := Person(lab, BOB))
    with temporarily(lab, "systemctl stop directory; sss_cache -E", BACK_ONLINE):
        with bob.in_background() as run:
            assert not deploy(lab.name, {"coder": CODER}).changed
            assert ask(run, "echo alive") == "alive"
        assert_has_note_and_key(bob)


def test_nobody_loses_their_home_or_keys_while_every_lookup_fails(lab):
    people = [Person(lab, name) for name in (ALICE, BOB)]
    for person in people:
        leave_note_and_key(person)
    as_bob = f"cd /home/{BOB}/src/app; setpriv --reuid {uid_of(people[1])} --regid 1543200512 --clear-groups"
    with temporarily(lab, "systemctl stop directory sssd; rm /var/lib/sss/db/*; systemctl start sssd", BACK_ONLINE):
        assert f"{BOB}, or a group in users, cannot be looked up" in deploy(lab.name, {"coder": CODER}).text
        for command in ("exec coder -- true", "undo"):
            refusal = lab.run(f"{as_bob} agent-sandbox {command}", check=False).stderr
            assert "try again when" in refusal.lower() and "Traceback" not in refusal
    for person in people:
        assert_has_note_and_key(person)


def test_a_home_and_keys_outlast_a_change_in_how_names_are_spelt(lab):
    leave_note_and_key(alice := Person(lab, ALICE))
    respell = "cp -p /etc/sssd/sssd.conf /root; sed -i 's/= %1$s@%2$s/= %1$s/' /etc/sssd/sssd.conf"
    with temporarily(lab, f"{respell}; {BACK_ONLINE}", f"cp -p /root/sssd.conf /etc/sssd; {BACK_ONLINE}"):
        assert alice.bare("id -un").stdout == "alice\n"
        assert_has_note_and_key(alice)
        assert "cannot be looked up" not in deploy(lab.name, {"coder": CODER}).text
    assert len(lab.run(f"ls -d {STATE}/data/coder/people/*-{uid_of(alice)}").stdout.split()) == 1


def test_a_write_grant_on_a_directory_users_home_is_refused(lab):
    outcome = deploy(lab.name, {"intruder": {"files": {"write": [f"/home/{ALICE}"]}}}, succeeds=False)
    assert f"as {ALICE}" in outcome.text
