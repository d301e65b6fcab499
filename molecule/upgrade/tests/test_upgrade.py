"""A host that an earlier release set up works with this one. It needs the project's git history."""

from __future__ import annotations

import json

import pytest

from tests.lab.agents import Agent, eventually
from tests.lab.people import Person, ask
from tests.lab.playbooks import deploy, remove, run_playbook, verify
from tests.lab.releases import PROJECT, RELEASES, deploy_release

POLICY = {
    "code": str(PROJECT / "molecule/shared/agent"),
    "command": ["./run.sh"],
    "service": True,
    "secrets": {"TOKEN": "s3cret"},
    "network": {"allow": ["listed.example"], "publish": [8000]},
    "credentials": {"KEY": {"value": "k3y", "upstream": "https://api.example", "url_variable": "URL"}},
}
WITH_USERS = {**POLICY, "users": ["alice"]}
POLICY_OF_STOPPED = {"command": ["sleep", "infinity"], "service": True}
ALL = {"sandbox_only": "all"}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def worker(release, lab):
    lab.start("debian12")
    lab.wait()
    # 0.1.0 has no users.
    deploy_release(release, lab.name, {"worker": POLICY if release == "0.1.0" else WITH_USERS, "other": {}})
    agent = Agent(lab, "worker")
    agent.sh('echo "$KEY" >"$SANDBOX_DATA/placeholder"; getent hosts unlisted.example; true', check=True)
    return agent


def test_a_deploy_upgrades_it_and_keeps_what_it_stored(lab, worker):
    deploy(lab.name, {"worker": WITH_USERS})
    verify(lab.name)
    worker.sh('test "$KEY $TOKEN" = "$(cat "$SANDBOX_DATA/placeholder") s3cret"', check=True)
    assert "unlisted.example" in lab.run("agent-sandbox denials worker").stdout
    assert "serving as" in worker.logs()
    Agent(lab, "other").run("true", check=True)
    Person(lab, "alice", "worker", "~").confined("true")
    assert not deploy(lab.name, {"worker": WITH_USERS}).changed


@pytest.mark.parametrize("release", ["0.2.0"])
def test_the_processes_of_0_2_0_give_way_although_they_speak_another_encoding(lab, worker):
    def gateway_pid():
        return int(lab.run("systemctl show --value -p MainPID agent-sandbox.gateway@worker.service").stdout)

    alice = Person(lab, "alice", "worker", "~")
    with alice.in_background() as run:
        alice.confined("true")
        # The run under way, and the sandbox that is prewarmed for the next.
        eventually(lambda: lab.run("systemctl list-units 'agent-sandbox-worker.run.*'").stdout.count(" running ") == 2)
        gateway = gateway_pid()
        assert deploy(lab.name, {"worker": WITH_USERS}, "--check").changed
        assert gateway_pid() == gateway != 0

        deploy(lab.name, {"worker": WITH_USERS})
        assert gateway_pid() != gateway
        assert ask(run, "echo alive") == "alive"
        assert alice.confined("getent ahostsv4 listed.example").stdout.startswith("198.18.")
    assert alice.confined("echo started").stdout == "started\n"
    verify(lab.name)


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_run_of_0_2_0_comes_to_its_normal_end(lab, worker):
    policy, alice = {"users": ["alice"], "files": {"workspaces": ["~/src"]}}, Person(lab, "alice", "coder")
    identity = "git config --global user.name Alice; git config --global user.email alice@lab.example"
    alice.at("~").bare(f"{identity}; git init -q src/app; git -C src/app commit -q --allow-empty -m Start")
    deploy_release("0.2.0", lab.name, {"coder": policy})
    with alice.in_background() as run:
        deploy(lab.name, {"coder": policy})
        lab.run("systemctl restart agent-sandbox.helper.service")
        told = run.communicate("git commit -q --allow-empty -m Afterwards; getent hosts unlisted.example; exit 7\n")[1]
        assert run.returncode == 7, told
    assert alice.bare("git log -1 --format=%s").stdout == "Afterwards\n"


