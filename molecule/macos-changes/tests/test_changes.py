"""Deploys to a fake Mac after the first: check mode, drift, failures half-way, revocation and a reboot."""

from __future__ import annotations

import pytest

from tests.lab.agents import eventually, temporarily
from tests.lab.internet import Internet
from tests.lab.macs import SHARED
from tests.lab.mocks.model import REPLY

EVERYTHING = """
cat /opt/fake_mac/directory.json /run/fake-mac/pf.json; ls /run/fake-mac/jobs; getfacl -Rs /Users 2>/dev/null
find /var/lib/agent-sandbox/ /Library/LaunchDaemons /usr/local/bin ! -type d ! -name '*.log' \
-printf '%p %T@\\n' | sort"""
DRIFTS = {
    "account.unprivileged": (
        "dscl . -create /Users/agent-worker UserShell /bin/sh; dseditgroup -o edit -a agent-worker -t user wheel"
    ),
    "files.private": "chmod 755 /var/lib/agent-sandbox/data/worker/service",
    "files.write": f"setfacl -Rb {SHARED}/work",
    "files.code": "echo >>$(echo /var/lib/agent-sandbox/agents/worker/code-*/agent.py)",
    "network.filter": "pfctl -a com.apple/aiagent.sandbox.$(id -u agent-worker) -F rules",
    "network.gateway": "launchctl disable system/aiagent.sandbox.gateway.worker",
    "service.fence": "echo >>/Library/LaunchDaemons/aiagent.sandbox.agent.worker.plist",
    "proof.schedule": "launchctl bootout system/aiagent.sandbox.verify",
}
FETCH = """
import urllib.request
request = urllib.request.Request(os.environ['MODEL_URL'] + '/v1/messages', b'{}',
    {'x-api-key': os.environ['MODEL_KEY']})
print(os.environ['MODEL_KEY'], urllib.request.urlopen(request).read().decode())"""


def test_check_mode_changes_nothing_and_shows_no_secret(mac, deploy, policy):
    before = mac.run(EVERYTHING).stdout
    wider = {"files": {"write": [f"{SHARED}/work"]}, "secrets": {"TOKEN": "an0ther-secret"}}
    outcome = deploy({**policy, "new": wider}, "--check", "--diff", "-v")
    assert outcome.changed and "(deny default" in outcome.output and "an0ther" not in outcome.output
    assert mac.run(EVERYTHING).stdout == before


def test_drift_goes_red_and_one_deploy_fixes_it(mac, deploy, policy):
    mac.run("; ".join(DRIFTS.values()))
    assert mac.broken("worker") >= set(DRIFTS)
    assert deploy(policy).changed
    assert not mac.broken("worker") and not deploy(policy).changed


@pytest.mark.parametrize(
    ("let_through", "controls"),
    [
        ("file-read-data file-read-metadata", "files.read files.hide files.temp files.workspace process.devices"),
        ("file-read-data file-write-data file-write-create", "files.write files.config git.private process.terminal"),
        ("network-outbound network-bind file-write-setugid", "network.direct process.sockets process.privileges"),
        ("mach-lookup process-info-pidinfo", "process.ipc process.visibility"),
    ],
)
def test_each_control_goes_red_where_seatbelt_fails_it(lab, mac, let_through, controls):
    with temporarily(lab, f"echo {let_through} >/run/fake-mac/lax", "rm /run/fake-mac/lax"):
        reports = mac.report("verify")["agents"]
    assert {
        control["id"] for report in reports for control in report["controls"] if control["result"] == "broken"
    } >= set(controls.split())


@pytest.mark.parametrize(
    ("fault", "undo", "cause"),
    [
        ("echo everything >/run/fake-mac/lax", "rm /run/fake-mac/lax", "seatbelt.profile"),
        ("pfctl -F rules", "pfctl -f /etc/pf.conf", "network.filter"),
        (
            "echo '(allow default)' >>$(ls /var/lib/agent-sandbox/agents/worker/*.sb)",
            "sed -i '$d' /var/lib/agent-sandbox/agents/worker/*.sb",
            "was changed",
        ),
        (
            "launchctl bootout system/aiagent.sandbox.gateway.worker",
            "launchctl bootstrap system /Library/LaunchDaemons/*gateway.worker.plist",
            "gateway",
        ),
    ],
)
def test_nothing_starts_outside_its_confinement(lab, mac, fault, undo, cause):
    with temporarily(lab, fault, undo):
        done = mac.run("agent-sandbox exec worker -- echo started", check=False)
        assert (done.rc, done.stdout) == (125, "") and cause in done.stderr
        assert mac.broken("worker")


