"""systemd_confinement succeeds only if the running service is up and confined."""

from __future__ import annotations

import pytest

from tests.lab.playbooks import run_playbook

SLEEP = "ExecStart=/usr/bin/sleep 600"
UNITS = {
    "late": SLEEP,
    "failing": "ExecStart=/bin/sh -c 'cat /etc/fstab && exec sleep 600'",
    "leaving": "Type=forking\nKillMode=process\nExecStart=/bin/sh -c 'sleep 600 & sleep 600 &'\nGuessMainPID=no",
    "script": f"{SLEEP}\nExecStartPre=+/bin/sh /srv/app/prepare.sh",
    "variables": f"{SLEEP}\nEnvironmentFile=-/srv/app/variables",
    "log": f"{SLEEP}\nLogsDirectory=app\nStandardOutput=append:/var/log/app/out",
}


@pytest.fixture(scope="module", autouse=True)
def units(lab):
    script = [
        f"cat >/run/systemd/system/{name}.service <<'END'\n[Service]\n{text}\nEND" for name, text in UNITS.items()
    ]
    script.append("touch /srv/app/variables && systemctl daemon-reload && systemctl start late failing leaving")
    lab.run("\n".join(script))
    yield
    files = " ".join(f"/run/systemd/system/{name}.service /etc/systemd/system/{name}.service.d" for name in UNITS)
    lab.run(
        f"systemctl kill -s KILL leaving; systemctl stop late failing leaving; rm -rf {files}; systemctl daemon-reload"
    )


def confine(unit, condition, **arguments):
    """Return a task that fails unless `condition` holds for its result."""
    module = {"aiagent.sandbox.systemd_confinement": {"unit": unit, "user": "app", "write": ["/srv/app"], **arguments}}
    return {**module, "name": f"{unit}: {condition}", "register": "result", "failed_when": f"not ({condition})"}


def fails(unit, message):
    return confine(unit, f"{message!r} in result.msg | default('')")


def test_a_service_that_was_not_restarted_is_restarted_by_the_next_run(lab):
    tasks = [
        confine("late", "result.changed and not result.restarted", restart=False),
        {**confine("late", "result.changed and result.restarted"), "check_mode": True},
        confine("late", "result.changed and result.restarted"),
        confine("late", "not result.changed and not result.restarted"),
    ]
    run_playbook(tasks, lab.name)
    assert lab.run("ps -o user= -p $(systemctl show -P MainPID late)").stdout == "app\n"


def test_a_restart_that_leaves_the_service_down_or_unconfined_fails(lab):
    tasks = [fails("failing", "does not start with its new settings"), fails("leaving", "is not confined")]
    run_playbook(tasks, lab.name)


def test_root_may_use_no_file_that_the_service_can_replace(lab):
    tasks = [
        fails("script", "has root use /srv/app/prepare.sh for ExecStartPre="),
        fails("variables", "has root use /srv/app/variables for EnvironmentFile="),
        fails("log", "has root use /var/log/app/out for StandardOutput="),
        confine("variables", "result.changed", hide=["/srv/app/variables"]),
    ]
    run_playbook(tasks, lab.name)
