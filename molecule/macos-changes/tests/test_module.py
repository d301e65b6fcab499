"""seatbelt_profile, against the fake sandbox-exec."""

from __future__ import annotations

import shlex

from tests.lab.macs import SHARED
from tests.lab.playbooks import run_playbook

PATH, ODD = "/etc/sandbox.d/triage.sb", f'{SHARED}/odd ") (allow default'


def test_it_writes_a_profile_once_keeps_it_on_rejection_and_removes_it(lab, mac, failing):
    def task(*options, succeeds=True, **more):
        arguments = {"name": "triage", "read": [f"{SHARED}/public"], "hide": [f"{SHARED}/public/later"], **more}
        return run_playbook(
            [{"aiagent.sandbox.seatbelt_profile": arguments}], lab.name, {}, *options, succeeds=succeeds
        )

    def can_read(folder):
        return not mac.run(f"sandbox-exec -f {PATH} python3 -Ic \"open('{SHARED}/{folder}/file')\"", check=False).rc

    assert "+(deny default" in task("--check", "--diff").output and mac.run(f"test -e {PATH}", check=False).rc
    mac.run(f"mkdir {shlex.quote(ODD)}")
    assert task(write=[ODD]).changed and not task(write=[ODD]).changed
    with failing("sandbox-exec -p", "unbound variable"):
        assert "unbound variable" in task(read=[f"{SHARED}/open"], succeeds=False).text
    assert can_read("public") and not can_read("open")
    assert "write: '/Library/LaunchDaemons' would let" in task(write=["/Library/LaunchDaemons"], succeeds=False).text
    assert task(state="absent").changed and mac.run("test -e /etc/sandbox.d", check=False).rc
    mac.run(f"mkdir /etc/sandbox.d; echo theirs >{PATH}")
    assert "did not make it" in task(state="absent", succeeds=False).text