OLD_HOME = """test $HOME = /sandbox/home; mkdir -p ~/bin ~/src/app; echo its >~/src/app/notes
ln -s /bin/sh ~/bin/shell; ln -s ~/src/app/notes ~/link
printf '#!%s\\ncat ~/link %s\\n' ~/bin/shell ~/.notes >~/bin/tool; chmod +x ~/bin/tool"""


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_persons_home_of_0_2_0_keeps_its_files_links_and_shebangs(lab, worker):
    policy = {"users": ["alice"], "files": {"workspaces": ["~/src"], "personal": ["~/.notes"]}, "path": ["~/bin"]}
    alice = Person(lab, "alice", "coder")
    alice.at("~").bare("mkdir -p src/app; echo hers | tee src/app/notes >.notes")
    deploy_release("0.2.0", lab.name, {"coder": policy})
    assert alice.confined(f"set -e; {OLD_HOME}; ~/bin/tool").stdout == "its\nhers\n"
    with alice.in_background() as old_run:
        deploy(lab.name, {"coder": policy})
        assert alice.confined("echo ~; tool; cat ~/src/app/notes").stdout == "/home/alice\nits\nhers\nhers\n"
        assert ask(old_run, "cat ~/.notes") == "hers"
    assert alice.confined("ls /sandbox/home").stdout == "bin\nlink\nsrc\n"


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_stop_under_0_1_0_ends_the_processes_and_holds_after_a_deploy(lab, worker):
    assert "Deploy to this host" in run_playbook("aiagent.sandbox.stop", lab.name, ALL, succeeds=False).text
    assert lab.run(f"pgrep -u {worker.account}", check=False).stdout == ""
    deploy(lab.name, {"worker": POLICY})
    assert (worker.service_pid(), worker.run("true").returncode) == (0, 125)
    run_playbook("aiagent.sandbox.resume", lab.name, ALL)
    assert worker.status()["state"] == "running"


@pytest.mark.thorough
@pytest.mark.parametrize("release", ["0.2.0"])
def test_the_report_takes_a_host_of_0_2_0_that_has_no_usage_or_approvals(lab, worker, tmp_path):
    run_playbook("aiagent.sandbox.report", lab.name, {"sandbox_report_dir": str(tmp_path)})
    report = json.loads((tmp_path / "report.json").read_text())
    assert [agent["status"] for agent in report["hosts"][0]["agents"]] == ["passed", "passed"]
    assert {each["agent"] for each in report["usage"]["incomplete"]} == {"worker", "other"}
    assert report["approved"] == [] and "counts are missing: 2" in (tmp_path / "report.html").read_text()


def test_it_is_verified_stopped_and_removed_without_a_deploy(lab, release, worker):
    verify(lab.name)
    if release != "0.1.0":
        run_playbook("aiagent.sandbox.stop", lab.name, ALL)
        assert lab.run(f"pgrep -u {worker.account}", check=False).stdout == ""
        assert worker.run("true").returncode == 125
        run_playbook("aiagent.sandbox.resume", lab.name, ALL)
        assert worker.status()["state"] == "running"
    remove(lab.name, "all")
    assert lab.run(f"ls {worker.data}; find /etc/systemd /usr/local -name '*agent*sandbox*'").stdout == "placeholder\n"


