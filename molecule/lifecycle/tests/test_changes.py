"""What a deploy changes, restarts and leaves alone."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.agents import STATE, Agent, eventually, host_wide_drop_in
from tests.lab.playbooks import deploy, run_playbook, verify


def test_check_mode_predicts_and_changes_nothing(fresh, worker, policy, snapshot):
    before = snapshot()
    foretold = deploy(fresh.name, {"worker": policy}, "--check", "--diff", "-vvv")
    assert foretold.changed
    assert snapshot() == before
    for line in ("+++ after: account agent-worker", "+NoNewPrivileges=yes", '+      "/srv/docs"'):
        assert line in foretold.output

    first = deploy(fresh.name, {"worker": policy}, "--diff", "-vvv")
    assert "worker: passed" in first.text
    pid = worker.service_pid()
    assert not deploy(fresh.name, {"worker": policy}).changed
    assert not deploy(fresh.name, {"worker": policy}, "--check").changed

    policy["secrets"]["TOKEN"] = "second-s3cret"
    policy["files"]["read"] = []
    before = snapshot()
    foretold_again = deploy(fresh.name, {"worker": policy}, "--check", "--diff", "-vvv")
    for line in ('-      "/srv/docs"', "-secrets: outdated", "+state: started"):
        assert line in foretold_again.output
    overview = "worker: changed files.read loses /srv/docs secrets TOKEN gets a new value Its service is restarted."
    assert foretold_again.text.index(overview) < foretold_again.text.index("--- before")
    assert (snapshot(), worker.service_pid()) == (before, pid)
    assert "s3cret" not in foretold.output + first.output + foretold_again.output + fresh.run("journalctl -a").stdout


@pytest.mark.thorough
def test_a_service_restarts_only_for_what_it_depends_on(fresh, worker, policy, code):
    agents = {"worker": policy}
    deploy(fresh.name, agents)

    def restarts():
        pid = worker.service_pid()
        assert deploy(fresh.name, agents).changed
        assert worker.status()["state"] == "running"
        return worker.service_pid() != pid

    agents["other"] = {}
    policy["waive"] = ["limits.cpu"]
    (code / "agent.py").touch()
    (code / ".git").mkdir()
    assert not restarts()
    policy["secrets"]["TOKEN"] = "rotated"
    assert restarts()
    assert worker.run("printenv", "TOKEN").stdout == "rotated\n"
    policy["environment"] = {"MODE": "fast"}
    assert restarts()
    (code / "new").write_text("new code")
    assert restarts()
    assert worker.run("cat", "new").stdout == "new code"
    assert len(fresh.run(f"ls -d {STATE}/agents/worker/code-*").stdout.split()) == 1

    del policy["secrets"]
    policy["service"] = False
    deploy(fresh.name, agents)
    assert (
        fresh.run(
            f"pgrep -u {worker.account}; find /etc/systemd {STATE} -name {worker.unit} -o -name secrets.json"
        ).stdout
        == ""
    )


@pytest.mark.thorough
def test_a_service_that_finished_is_not_started_again(fresh, worker):
    agents = {"worker": {"command": "echo once", "service": True}}
    deploy(fresh.name, agents)
    eventually(lambda: worker.status()["state"] == "finished")
    assert not deploy(fresh.name, agents).changed
    assert worker.logs().count("once") == 1


def test_a_revoked_grant_is_gone_even_for_a_run_in_progress(fresh, worker, policy, code):
    deploy(fresh.name, {"worker": policy})
    with worker.in_background("cat /srv/docs/file >/dev/null") as run:
        (code / "new").write_text("")
        deploy(fresh.name, {"worker": policy})
        assert run.poll() is None, "a change that takes nothing away lets a run finish"
        assert len(fresh.run(f"ls -d {STATE}/agents/worker/code-*").stdout.split()) == 2
        policy["files"] = {"read": ["/srv/work"]}
        deploy(fresh.name, {"worker": policy})
        assert run.wait(30) != 0
    assert (
        worker.sh("cat /srv/work/file; cat /srv/docs/file || touch /srv/work/new || echo neither").stdout
        == "text\nneither\n"
    )
    assert fresh.run(f"ls /proc/{worker.service_pid()}/root/srv").stdout == "work\n"


def test_drift_fails_verify_and_a_deploy_corrects_it(fresh, worker, policy):
    deploy(fresh.name, {"worker": policy})
    fresh.run(f"""set -e; groupadd docker; usermod -aG docker,sudo -s /bin/bash -e '' {worker.account}
        echo '# edited' >>$(echo {STATE}/agents/worker/code-*/agent.py)
        mkdir /etc/systemd/system/{worker.unit}.d
        printf '[Service]\\nPrivateIPC=no\\n' >/etc/systemd/system/{worker.unit}.d/loose.conf""")
    failed = verify(fresh.name, succeeds=False).text
    for words in ("account.unprivileged is broken", "docker and sudo", "files.code is broken", "loose.conf"):
        assert words in failed
    assert deploy(fresh.name, {"worker": policy}).changed
    assert fresh.run(f"id -Gn {worker.account}").stdout == f"{worker.account}\n"
    verify(fresh.name)

    fresh.run(f"rm /usr/local/bin/agent-sandbox; systemctl stop {worker.unit}")
    assert "agent-sandbox is not installed" in verify(fresh.name, succeeds=False).text
    deploy(fresh.name, {"worker": policy})
    assert worker.status()["state"] == "running"


def test_a_failed_proof_keeps_the_old_policy_unless_the_new_one_revokes(fresh, worker, policy):
    deploy(fresh.name, {"worker": policy})
    pid = worker.service_pid()
    broken = {**policy, "command": ["nonesuch"]}
    failed = deploy(fresh.name, {"worker": broken, "other": {}}, succeeds=False).text
    assert "worker stays on its last good policy" in failed
    assert "find the command nonesuch, which must work" in failed
    assert (worker.service_pid(), worker.run("printenv", "TOKEN").stdout) == (pid, "first-s3cret\n")
    Agent(fresh, "other").run("true", check=True)

    for taken_away in ({"files": {}}, {"secrets": {**policy["secrets"], "TOKEN": "second"}}):
        assert (
            "worker is stopped, because"
            in deploy(fresh.name, {"worker": {**broken, **taken_away}}, succeeds=False).text
        )
        assert fresh.run(f"pgrep -u {worker.account}", check=False).returncode == 1
        assert worker.run("true").returncode == 125
        assert "process.launch" in worker.broken()
        deploy(fresh.name, {"worker": policy})
        assert worker.status()["state"] == "running"
    assert not deploy(fresh.name, {"worker": policy}).changed


@pytest.mark.thorough
def test_an_agent_cannot_block_or_steer_its_own_deploy(fresh, worker, policy):
    fresh.run("su alice -c 'mkdir /srv/work/docs /srv/work/lib'")
    policy["files"]["read"].append("/srv/work/docs")
    policy["environment"] = {"LD_LIBRARY_PATH": "/srv/work/lib"}
    deploy(fresh.name, {"worker": policy})
    generation = worker.status()["generation"]
    worker.sh(
        "cd /srv/work; rmdir docs; ln -s /tmp docs; echo junk >lib/libffi.so.8; chmod 0 ~; chmod 577 .", check=True
    )
    policy["secrets"]["TOKEN"] = "rotated"
    deploy(fresh.name, {"worker": policy})
    assert worker.sh("touch ~/file && printenv TOKEN").stdout == "rotated\n"
    assert worker.status()["generation"] == generation


def test_a_service_never_starts_before_its_proof(fresh, worker, policy):
    with host_wide_drop_in(fresh, "PrivateIPC=no", "service"):
        assert "process.ipc is broken" in deploy(fresh.name, {"worker": policy}, succeeds=False).text
    assert fresh.run(f"journalctl -q -u {worker.unit}").stdout == ""
    assert worker.status()["state"] == "unproved"


@pytest.mark.thorough
def test_two_deploys_at_once_give_each_agent_its_own_id(fresh):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: deploy(fresh.name, {name: {}}), ("one", "two")))
    assert fresh.run("id -u agent-one").stdout != fresh.run("id -u agent-two").stdout


@pytest.mark.thorough
def test_selection_and_hosts_without_a_policy(fresh):
    assert not run_playbook("aiagent.sandbox.deploy", "no-such-lab-host").changed, "it does not even connect"
    deploy(fresh.name, {"one": {}, "two": {}}, "-e", "sandbox_only=one")
    assert fresh.run(f"ls {STATE}/agents").stdout == "one\n"
