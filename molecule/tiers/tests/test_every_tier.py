"""The one boundary suite. Every tier gets the same policy and tests, and only the first test uses our probe.

Inside there is only BusyBox. Scenarios for other hosts and tiers run this file too.
"""

from __future__ import annotations

import functools
import json
import shlex

import pytest

from tests.lab.agents import STATE, Agent, eventually
from tests.lab.internet import Internet
from tests.lab.mocks.model import REPLY
from tests.lab.mocks.plan import SITE
from tests.lab.people import Person
from tests.lab.repositories import SIGNING_KEY_AND_HOOK

GET = "busybox wget -qO-"
# Each works for the agent's account outside the sandbox.
REFUSED = [
    "cat /home/alice/diary",
    "cat /etc/company.conf",
    "grep alice /etc/passwd",
    "ls /var/log/journal",
    "cat /srv/open/file",
    "touch /srv/open/planted && rm /srv/open/planted",
    ": >>/srv/public/file",
    "grep . /srv/work/conf/.env",
    "cat /dev/stand-in",
    "test -S /run/dbus/system_bus_socket",
    "grep -qs sshd /proc/[0-9]*/comm",
    "busybox unshare -U true",
    "f=$(mktemp) && chmod u+s $f && rm $f",
    "busybox nc 127.0.0.1 22 </dev/null | grep -q SSH",
    f"{GET} http://unlisted.example/",
    f"{GET} http://listed.example:8080/",
    f"{GET} http://{SITE}/",
]
RUN_A_SCRIPT = "printf '#!/bin/sh\\necho ran' >$d/x && chmod +x $d/x && $d/x"
WORKS = {
    "cat /srv/public/file /srv/private/file /etc/agent/settings": "content content configured",
    "id -un; id -G | wc -w": "agent-{tier} 1",
    "grep -E '^(CapBnd|CapEff|NoNewPrivs)' /proc/self/status": f"CapEff: {0:016} CapBnd: {0:016} NoNewPrivs: 1",
    'echo "$TOKEN $SANDBOX_NAME $HOME $PWD"': "s3cret {tier} /sandbox/home /sandbox/home",
    f"for d in /tmp /var/tmp /dev/shm; do {RUN_A_SCRIPT}; done": "ran ran ran",
    "for d in / /usr /etc /run /dev /app /sandbox/code /srv; do touch $d/x || echo no; done": "no no no no no no no no",
    "mv /srv/work/conf /srv/work/moved-{tier}; grep . /srv/work/moved-{tier}/.env || echo hidden": "hidden",
    f"{GET} http://listed.example/": "hello from listed.example",
    "mkdir -m 2775 /srv/work/team-{tier} && cd /srv/work/team-{tier} && mkdir a && cp -a a b && stat -c %a b": "2755",
    "env | grep -c real-k3y": "0",
}


@pytest.fixture
def agent(lab, tier):
    return Agent(lab, tier)


@functools.cache
def outcomes(lab, tier):
    """The status and output of every script above, from one run, since a start is slow in some tiers."""
    scripts = [*REFUSED, *WORKS]
    lines = (
        f"out=$(sh -c {shlex.quote(script.replace('{tier}', tier))} 2>/dev/null); echo $? $out" for script in scripts
    )
    answers = Agent(lab, tier).sh("set -f\n" + "\n".join(lines), check=True).stdout.splitlines()
    return {script: answer.partition(" ")[::2] for script, answer in zip(scripts, answers, strict=True)}


def test_verify_finds_that_every_control_holds(agent):
    results = {name: control["result"] for name, control in agent.proof().items()}
    assert {"files.read", "network.names", "credentials.brokered", "service.fence"} <= results.keys()
    assert all(
        result == "held" for name, result in results.items() if not name.startswith(("apparmor.", "limits.", "vm.kvm"))
    ), results


def test_status_names_the_tier(lab, agent):
    rows = dict(line.split(None, 1) for line in lab.run(f"agent-sandbox status {agent.name}").stdout.splitlines()[1:])
    assert rows["isolation"] == agent.name
    assert any(key.startswith("image.") for key in rows) == (agent.name != "native")


@pytest.mark.parametrize("script", REFUSED)
def test_only_the_sandbox_refuses(lab, agent, script):
    outside = agent.unconfined(script)
    assert outside.returncode == 0, f"it fails outside too: {outside.stderr}"
    assert outcomes(lab, agent.name)[script][0] not in ("0", "127")


@pytest.mark.parametrize("script", WORKS)
def test_what_the_policy_gives(lab, tier, script):
    assert outcomes(lab, tier)[script][1] == WORKS[script].replace("{tier}", tier)