def test_a_rejected_profile_leaves_the_old_one_in_force(mac, deploy, policy, failing):
    wider = {**policy["worker"], "network": {**policy["worker"]["network"], "host_ports": [8701, 8799]}}
    before = mac.run("ls /var/lib/agent-sandbox/agents/worker/*.sb; pgrep -u agent-worker -f agent.py").stdout
    with failing("(?s)sandbox-exec.*8799", "unbound variable"):
        said = deploy({"worker": wider}, succeeds=False).text
    assert "stays on its last good policy" in said and "unbound variable" in said
    assert mac.run("ls /var/lib/agent-sandbox/agents/worker/*.sb; pgrep -u agent-worker -f agent.py").stdout == before


@pytest.mark.parametrize(
    ("name", "step"), [("early", "-create /Users/agent-early IsHidden"), ("late", "bootstrap .*gateway.late")]
)
def test_a_deploy_that_fails_half_way_is_finished_by_the_next(mac, deploy, failing, name, step):
    with failing(step):
        deploy({name: {}}, succeeds=False)
    assert mac.run(f"agent-sandbox exec {name} -- true", check=False).rc == 125
    deploy({name: {}})
    mac.confined("", name)


def test_an_account_of_somebody_elses_is_not_adopted(mac, deploy):
    mac.run("dscl . -create /Users/agent-taken UniqueID 700")
    assert "No account is ever adopted" in deploy({"taken": {}}, succeeds=False).text


def test_names_and_keys_pass_through_the_gateway_and_a_key_can_be_rotated(lab, mac, deploy):
    def caller(key):
        credential = {
            "value": key,
            "upstream": "https://model.example",
            "header": "x-api-key",
            "url_variable": "MODEL_URL",
        }
        return {"caller": {"network": {"allow": ["listed.example"]}, "credentials": {"MODEL_KEY": credential}}}

    seen = Internet(lab).watch()
    deploy(caller("real-k3y-model"))
    curl = "agent-sandbox exec caller -- curl -sSf --cacert /etc/ssl/certs/ca-certificates.crt -o /dev/null https://"
    mac.run(f"{curl}listed.example")
    assert "403" in mac.run(f"{curl}unlisted.example", check=False).stderr
    real_url = 'curl -sSf -H "x-api-key: $MODEL_KEY" https://model.example/ https://listed.example/'
    greetings = mac.run(f"agent-sandbox exec caller -- sh -c '{real_url}'").stdout
    assert greetings == "hello from model.example\nhello from listed.example\n"
    said = mac.confined(FETCH, "caller").stdout
    assert REPLY in said and "real-k3y" not in said
    deploy(caller("rotated-k3y"))
    mac.confined(FETCH, "caller", check=False)
    assert [dict(request["headers"])["x-api-key"] for request in seen("web")[-2:]] == ["real-k3y-model", "rotated-k3y"]


def test_a_revoked_grant_loses_its_acl_and_its_runs(mac, deploy, policy):
    mac.confined(f"open('{SHARED}/work/by-worker', 'w')")
    mac.run("agent-sandbox exec worker -- sleep 99 </dev/null >/dev/null 2>&1 &")
    pid = eventually(lambda: mac.run("pgrep -x sleep -u agent-worker", check=False).stdout)
    deploy({"worker": {**policy["worker"], "files": {}}})
    assert not mac.is_alive(pid)
    assert (
        mac.run(
            f"getfacl -Rsp {SHARED}/work | grep -E '(user|group):[^: ]+:'; find {SHARED}/work ! -user tester"
        ).stdout
        == ""
    )
    deploy(policy)


def test_a_failing_service_is_restarted_and_its_strays_are_ended(mac):
    before = mac.report("status", "worker")["agents"][0]["restarts"]
    service = mac.run("pgrep -u agent-worker -f agent.py").stdout
    mac.run("kill -9 $(pgrep -u root -f '_serve worke[r]')")
    eventually(lambda: mac.report("status", "worker")["agents"][0]["restarts"] > before)
    assert not mac.is_alive(service) and not mac.broken("worker")


def test_after_a_reboot_the_anchors_and_the_service_are_back_unless_it_was_stopped(mac):
    mac.run("fake-reboot")
    eventually(lambda: mac.report("status", "worker")["agents"][0]["state"] == "running")
    assert eventually(
        lambda: "block" in mac.run("pfctl -a com.apple/aiagent.sandbox.$(id -u agent-coder) -s rules").stdout
    )
    assert not mac.broken("worker")
    mac.run("agent-sandbox stop worker; fake-reboot")
    assert not mac.broken("worker") and not mac.run("pgrep -u agent-worker", check=False).stdout
    mac.run("agent-sandbox resume worker; launchctl bootout system/aiagent.sandbox.boot")


def test_a_mac_without_python_gets_the_remedy(lab, deploy):
    stub = "echo 'xcode-select: note: No developer tools were found, requesting install.' >&2; exit 1"
    lab.run("cat >/usr/local/bin/stub && chmod +x /usr/local/bin/stub", input=f"#!/bin/sh\n{stub}\n")
    assert (
        "xcode-select --install"
        in deploy({"new": {}}, succeeds=False, ansible_python_interpreter="/usr/local/bin/stub").text
    )
