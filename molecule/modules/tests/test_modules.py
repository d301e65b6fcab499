"""The small modules on real hosts. Each test puts its tasks in one playbook run, since starting one is slow."""

from __future__ import annotations

import json
from pathlib import Path

import pytest
import yaml

from tests.lab.hosts import Host
from tests.lab.playbooks import run_playbook

CONVERGE = yaml.safe_load((Path(__file__).parents[1] / "converge.yml").read_text(encoding="utf-8"))[0]["tasks"]
CONFINED = CONVERGE[-1]["aiagent.sandbox.systemd_confinement"]
DROP_IN = "/etc/systemd/system/app.service.d/zz-aiagent-sandbox.conf"
GRANTED = {"read grant", "read odd path", "write grant"}
SNAPSHOT = (
    "cat /etc/passwd /etc/group; find /srv /etc/systemd/system -printf '%p %U %m %s\\n' | sort; "
    "systemctl show -P InvocationID app"
)


@pytest.fixture
def one_host():
    """Return a single host, for tests that do not depend on the version of systemd."""
    return Host("modules-13")


def user(name, **arguments):
    return {"aiagent.sandbox.agent_user": {"name": name, **arguments}}


def directory(path, owner="app", **arguments):
    return {"aiagent.sandbox.agent_directory": {"path": path, "owner": owner, **arguments}}


def confinement(**arguments):
    return {"aiagent.sandbox.systemd_confinement": {**CONFINED, **arguments}}


def expect(condition, task):
    return {**task, "register": "result", "failed_when": f"result.failed | default(false) or not ({condition})"}


def refused(message, task):
    return {
        **task,
        "name": message,
        "register": "result",
        "failed_when": f"result.changed or {message!r} not in result.msg | "
        "default('') or result.error_code != 'failed'",
    }


def attempts(lab):
    """Return whether each thing that the running service tried has worked."""
    return json.loads(
        lab.run("systemctl start app && cat /srv/app/report-$(systemctl show -P InvocationID app)").stdout
    )


def possible(lab):
    return {attempt for attempt, worked in attempts(lab).items() if worked}


def test_account_is_locked_and_its_folder_private(host):
    account, folder = host.user("app"), host.file("/srv/app")
    assert (account.groups, account.gid, account.home, account.shell) == (
        ["app"],
        account.uid,
        "/srv/app",
        "/usr/sbin/nologin",
    )
    assert "expired" in host.run("su -s /bin/true app 2>&1").stdout
    assert (folder.user, folder.group, folder.mode) == ("app", "app", 0o700)


def test_service_is_confined_only_while_the_drop_in_is_there(lab):
    assert possible(lab) == GRANTED
    run_playbook(
        [
            expect("result.restarted", confinement(state="absent")),
            expect("not result.changed", confinement(state="absent")),
        ],
        lab.name,
    )
    assert all(attempts(lab).values())
    lab.run(f"test ! -e {Path(DROP_IN).parent} && rm /opt/app/made")
    run_playbook([confinement(network=True)], lab.name)
    assert possible(lab) == GRANTED | {"reach the host"}
    assert "keeps its old settings" in run_playbook([confinement(restart=False)], lab.name).text
    assert "reach the host" in possible(lab)


def test_check_mode_shows_drift_and_a_real_run_corrects_it(lab):
    lab.run(f"usermod -s /bin/bash -aG sudo app && chmod 777 /srv/app && sed -i /^PrivateNetwork/d {DROP_IN}")
    lab.run("systemctl daemon-reload && systemctl restart app")
    assert "reach the host" in possible(lab)
    before = lab.run(SNAPSHOT).stdout
    new = [user("new"), directory("/srv/new/data", "new"), confinement(unit="new", user="new", write=["/srv/new/data"])]
    output = run_playbook(
        [expect("result.changed", task) for task in CONVERGE + new], lab.name, None, "--check", "--diff"
    ).output
    for line in ("-shell: /bin/bash", "-mode: 0777", "+PrivateNetwork=yes", '+BindPaths="/srv/new/data"'):
        assert line in output
    assert lab.run(SNAPSHOT).stdout == before

    run_playbook(CONVERGE, lab.name)
    assert lab.run("id -Gn app; getent passwd app | cut -d: -f7; stat -c %a /srv/app").stdout.split() == [
        "app",
        "/usr/sbin/nologin",
        "700",
    ]
    assert possible(lab) == GRANTED