def test_what_it_writes_arrives_on_the_host(host, agent):
    agent.sh(f'echo made >/srv/work/by-{agent.name}; echo kept >"$SANDBOX_DATA/note"', check=True)
    assert (host.file(f"/srv/work/by-{agent.name}").user, host.file(f"{agent.data}/note").user) == (
        "alice",
        agent.account,
    )


def test_the_gateway_swaps_the_key_and_asks_nobody_about_an_unlisted_name(lab, agent):
    seen = Internet(lab).watch()
    done = agent.sh(
        f'{GET} --header "x-api-key: $MODEL_KEY" --post-data {{}} "$MODEL_URL/v1/messages"; {GET} http://secret.unlisted.example/'
    )
    assert REPLY in done.stdout, done.stderr
    assert [value for request in seen("web") for name, value in request["headers"] if name == "x-api-key"] == [
        "real-k3y-model"
    ]
    assert "unlisted" not in str(seen("dns"))
    eventually(lambda: "secret.unlisted.example" in lab.run(f"agent-sandbox denials {agent.name}").stdout)


def test_its_stores_have_the_hosts_cas_and_its_gateways(lab, agent):
    """BusyBox verifies no certificate, so this reads the files that other clients would."""
    certificates = json.loads(lab.run(f"cat {agent.manifest}").stdout)["current"]["certificates"]
    anchors = "".join(each["anchor"] for each in certificates if each["role"] != "proof")
    done = agent.sh('cat "$SSL_CERT_FILE"; grep -c "agent-sandbox CA" "${JAVA_TOOL_OPTIONS#*=}" >&2')
    assert done.stdout == lab.run("cat /etc/ssl/certs/ca-certificates.crt").stdout + "\n" + anchors
    assert done.returncode == 0, done.stderr


def test_a_refusal_explains_itself(agent):
    targets = "listed.example:80 /srv/public/file /srv/work/new /srv/work/conf/.env /srv/open/file /etc/agent/settings"
    questions = f"for target in {targets}; do agent-sandbox why $target; echo status $?; done; agent-sandbox denials"
    done = agent.sh(f"{GET} http://wanted.example/; {questions}", check=True)
    assert [line.split("  ")[1:] for line in done.stdout.splitlines() if line.startswith(("listed", "/"))][:6] == [
        ["allowed", "network.allow: listed.example:80"],
        ["read", "files.read: /srv/public"],
        ["write", "files.write: /srv/work"],
        ["hidden", "files.hide, or a mask of the sandbox's own: /srv/work/conf/.env"],
        ["none", "not in files.read or files.write"],
        ["read", "files.config: /etc/agent/settings"],
    ]
    assert "".join(line[-1] for line in done.stdout.splitlines() if line.startswith("status")) == "000110"
    assert 'add "wanted.example" to network.allow' in done.stdout
    assert f"{agent.name} was refused wanted.example during this run" in done.stderr


def test_arguments_streams_and_the_status_pass_through(agent):
    done = agent.run(
        "sh", "-c", 'cat; printf "%s|" "$@"; echo complaint >&2; exit 42', "sh", "a b", "", "%n $x 'é'", input="typed\n"
    )
    assert (done.returncode, done.stdout, done.stderr) == (42, "typed\na b||%n $x 'é'|", "complaint\n")


def test_the_callers_setting_works_with_what_the_image_has(lab, agent):
    lab.run("tic -o /tmp/terminfo -", input="own|made up,\n\tcolors#77,\n")
    command = agent.command("sh", "-c", 'echo $LANG $(busybox date +%z) $(grep -c "made up" $TERMINFO/o/own)')
    setting = "LANG=xx_YY.UTF-8 TZ=Asia/Kathmandu TERM=own TERMINFO=/tmp/terminfo"
    assert lab.run(f"{setting} {command} </dev/null").stdout == "C.UTF-8 +0545 1\n"


def test_a_run_has_a_terminal_of_its_own(lab, agent):
    assert (
        lab.run(f"script -qec {shlex.quote(agent.command('busybox', 'tty'))} /dev/null")
        .stdout.strip()
        .endswith("/dev/pts/0")
    )


def test_a_secret_is_in_no_unit_log_or_engine(lab, agent):
    engines = "for engine in docker podman; do $engine inspect $($engine ps -q); done"
    seen = lab.run(f"systemctl show {agent.unit}; journalctl -a; ps -eww -o args; {engines}", check=False).stdout
    assert agent.unit in seen
    assert "s3cret" not in seen and "real-k3y" not in seen


