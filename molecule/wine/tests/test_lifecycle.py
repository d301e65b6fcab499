"""The playbooks, through Ansible's SSH connection and PowerShell wrapper. Each test starts where the last one ended."""

from __future__ import annotations

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from tests.lab.agents import eventually
from tests.lab.hosts import Host
from tests.lab.playbooks import CONNECTION, ansible_playbook
from tests.lab.windows import host as fakes

TABLES = ("users", "groups", "rights", "rules", "filters", "tasks", "exemptions", "profiles", "lists")
STATE = "c:\\programdata\\agent-sandbox"


def tables(windows):
    return {name: windows.table(name) for name in TABLES}


def state_of(windows, agent):
    return json.loads(windows.sandbox("status", "--json", agent).stdout)["agents"][0]["state"]


def make_program_another_release(windows):
    program = "/C:/Program Files/agent-sandbox/agent-sandbox.pyz"
    windows.linux.run(f"python3 -c \"import zipfile; zipfile.ZipFile('{program}', 'a').writestr('older.py', '')\"")


def test_the_modules_that_stand_alone(windows):
    modules = {
        "win_agent_user": {"name": "solo"},
        "win_agent_firewall": {"user": "solo", "allow": [{"network": "2001:db8::/64"}], "host_ports": [11434]},
        "win_sandbox_config": {"path": "C:\\work\\solo.wsb", "enable_feature": False},
    }
    tasks = [{f"aiagent.sandbox.{name}": options} for name, options in modules.items()]
    tasks += [
        {f"aiagent.sandbox.{name}": {**options, "state": "absent"}} for name, options in reversed(modules.items())
    ]
    assert "ok=6 changed=6" in windows.play(tasks).text
    assert "solo" not in json.dumps(tables(windows))


def test_drift_is_shown_in_check_mode_and_repaired(windows, policy):
    before = tables(windows)
    with windows.editing("users") as users:
        users["agent-plain"]["Groups"].append("Administrators")
    with windows.editing("rules") as rules:
        next(rule for rule in rules.values() if rule["Group"].endswith("agent-plain"))["Enabled"] = "False"
    with windows.editing("lists") as lists:
        del lists["c:\\fixtures\\work\\keys"]
    drifted = tables(windows)
    checked = windows.play("deploy", "--check", "--diff", "-v", **policy)
    assert all(text in checked.text for text in ("update account agent-plain", "but Enabled is False", "work\\keys"))
    assert tables(windows) == drifted
    repaired = windows.play("deploy", "-vvv", **policy)
    assert not any(
        secret in repaired.output for secret in ("real-s3cret", "real-k3y", before["users"]["agent-plain"]["Password"])
    )
    assert windows.table("users")["agent-plain"]["Groups"] == before["users"]["agent-plain"]["Groups"]
    assert {rule["Enabled"] for rule in windows.table("rules").values()} == {"True"}
    assert "c:\\fixtures\\work\\keys" in windows.table("lists")


def test_a_failure_half_way_leaves_the_old_policy_and_no_new_grant(windows, policy):
    agents = policy["sandbox_agents"]
    agents["plain"]["files"] = {**agents["plain"]["files"], "write": ["C:\\fixtures\\work", "C:\\fixtures\\unlisted"]}
    agents["plain"]["command"] = ["no-such-program"]
    agents["late"] = {"isolation": "appcontainer"}
    with windows.changed("settings", lambda settings: settings.update(failing=["Add-LocalGroupMember"])):
        failed = windows.play("deploy", succeeds=False, sandbox_only="plain,late", **policy)
    assert "plain stays on its last good policy" in failed.text and "late is stopped" in failed.text
    assert "c:\\fixtures\\unlisted" not in windows.table("lists")
    assert not windows.table("users")["agent-late"]["Enabled"]
    assert state_of(windows, "plain") == "running"


def test_a_service_comes_back_after_the_program_has_changed(windows, policy):
    make_program_another_release(windows)
    restart = "Stop-ScheduledTask -TaskName agent-sandbox.helper; Start-ScheduledTask -TaskName agent-sandbox.helper"
    windows.run(f'powershell -NoProfile -Command "{restart}"')
    eventually(lambda: state_of(windows, "plain") == "running", 300)
    assert windows.play("deploy", sandbox_only="contained", **policy).changed
    assert state_of(windows, "plain") == "running"


def test_stop_and_resume(windows):
    assert windows.play("stop", sandbox_only="plain").changed
    assert "agent.py" not in windows.linux.run("ps -eo args").stdout
    assert "stopped by an administrator" in windows.sandbox("exec", "plain", "--", "python").stderr
    windows.play("resume", sandbox_only="plain")
    assert state_of(windows, "plain") == "running"