@pytest.mark.thorough
@pytest.mark.parametrize("release", ["0.2.0"])
def test_logins_that_0_2_0_left_in_homes_are_moved_out_once(lab, worker):
    policy = {"presets": ["claude-code"], "users": ["alice"], "service": True, "command": ["sleep", "infinity"]}
    alice, service, file = Person(lab, "alice", "coder", "~"), Agent(lab, "coder"), "~/.claude/.credentials.json"

    def signing_in(owner):
        tokens = {"accessToken": f"sk-ant-oat01-REAL-{owner}", "refreshToken": f"sk-ant-ort01-REAL-{owner}"}
        return f"mkdir -p ~/.claude; echo '{json.dumps({'claudeAiOauth': tokens})}' >{file}"

    deploy_release("0.2.0", lab.name, {"coder": policy})
    alice.confined(signing_in("alice"))
    service.sh(signing_in("service"), check=True)
    with alice.in_background() as old_run:
        assert ask(old_run, "echo alive") == "alive"
        deploy(lab.name, {"coder": policy})
        assert old_run.wait(30) != 0
    assert lab.run("grep -rl REAL /var/lib/agent-sandbox/data", check=False).stdout == ""
    assert "sk-ant-oat01-placeholder-" in alice.confined(f"test -w {file} && cat {file}").stdout
    assert service.status()["state"] == "running" and "signed in as" in lab.run("agent-sandbox key list coder").stdout
    assert "signed in as" in alice.bare("agent-sandbox key list coder").stdout

    alice.bare("agent-sandbox key remove coder CLAUDE_LOGIN")
    assert lab.run("grep -rl REAL-alice /var/lib/agent-sandbox", check=False).stdout == ""
    alice.confined(signing_in("mallory"))
    for choice in (False, True):
        deploy(lab.name, {"coder": {**policy, "logins": {"CLAUDE_LOGIN": choice}}})
    assert "not signed in" in alice.bare("agent-sandbox key list coder").stdout


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_host_in_full_use_loses_nothing(lab, worker):
    coder = {"presets": ["claude-code"], "users": ["alice"], "command": ["true"], "files": {"workspaces": ["~/src"]}}
    agents, alice = {"worker": WITH_USERS, "coder": coder, "other": POLICY_OF_STOPPED}, Person(lab, "alice", "coder")
    tokens = {"claudeAiOauth": {"accessToken": "sk-ant-oat01-REAL", "refreshToken": "sk-ant-ort01-REAL"}}
    alice.at("~").bare("mkdir -p src/app")
    deploy_release("0.2.0", lab.name, agents)
    alice.confined(f"echo kept >~/note; mkdir -p ~/.claude; echo '{json.dumps(tokens)}' >~/.claude/.credentials.json")
    Agent(lab, "other").sh('echo precious >"$SANDBOX_DATA/file"', check=True)
    lab.run("agent-sandbox stop other --reason 'Under review'")

    deploy(lab.name, agents)
    stopped = Agent(lab, "other")
    assert worker.status()["state"] == "running" and "serving as" in worker.logs()
    worker.sh('test "$KEY $TOKEN" = "$(cat "$SANDBOX_DATA/placeholder") s3cret"', check=True)
    assert alice.confined("cat ~/note").stdout == "kept\n"
    assert "signed in" in alice.bare("agent-sandbox key list coder").stdout.replace("not signed in", "")
    assert stopped.service_pid() == 0 and "Under review" in stopped.run("true").stderr
    assert lab.run("ls /etc/systemd/system").stdout.count("launcher") == 2, "only the socket and one service"
    verify(lab.name)
    assert not deploy(lab.name, agents).changed

    run_playbook("aiagent.sandbox.resume", lab.name, ALL)
    assert stopped.status()["state"] == "running"
    assert stopped.sh('cat "$SANDBOX_DATA/file"').stdout == "precious\n"


@pytest.mark.parametrize("release", ["0.2.0"])
def test_services_start_if_an_upgrade_ends_between_the_program_and_its_units(lab, worker):
    units = "/etc/systemd/system/agent-sandbox.launcher"
    lab.run(f"mkdir /root/old; cp {units}* /root/old")
    deploy(lab.name, {"worker": WITH_USERS})
    lab.run(f"systemctl stop agent-sandbox.launcher.socket; rm {units}*; cp /root/old/* /etc/systemd/system")
    served = worker.logs().count("serving as")
    lab.run(f"systemctl daemon-reload; systemctl restart {worker.unit}")
    eventually(lambda: worker.logs().count("serving as") > served)
    deploy(lab.name, {"worker": WITH_USERS})
    verify(lab.name)
