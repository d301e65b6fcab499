"""An install with a command of its own. The scenario `install` has npm, pip and the presets' tools."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.agents import STATE, Agent, eventually, program_edit, temporarily
from tests.lab.internet import Internet
from tests.lab.playbooks import deploy, remove

testinfra_hosts = ["ansible://presets-12"]

NAME = "builder"
FOLDER = f"{STATE}/agents/{NAME}"
# It leaves a tool, a record of what it could reach, and things that root must not keep or follow.
SCRIPT = r"""
cd "$SANDBOX_INSTALL"
printf '#!/bin/sh\necho %s\n' "$(cat "$SANDBOX_CODE/word")" >bin/curl.new
curl -sS https://tools.example/ >fetched
{ id -u; env; cat /srv/granted/file /sandbox/data/file /sandbox/home/file; } >seen 2>/dev/null || true
for host in unlisted.example agents-own.example api.keyed.example; do
    if curl -sS --max-time 10 "https://$host/" >/dev/null 2>&1; then echo $host; fi
done >reached
mv bin/curl.new bin/tool && chmod 777 bin/tool && cp bin/tool bin/make
ln -s /etc/shadow shadow && ln -s /root root
mkfifo pipe
mkdir shared && chmod 3777 shared
"""


def policy(code, script=SCRIPT, **install):
    return {
        NAME: {
            "code": str(code),
            "command": ["tool"],
            "install": {"command": ["sh", "-ec", script], "allow": ["tools.example"], **install},
            "files": {"read": ["/srv/granted"]},
            "network": {"allow": ["agents-own.example"]},
            "secrets": {"TOKEN": "private-token"},
            "credentials": {"KEY": {"value": "private-key", "upstream": "https://api.keyed.example"}},
        }
    }


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    (folder / "word").write_text("first\n")
    return folder


@pytest.fixture(scope="module")
def agent(lab, code):
    lab.run("mkdir -p /srv/granted && echo private-grant >/srv/granted/file")
    deploy(lab.name, policy(code))
    yield Agent(lab, NAME)
    remove(lab.name, [NAME], sandbox_purge=True)
    assert lab.run(f"ls -d {FOLDER} /run/agent-sandbox/network/{NAME}*", check=False).stdout == ""


def installs(lab):
    return lab.run(f"cd {FOLDER} && ls -d install-*").stdout.split()


def test_what_it_leaves_is_first_on_the_path_and_read_only(agent):
    assert agent.sh("tool; make; cat $SANDBOX_INSTALL/fetched").stdout == "first\nfirst\nhello from tools.example\n"
    assert "Read-only" in agent.sh("touch $SANDBOX_INSTALL/new").stderr
    assert agent.sh("curl -sS https://tools.example/").returncode != 0
    assert "install.command" in agent.host.run(f"agent-sandbox status {NAME}").stdout


def test_it_has_nothing_of_the_agents(agent):
    uid, _newline, seen = agent.sh("cat $SANDBOX_INSTALL/seen", check=True).stdout.partition("\n")
    assert int(uid) not in (0, agent.status()["uid"])
    assert "SANDBOX_INSTALL=" in seen
    assert not any(word in seen for word in ("private-", "TOKEN", "placeholder"))
    assert agent.sh("cat $SANDBOX_INSTALL/reached", check=True).stdout == ""
    assert "hello" in agent.sh("curl -sS https://agents-own.example/").stdout


def test_root_keeps_only_plain_files_and_follows_no_link(lab, agent):
    found = lab.run(f"cd {FOLDER}/install-*/files && find . -printf '%p %u %M\\n'").stdout.splitlines()
    assert {line.split(" ", 1)[1] for line in found} == {
        f"root {mode}" for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")
    }
    assert {"./shadow root lrwxrwxrwx", "./root root lrwxrwxrwx", "./shared root drwxr-xr-x"} <= set(found)
    assert not any(line.startswith("./pipe") for line in found)


def test_the_proof_notices_a_changed_install(lab, agent):
    tool = f"{FOLDER}/install-*/files/bin/tool"
    with temporarily(lab, f"chmod u+s {tool}", f"chmod u-s {tool}"):
        assert "it is not intact" in agent.broken()["files.install"]


@pytest.mark.thorough
def test_the_proof_notices_a_writable_install(lab, agent):
    edit = program_edit("_platform/linux/privileged/mounting.py", 'entry.get("write", False)', "True")
    with temporarily(lab, *edit):
        assert "write to the mount of what its install left" in agent.broken()["files.install"]
    assert agent.proof()["files.install"]["result"] == "held"


@pytest.mark.thorough
def test_it_runs_again_only_after_a_change_and_live_runs_keep_theirs(lab, agent, code, tmp_path):
    seen, before = Internet(lab).watch(), installs(lab)
    assert not deploy(lab.name, policy(code)).changed
    deploy(lab.name, policy(code, minutes=3))
    (tmp_path / "word").write_text("second\n")
    assert f"{NAME} would run its install: sh -ec" in deploy(lab.name, policy(tmp_path), "--check").text
    assert installs(lab) == before
    assert seen("web") == []

    agent.sh("echo private-data | tee $SANDBOX_DATA/file $HOME/file", check=True)
    with agent.in_background("echo ready; read line; tool") as run:
        deploy(lab.name, policy(tmp_path))
        assert agent.run("tool").stdout == "second\n"
        assert "private-" not in agent.sh("cat $SANDBOX_INSTALL/seen").stdout
        assert run.communicate("\n")[0].split()[0] == "first"
    deploy(lab.name, policy(code))
    assert installs(lab) == before


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("script", "bounds", "words"),
    [
        (
            r"seq 100000; printf 'last \033[2Jwords\n' >/dev/stderr; curl -s https://unlisted.example/",
            {},
            ["exited with status 6", "refused unlisted.example", "100000", "last \\x1b[2Jwords"],
        ),
        ("head -c 9M /dev/zero >$SANDBOX_INSTALL/big", {"size": "8M"}, ["No space left", "raise install.size"]),
        ("truncate -s 1T $SANDBOX_INSTALL/sparse", {"size": "8M"}, ["left more than 8M"]),
        ("sleep 601", {"minutes": 1}, ["not done after 1 min"]),
    ],
    ids=["error", "full", "sparse", "slow"],
)
def test_a_failure_leaves_the_last_good_one(lab, agent, code, script, bounds, words):
    before = installs(lab)
    text = deploy(lab.name, policy(code, script, **bounds), succeeds=False).text.replace("\\\\", "\\")
    for word in (f"{NAME} stays on its last good policy", *words):
        assert word in text
    assert installs(lab) == before
    assert agent.run("tool").stdout == "first\n"
    assert not is_sleeping(lab)


def is_sleeping(lab):
    return lab.run("pgrep -fx 'sleep 601'", check=False).returncode == 0


@pytest.mark.thorough
def test_a_killed_deploy_leaves_nothing_running_and_the_next_one_cleans_up(lab, agent, code):
    before = installs(lab)
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(deploy, lab.name, policy(code, "touch $SANDBOX_INSTALL/half; sleep 601"), succeeds=False)
        eventually(lambda: is_sleeping(lab), seconds=300)
        # The deploy is whoever holds the host's lock.
        lab.run("kill -KILL $(find /proc/[0-9]*/fd -lname /run/agent-sandbox/lock | cut -d/ -f3)")
        outcome.result()
    eventually(lambda: not is_sleeping(lab))
    assert agent.run("tool").stdout == "first\n"
    assert lab.run(f"find {FOLDER} -name half").stdout == ""
    deploy(lab.name, policy(code))
    assert installs(lab) == before
    assert lab.run(f"ls /run/agent-sandbox/network/{NAME}.install*", check=False).stdout == ""
