"""Two people who run one agent stay apart, and each sees only their own runs."""

from __future__ import annotations

import json

from tests.lab.agents import Agent, eventually
from tests.lab.people import ask

SERVE = "python3 -m http.server 8123 >/dev/null 2>&1 & until curl -s localhost:8123 >/dev/null; do sleep .1; done"
LOOK = (
    "cat ~/login; pgrep -f 'http[.]server' >/dev/null && echo process; "
    "curl -s localhost:8123/README; cat /home/alice/src/app/README; true"
)


def test_homes_processes_and_ports(lab, alice, bob):
    with alice.in_background(f"echo login >~/login; {SERVE}"):
        assert alice.confined("cat ~/login; curl -s localhost:8123/README").stdout == "login\nwork of alice\n"
        assert "process" in bob.bare(LOOK).stdout
        assert bob.confined(LOOK).stdout == ""
        assert Agent(lab, "coder").sh(LOOK).stdout == ""
    assert alice.confined("cat ~/login").stdout == "login\n"
    assert bob.bare(f"cat {alice.status()['home']}/login", check=False).returncode != 0
    assert (
        len({alice.confined("id -u").stdout, bob.confined("id -u").stdout, Agent(lab, "coder").sh("id -u").stdout}) == 3
    )


def test_one_person_runs_several_at_once_each_in_its_own_checkout(alice):
    with alice.in_background() as first, alice.at("~/src/other").in_background() as second:
        assert alice.status()["people"][0]["directories"] == ["/home/alice/src/app", "/home/alice/src/other"]
        assert (
            ask(first, "cat /proc/*/cwd/file /proc/*/root/home/alice/src/other/file 2>/dev/null; echo nothing")
            == "nothing"
        )
        assert ask(second, "cat file") == "other"
    assert alice.bare(f"for i in $(seq 6); do {alice.command('echo ran')} & done; wait").stdout == "ran\n" * 6


def test_a_new_person_with_an_old_uid_gets_no_old_home(lab, alice):
    for name in ("dave", "erin"):
        lab.run(f"useradd -M -u 4242 -G developers {name}")
        try:
            done = lab.run(
                f"cd /srv/team/app; runuser -u {name} -- {alice.command('ls ~/login 2>/dev/null; touch ~/login')}"
            )
        finally:
            lab.run(f"userdel {name}")
        assert done.stdout == ""


def test_people_see_their_own_agents_and_runs(lab, alice, bob, carol):
    names = {person.name: [agent["agent"] for agent in person.report("list")["agents"]] for person in (alice, bob)}
    assert names == {"alice": ["coder", "committer", "homebody", "roamer"], "bob": ["coder", "homebody", "nightly"]}
    assert bob.bare("agent-sandbox _names").stdout == "coder\nhomebody\nnightly\n"
    with alice.in_background():
        assert (alice.status()["runs"], bob.status()["runs"], Agent(lab, "coder").status()["runs"]) == (1, 0, 1)
        assert "alice/" not in json.dumps(bob.status())
        assert "/home/alice/src/app" in alice.bare("agent-sandbox status coder").stdout
    for command in ("status roamer", "denials roamer", "why roamer listed.example"):
        assert "bob may not use roamer" in bob.bare(f"agent-sandbox {command}", check=False).stderr
    assert "carol may not use any agent" in carol.bare("agent-sandbox list", check=False).stderr
    for command in ("verify", "logs coder"):
        assert "needs root" in alice.bare(f"agent-sandbox {command}", check=False).stderr


def test_each_has_a_gateway_and_denials_of_their_own(lab, alice, bob):
    def refused(report):
        return {denial["host"] for denial in report["hosts"]} & {"alices.example", "bobs.example"}

    for person in (alice, bob):
        person.confined(f"curl -sf https://listed.example && ! curl -s https://{person.name}s.example")
    eventually(lambda: len(refused(json.loads(lab.run("agent-sandbox denials coder --json").stdout))) == 2)
    assert refused(alice.report("denials", "coder")) == {"alices.example"}
    assert refused(bob.report("denials", "coder")) == {"bobs.example"}


def test_why_knows_the_persons_paths(lab, alice):
    alice.bare("touch .env")
    lab.run("ln -sfn /srv/roots-business /root/link")
    paths = ("src/app/README", "src/app/.env", "src/app/.git/config", ".tools/v9", ".tools/login", ".ssh/id")
    access = [alice.report("why", "coder", f"/home/alice/{path}")["access"] for path in paths]
    assert access == ["write", "hidden", "hidden", "read", "hidden", "none"]
    assert "roots-business" not in json.dumps(alice.report("why", "coder", "/root/link"))
    assert alice.report("why", "coder", "listed.example")["allowed"]
    alice.bare("rm .env")


def test_why_knows_the_rule_for_etc_without_root(alice):
    assert [alice.report("why", "coder", f"/etc/{name}")["access"] for name in ("gai.conf", "fstab")] == [
        "read",
        "none",
    ]
