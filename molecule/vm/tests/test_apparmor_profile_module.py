"""The apparmor_profile module, and what containers cannot enforce of systemd_confinement. The tests run in order."""

from __future__ import annotations

import pytest

from tests.lab.playbooks import run_playbook

pytestmark = pytest.mark.thorough

NAME = "module-test"
FILE = f"/etc/apparmor.d/{NAME}"
UNIT = f"/run/systemd/system/{NAME}.service"


def profile(readable, name=NAME, flags="attach_disconnected"):
    rules = f" /{{usr,lib,lib64,bin}}/** rmix,\n /etc/ld.so.cache r,\n {readable} r,\n signal,\n ^hat {{ }}\n"
    return f"profile {name} flags=({flags}) {{\n{rules}}}\n"


def task(keywords=None, **arguments):
    return {"aiagent.sandbox.apparmor_profile": {"name": NAME, **arguments}, **(keywords or {})}


def may_read(lab, path):
    return lab.run(f"aa-exec -p {NAME} -- cat {path}", check=False).returncode == 0


def loaded(lab):
    lines = lab.run("cat /sys/kernel/security/apparmor/profiles").stdout.splitlines()
    return sorted(line for line in lines if line.startswith(NAME))


def test_profile_is_predicted_then_enforced_then_left_alone(lab):
    content = profile("/etc/hostname")
    predict = task(
        {"check_mode": True, "diff": True, "failed_when": "not result.changed", "register": "result"}, content=content
    )
    load = task({"failed_when": "not result.changed", "register": "result"}, content=content)
    again = task({"failed_when": "result.changed", "register": "result"}, content=content)
    assert "+ /etc/hostname r," in run_playbook([predict, load, again], lab.name).output
    assert loaded(lab) == [f"{NAME} (enforce)", f"{NAME}//hat (enforce)"]
    assert may_read(lab, "/etc/hostname")
    assert not may_read(lab, "/etc/passwd")


def test_rejected_profiles_leave_the_old_one_in_force(lab):
    stored = lab.run(f"cat {FILE}").stdout
    go_on = {"ignore_errors": True}
    tasks = [
        task({**go_on, "check_mode": True}, content=profile("/etc/passwd nonsense")),
        task(go_on, content=profile("/etc/passwd") + profile("/etc/passwd", name=f"{NAME}-other")),
        task(go_on, content=profile("/etc/passwd", flags="complain")),
        task(go_on, name="lsb_release", state="absent"),
    ]
    outcome = run_playbook(tasks, lab.name)
    for message in (
        "AppArmor rejects the profile",
        f"Define {NAME} and its children",
        "sets the mode complain",
        "this module did not make it",
    ):
        assert message in outcome.text
    assert not outcome.changed
    assert lab.run(f"test -e /etc/apparmor.d/lsb_release && cat {FILE}").stdout == stored
    assert loaded(lab) == [f"{NAME} (enforce)", f"{NAME}//hat (enforce)"]
    assert not may_read(lab, "/etc/passwd")


def test_complain_mode_is_repaired_and_a_service_gets_profile_and_limits(lab):
    lab.run(f"apparmor_parser --skip-cache --replace --Complain {FILE}")
    assert may_read(lab, "/etc/passwd")
    lab.run(f"cat >{UNIT} && systemctl start {NAME}", input="[Service]\nType=exec\nExecStart=/usr/bin/sleep 600\n")
    limits = {"memory": "64M", "cpu": "50%", "tasks": 20}
    options = {"unit": NAME, "user": "alice", "apparmor_profile": NAME, "limits": limits}
    confine = {"aiagent.sandbox.systemd_confinement": options}
    try:
        outcome = run_playbook(
            [{**confine, "ignore_errors": True}, task(content=profile("/etc/hostname")), confine], lab.name
        )
        assert "is not loaded in enforce mode" in outcome.text
        assert not may_read(lab, "/etc/passwd")
        label = f"/proc/$(systemctl show -P MainPID {NAME})/attr/current"
        seen = lab.run(
            f"cd /sys/fs/cgroup/system.slice/{NAME}.service && cat {label} memory.max cpu.max pids.max"
        ).stdout
        assert seen.splitlines() == [f"{NAME} (enforce)", str(64 << 20), "50000 100000", "20"]
    finally:
        lab.run(f"systemctl stop {NAME}; rm -rf {UNIT} /etc/systemd/system/{NAME}.service.d")


def test_a_change_to_an_included_file_is_loaded(lab):
    included = "/etc/apparmor.d/local/module-test"
    load = task(content=profile(f'include "{included}"\n /etc/hostname'))
    try:
        lab.run(f"echo '/etc/passwd r,' >{included}")
        run_playbook([load], lab.name)
        assert may_read(lab, "/etc/passwd")
        lab.run(f": >{included}")
        assert run_playbook([load], lab.name).changed
        assert not may_read(lab, "/etc/passwd")
    finally:
        lab.run(f"rm {included}")


def test_absent_unloads_and_deletes(lab):
    assert run_playbook([task(state="absent")], lab.name).changed
    assert loaded(lab) == []
    lab.run(f"test ! -e {FILE}")