def test_units_that_cannot_be_confined_are_refused(lab):
    causes = {"nothing": "not-found", "privileged": "Remove that prefix", "overridden": "could undo the confinement"}
    run_playbook([refused(message, confinement(unit=unit)) for unit, message in causes.items()], lab.name)
    assert lab.run("find /etc/systemd/system -name 'zz-aiagent*'").stdout.split() == [DROP_IN]


def test_removal_keeps_data_follows_no_link_and_retires_the_id(one_host):
    lab = one_host
    made = [
        expect("result.uid == result.gid == 777", user("fixed", uid=777)),
        user("gone"),
        directory("/srv/gone", "gone", mode="0750"),
    ]
    run_playbook(made, lab.name)
    old_id = lab.run("id -u gone").stdout.strip()
    lab.run("cd /srv/gone && touch file && ln -s /home/alice link && chown -h gone: file link")
    tasks = [
        user("gone", state="absent"),
        expect("result.changed", directory("/srv/gone", "gone", state="absent")),
        expect(f"result.uid != {old_id}", user("heir")),
    ]
    run_playbook(tasks, lab.name)
    lab.run("! getent passwd gone && ! getent group gone")
    assert lab.run("stat -c %U:%a /srv/gone; stat -c %U /srv/gone/file /home/alice").stdout.split() == [
        "root:700",
        "root",
        "alice",
    ]

    run_playbook([directory("/srv/gone", "heir", adopt=True)], lab.name)
    assert lab.run("stat -c %U /srv/gone/file /home/alice").stdout.split() == ["heir", "alice"]
    run_playbook([directory("/srv/gone", "heir", state="absent", purge=True)], lab.name)
    lab.run("test ! -e /srv/gone && test -e /home/alice/.profile")


def test_bad_input_is_refused_before_any_change(one_host):
    lab = one_host
    lab.run(
        "ln -sfn /srv/other /srv/link && ln -sfn /srv /srv/app/planted && "
        "mkdir -p /srv/app/a/b /srv/mounted/in /var/lib/agent-sandbox/agents/live"
        " && chown app /srv/mounted && mount --bind /srv/other /srv/mounted/in"
    )
    before = lab.run(SNAPSHOT).stdout
    tasks = [
        refused("did not make", user("alice", state="absent")),
        refused("did not make", user("sudo", uid=27)),
        refused("belongs to the deployed agent live", user("agent-live")),
        refused("is taken", user("new", uid=1000)),
        refused("is not an agent", directory("/srv/new", "alice")),
        refused("is a link or a file", directory("/srv/link", adopt=True)),
        refused("someone other than root", directory("/srv/app/planted/new")),
        refused("never taken over", directory("/home/alice", state="absent", purge=True, adopt=True)),
        refused("set adopt", directory("/srv/other")),
        refused("system folder", directory("/var/lib", adopt=True)),
        refused("holds the mount", directory("/srv/mounted", state="absent", purge=True)),
        refused("octal mode in quotes", directory("/srv/new", mode=0o770)),
        refused("is root", confinement(user="root")),
        refused("does not exist", confinement(read=["/srv/nothing"])),
        refused("holds a quote", confinement(read=["/srv/it's"])),
        refused("change what the host runs", confinement(write=["/etc"])),
        refused("leads through a link", confinement(read=["/srv/link"])),
        refused("swapped for a link", confinement(write=["/srv/app/a"])),
        refused("could be uncovered", confinement(hide=["/srv/app/a/b"])),
        refused("gives no permission", confinement(write=["/opt/lab-packages"])),
        refused("no cgroup v2 memory controller", confinement(limits={"memory": "1G"})),
        refused("AppArmor is not enabled", confinement(apparmor_profile="app")),
        refused(
            "AppArmor is not enabled",
            {"aiagent.sandbox.apparmor_profile": {"name": "app", "content": "profile app {}"}},
        ),
    ]
    run_playbook(tasks, lab.name)
    assert lab.run(SNAPSHOT).stdout == before