def test_one_report_covers_linux_and_windows(windows, tmp_path):
    linux = Host(f"{windows.name}-linux")
    linux.start("debian12")
    try:
        linux.wait()
        hosts = {linux.name: {"sandbox_agents": {"plain": {}}}, windows.name: fakes.CONNECTION}
        (inventory := tmp_path / "hosts.json").write_text(
            json.dumps({"all": {"hosts": hosts, "vars": {**CONNECTION, "sandbox_only": "plain"}}})
        )
        ansible_playbook("-i", inventory, "aiagent.sandbox.deploy")
        variables = f"sandbox_report_dir={tmp_path} sandbox_report_strict=true"
        ansible_playbook("-i", inventory, "aiagent.sandbox.report", "-e", variables)
    finally:
        linux.stop()
    report = next(path for path in tmp_path.glob("*.json") if path != inventory).read_text()
    assert all(text in report for text in ('"Windows"', '"Linux"', "files.profiles", "apparmor.profile"))


def test_windows_sandbox_waits_for_a_restart_that_it_does_not_do(windows, policy):
    agent = {
        "isolation": "windows-sandbox",
        "code": "agent",
        "command": ["python", "agent.py"],
        "files": {"read": ["C:\\fixtures\\shown"]},
    }
    policy["sandbox_agents"] = {"boxed": agent}
    assert (
        "before the host has restarted" in windows.play("deploy", succeeds=False, sandbox_only="boxed", **policy).text
    )
    # Any program will do for what the restart puts in place.
    windows.linux.run("cd /C:/windows/system32 && cp xcopy.exe WindowsSandbox.exe")
    windows.play("deploy", sandbox_only="boxed", **policy)
    settings = ElementTree.fromstring(windows.linux.run("cat /C:/Program\\ Files/agent-sandbox/boxed.*.wsb").stdout)
    assert settings.findtext("Networking") == "Disable"
    assert [each.text for each in settings.iter("ReadOnly")] == ["true", "true"]
    assert "takes only the policy's command" in windows.sandbox("exec", "boxed", "--", "cmd").stderr
    assert "boxed: passed" in windows.play("verify", sandbox_only="boxed").text


def test_a_stop_does_not_pass_while_a_windows_sandbox_window_is_open(windows):
    window = "C:\\work\\WindowsSandboxClient.exe"
    windows.linux.run("cp /C:/windows/system32/ping.exe /C:/work/WindowsSandboxClient.exe")
    with ThreadPoolExecutor() as pool:
        pool.submit(windows.run, f"{window} -n 300 127.0.0.1")
        pids = eventually(lambda: windows.linux.run("pgrep -f '^C:.work.WindowsSandboxClient'", check=False).stdout, 60)
        try:
            stopped = windows.sandbox("stop", "boxed")
        finally:
            windows.linux.run(f"kill {' '.join(pids.split())}")
    assert stopped.returncode and "A Windows Sandbox window is open" in stopped.stdout + stopped.stderr
    assert windows.sandbox("stop", "boxed").returncode == 0


def test_a_stop_reaches_a_host_that_has_another_release(windows):
    make_program_another_release(windows)
    assert windows.play("stop", sandbox_only="plain").changed
    assert "agent.py" not in windows.linux.run("ps -eo args").stdout


def test_removal_is_exact(windows):
    windows.play("remove", sandbox_only="all", sandbox_purge=True)
    left = tables(windows)
    own_folders = (STATE, "c:\\users\\agent-sandbox.canaries", "c:\\users\\alice\\.agent-sandbox")
    assert [path for path in left.pop("lists") if not path.startswith(own_folders)] == []
    assert left == {name: {} for name in left}
    # The audit trail and a person's snapshots stay.
    kept = "-name audit -prune -o -name .agent-sandbox -prune"
    files = windows.linux.run(
        f"find /C:/ {kept} -o -path '*agent-sandbox*' -type f -printf '%f\\n' | sort"
    ).stdout.split()
    assert files == ["host.json", "host.json.copy", "lock"]
    assert "agent-sandbox.pyz" not in windows.linux.run("ps -eo args").stdout


def test_a_host_without_python_gets_the_zip_from_the_controller(windows, tmp_path):
    agents = {"sandbox_agents": {"bare": {"isolation": "appcontainer"}}}
    pack = (
        "cd /C:/Program\\ Files/Python312 && python3 -m zipfile -c /tmp/python.zip *"
        " && cd .. && rm -r Python312 && cat /tmp/python.zip"
    )
    (tmp_path / "python.zip").write_bytes(
        subprocess.run([*windows.linux.ssh(), pack], capture_output=True, check=True).stdout
    )
    assert "set sandbox_windows_python" in windows.play("deploy", succeeds=False, **agents).text
    windows.play("deploy", sandbox_windows_python=str(tmp_path / "python.zip"), **agents)
    _status, python = windows.shell('agent-sandbox exec bare -- python -c "import sys; print(sys.executable)"')
    assert "agent-sandbox\\python\\python.exe" in python
    windows.play("remove", sandbox_only="all", sandbox_purge=True)
    assert windows.linux.run("ls /C:/Program\\ Files/agent-sandbox", check=False).returncode
