"""Drift fails verify, which says what differs, and a deploy mends it. The VM scenario does the same to profiles."""

from __future__ import annotations

from tests.lab.agents import STATE, Agent, eventually
from tests.lab.company import play
from tests.lab.hosts import Host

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


def test_a_service_that_outlived_a_deploy_runs_under_an_old_policy(triage):
    """A deploy that is cut off between its switch and its restart leaves this."""
    pid, record = triage.service_pid(), "/run/agent-sandbox/admitted/triage.json"
    triage.host.run(f"sed -i s/{triage.status()['generation']}/000000000000/ {record}")
    assert "not started under the current policy" in triage.broken()["service.fence"]
    play("deploy", "--limit=build-1")
    assert triage.broken() == {}
    assert triage.service_pid() != pid


def test_sudo_rights_are_taken_away_and_the_hosts_rules_stay():
    look, may = "cat /etc/sudoers; grep -r . /etc/sudoers.d | sort; sudo -l -U alice", "sudo -l -U agent-other /bin/ls"
    before = {}
    play("deploy", "--limit=desk-*", sandbox_agents={"other": {}}, sandbox_only="other")
    for host in (Host("desk-1"), Host("desk-2")):
        host.run(f"cat >>/etc/sudoers && {may}", input="User_Alias BOTS = agent-other, alice\nBOTS ALL=(ALL) NOPASSWD: /bin/ls\n")
        before[host] = host.run(look).stdout
        assert "NOPASSWD: /bin/ls" in Agent(host, "other").broken()["account.unprivileged"]

    play("deploy", "--limit=desk-*", sandbox_agents={"other": {}}, sandbox_only="other")
    for host, rules in before.items():
        assert host.run(may, check=False).returncode == 1
        host.run("visudo -cf /etc/sudoers && su alice -c 'sudo -n /bin/ls /root'")
        assert set(rules.splitlines()) < set(host.run(look).stdout.splitlines())

    play("remove", "--limit=desk-*", sandbox_only="other", sandbox_purge=True)
    assert {host: host.run(look).stdout for host in before} == before


def test_the_timer_proves_the_host_and_status_shows_it(triage):
    host, service = triage.host, "agent-sandbox.verify.service"
    assert service in host.run(f"systemctl list-timers {TIMER}").stdout
    host.run(f"chmod 755 {STATE}")
    try:
        # A drop-in under /run makes the real timer due now.
        folder = f"/run/systemd/system/{TIMER}.d"
        host.run(f"mkdir {folder}; cat >{folder}/now.conf", input="[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms\n")
        host.run(f"systemctl daemon-reload; systemctl restart {TIMER}")
        eventually(lambda: not triage.status()["proof"]["passed"])
        assert "FAILED" in host.run("agent-sandbox status").stdout
        eventually(lambda: "mode is 0755" in host.run(f"journalctl -u {service}").stdout)
    finally:
        host.run(f"chmod 700 {STATE}; rm -r {folder}; systemctl daemon-reload; systemctl restart {TIMER}")
    host.run(f"systemctl start {service}")
    status = eventually(lambda: (found := triage.status())["proof"]["passed"] and found)
    assert 0 <= status["proof_age"] < 600