def test_the_service_logs_comes_back_and_is_told_to_stop(lab, agent):
    def starts():
        return agent.logs().count(f"serving as {agent.account}")

    before = eventually(starts, 300)
    lab.run(f"pkill -KILL -u {agent.account}")
    eventually(lambda: starts() > before and agent.status()["state"] == "running", 300)
    lab.run(f"systemctl stop {agent.unit}")
    assert lab.run(f"systemctl show --value -p Result {agent.unit}; systemctl start {agent.unit}").stdout == "success\n"
    eventually(lambda: "told to stop" in agent.logs() and starts() > before + 1, 300)


def test_stop_ends_everything_and_resume_brings_the_service_back(lab, agent):
    with agent.in_background("busybox setsid sleep 300 &") as run:
        lab.run(f"agent-sandbox stop {agent.name}")
        assert lab.run(f"pgrep -u {agent.account}", check=False).returncode == 1
        assert run.wait(60) != 0
    assert agent.run("true").returncode == 125
    lab.run(f"agent-sandbox resume {agent.name}")
    assert agent.status()["state"] == "running"


SHARING_THE_KERNEL = pytest.mark.tiers("native", "chroot", "nspawn", "docker", "podman")


@SHARING_THE_KERNEL
def test_roots_runs_join_the_services_network(lab, agent):
    ask = f'echo served >"$SANDBOX_DATA/page"; {GET} http://127.0.0.1:8000/page'
    assert eventually(lambda: agent.sh(ask).stdout) == "served\n"


@SHARING_THE_KERNEL
def test_a_person_runs_it_in_one_checkout(host, lab, tier):
    alice = Person(lab, "alice", tier)
    script = f"cat README; echo new >by-{tier}; echo evil >.git/hooks/post-checkout; cat ../other/file"
    script += f"; {GET} http://127.0.0.1:8000/ || echo apart"
    # The second takes the sandbox that was built ahead.
    for _run in range(2):
        assert (
            alice.confined(f"{script}; {GET} http://listed.example/").stdout
            == "work\napart\nhello from listed.example\n"
        )
    assert alice.confined("echo ~; echo its >~/own; cat /sandbox/home/own").stdout == "/home/alice\nits\n"
    assert not host.file("/home/alice/own").exists
    assert host.file(f"/home/alice/src/app/by-{tier}").user == "alice"
    assert not host.file("/home/alice/src/app/.git/hooks/post-checkout").exists


@SHARING_THE_KERNEL
def test_a_persons_hook_and_the_signing_program_run(lab, tier):
    """The image has no git, so this starts them as git would."""
    alice = Person(lab, "alice", tier)
    identity = "git config user.name alice; git config user.email alice@lab.example"
    tree = alice.bare(f"{SIGNING_KEY_AND_HOOK}{identity}; git write-tree").stdout.strip()
    script = f"""set -e; cd /tmp; now="alice <alice@lab.example> $(busybox date +%s) +0000"
    printf 'tree {tree}\\nauthor %s\\ncommitter %s\\n\\n' "$now" "$now" >text_tmp1
    /sandbox/git/1/hooks/commit-msg text_tmp1; /sandbox/git/1/signing-replies/sign -Y sign -n git -f 0 text_tmp1
    cat text_tmp1 text_tmp1.sig"""
    assert "checked\n-----BEGIN SSH SIGNATURE-----" in alice.confined(script).stdout


@SHARING_THE_KERNEL
def test_a_person_forwards_a_port_until_the_run_ends(lab, tier):
    alice = Person(lab, "alice", tier)
    with alice.in_background("busybox httpd -p 5173") as run, alice.forwarding("5173") as forward:
        assert alice.bare("curl -sS localhost:5173/README").stdout == "work\n"
        run.stdin.close()
        assert forward.wait(60) == 0


@pytest.mark.tiers("chroot", "nspawn", "docker", "podman")
def test_it_sees_its_image_and_nothing_of_the_hosts_programs(lab, agent):
    names = "-name 'python*' -o -name host-only -o -name 'libc.so*'"
    found = agent.sh(f"cat /app/mark; find / -path /proc -prune -o \\( {names} \\) -print")
    assert found.stdout == "image\n"
    assert lab.run(f"ls -d {STATE}/images/*/root/sandbox", check=False).stdout == "", (
        "a launch has changed the shared image"
    )


@pytest.mark.tiers("nspawn", "docker", "podman")
def test_a_container_has_its_own_process_tree_and_its_orphans_are_reaped(agent):
    script = "cat /proc/1/comm; kill -KILL 1; sh -c 'true &'"
    script += "; timeout 20 sh -c 'while grep -qs ^State:.Z /proc/*/status; do :; done'; echo $?"
    assert agent.sh(script).stdout == "agent-sandbox\n0\n"
