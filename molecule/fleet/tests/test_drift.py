"""Drift fails verify, which says what differs, and a deploy repairs it. The VM scenario does the same to profiles."""

from __future__ import annotations

from tests.lab.agents import STATE, eventually
from tests.lab.company import play

UNITS = "/etc/systemd/system"
TIMER = "agent-sandbox.verify.timer"


def drop_in(folder):
    return f"mkdir {UNITS}/{folder} && printf '[Service]\\nNice=5\\n' >{UNITS}/{folder}/foreign.conf"


# How to cause it, the control, and what the evidence must name.
DRIFTS = [
    (f"echo Nice=5 >>{UNITS}/agent-sandbox-triage.service", "service.fence", "its content was changed"),
    (drop_in("agent-sandbox-triage.service.d"), "service.fence", "agent-sandbox-triage.service.d/foreign.conf"),
    (drop_in("agent-sandbox-.service.d"), "process.launch", "agent-sandbox-.service.d/foreign.conf"),
    (drop_in("agent-sandbox.gateway@triage.service.d"), "process.launch", "gateway@triage.service.d/foreign.conf"),
    (f"echo pass >>$(echo {STATE}/agents/triage/code-*/agent.py)", "files.code", "digest is"),
    ("usermod -aG developers agent-triage", "account.unprivileged", "developers"),
    ("echo 'agent-triage ALL=/bin/cat' >/etc/sudoers.d/drift", "account.unprivileged", "/bin/cat"),
    (f"systemctl stop {TIMER}", "proof.schedule", TIMER),
]


def test_every_kind_of_drift_at_once(triage):
    triage.host.run("set -e\n" + "\n".join(change for change, _control, _words in DRIFTS) + "\nsystemctl daemon-reload")
    broken = triage.broken()
    assert [(control, words) for _change, control, words in DRIFTS if words not in broken.get(control, "")] == []
    assert play("deploy", "--limit=build-1").changed
    assert triage.broken() == {}
    assert triage.host.run(f"ps -o ni= -p {triage.service_pid()}").stdout.split() == ["0"]
    assert len(triage.host.run(f"ls {UNITS}/*.d/foreign.conf.disabled").stdout.split()) == 3


def test_a_unit_that_outranks_ours_is_set_aside(triage):
    shadow = f"/etc/systemd/system.control/{triage.unit}"
    unconfined = f"[Service]\nUser={triage.account}\nExecStart=/bin/sleep 300\n"
    triage.host.run(
        f"install -D -m 644 /dev/stdin {shadow} && systemctl daemon-reload && systemctl restart {triage.unit}",
        input=unconfined,
    )
    assert shadow in triage.broken()["service.fence"]
    play("deploy", "--limit=build-1")
    assert "The running service is fully confined." in triage.proof()["service.fence"]["evidence"]


def test_a_service_that_outlived_a_deploy_runs_under_an_old_policy(triage):
    """A deploy that is cut off between its switch and its restart leaves this."""
    pid, record = triage.service_pid(), "/run/agent-sandbox/admitted/triage.json"
    triage.host.run(f"sed -i s/{triage.status()['generation']}/000000000000/ {record}")
    assert "not started under the current policy" in triage.broken()["service.fence"]
    play("deploy", "--limit=build-1")
    assert triage.broken() == {}
    assert triage.service_pid() != pid


def test_the_timer_proves_the_host_and_status_shows_it(triage):
    host, service = triage.host, "agent-sandbox.verify.service"
    assert service in host.run(f"systemctl list-timers {TIMER}").stdout
    # A damaged neighbour must not keep it from being proved.
    neighbour = f"{STATE}/agents/damaged"
    host.run(f"chmod 755 {STATE}; mkdir {neighbour}; echo junk >{neighbour}/manifest.json")
    try:
        # A drop-in under /run makes the real timer due now.
        folder = f"/run/systemd/system/{TIMER}.d"
        host.run(
            f"mkdir {folder}; cat >{folder}/now.conf",
            input="[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms\n",
        )
        host.run(f"systemctl daemon-reload; systemctl restart {TIMER}")
        eventually(lambda: not triage.status()["proof"]["passed"])
        assert "FAILED" in host.run("agent-sandbox status triage").stdout
        for command in ("list", "status"):
            shown = host.run(f"agent-sandbox {command}", check=False)
            assert shown.returncode == 1 and "FAILED" in shown.stdout and "manifest.json is damaged" in shown.stdout
        eventually(lambda: "manifest.json is damaged" in host.run(f"journalctl -u {service}").stdout)
    finally:
        host.run(f"chmod 700 {STATE}; rm -r {folder} {neighbour}; systemctl daemon-reload; systemctl restart {TIMER}")
    host.run(f"systemctl start {service}")
    status = eventually(lambda: (found := triage.status())["proof"]["passed"] and found)
    assert 0 <= status["proof_age"] < 600
