"""The privileged step takes nothing on trust, and a prewarmed sandbox is as good as a new sandbox."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.agents import eventually, temporarily

PROGRAM = "/usr/local/bin/agent-sandbox"
CALLER = f"""
import os, socket, sys
sys.path.insert(0, {PROGRAM!r})
from agent_sandbox._system.posix import wire
channel = socket.socket(socket.AF_UNIX)
channel.connect("/run/agent-sandbox.sock")
def call(verb="exec", agent="coder", directory="/home/alice/src/app", argv=["touch", "ran"], **variables):
    fields = dict(verb=verb, agent=agent, argv=argv, directory=directory, variables=variables)
    wire.send(channel, dict(fields, umask=0o22, terminals=[False] * 3))
    return wire.receive(channel)[0]
"""


def as_own_client(person, code):
    return person.bare("python3 -", text=CALLER + code).stdout.strip()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("directory='/root'", "outside the workspaces"),
        ("directory='/home/alice/src/../.ssh'", "outside the workspaces"),
        ("directory='src/app'", "no longer exists"),
        ("directory='/home/alice/src/nonesuch'", "you may not read and write"),
        ("directory='/home/bob/src/app', HOME='/home/bob', PWD='/home/alice/src/app'", "outside the workspaces"),
        ("agent='../agents/coder'", "has no agent"),
        ("argv=[]", "needs a command"),
        ("verb='query', argv=['verify']", "does not know this query"),
        ("verb='query', argv=['_network', 'destroy', 'coder']", "does not know this query"),
    ],
)
def test_a_made_up_call_is_refused(alice, arguments, reason):
    assert reason in as_own_client(alice, f"print(call({arguments})['refused'])")


def test_only_pipes_are_taken_for_streams(alice):
    as_own_client(
        alice,
        "call(); socket.send_fds(channel, [b'0'], [os.open('/home/alice', os.O_RDONLY)] * 3); wire.receive(channel)",
    )
    alice.bare("test ! -e ran")


@pytest.mark.parametrize("data", [b"", bytes(7) + b"\3abc", bytes(7) + b"\2{}", bytes(7) + b"\5\0\0\0\0\0"])
def test_noise_gets_no_answer_and_harms_nobody(alice, bob, data):
    code = f"channel.sendall({data!r}); channel.shutdown(1)\ntry: print(channel.recv(9))\nexcept OSError: print(b'')"
    assert as_own_client(bob, code) == "b''"
    alice.confined("true")


def test_a_checkout_that_is_swapped_for_a_link_is_never_followed(alice):
    swap = """import ctypes, time
for _turn in range(10**6):
    ctypes.CDLL(None).renameat2(-100, b"swapped", -100, b"link", 2)
    time.sleep(0.002)"""
    attempts = "for i in range(12):\n" + "\n".join(
        f"    {line}"
        for line in (
            "channel = socket.socket(socket.AF_UNIX); channel.connect('/run/agent-sandbox.sock')",
            "if 'refused' not in call(directory='/home/alice/src/swapped', argv=['sh', '-c', 'cat id 2>/dev/null']):",
            "    socket.send_fds(channel, [b'0'], [os.pipe()[0], 1, 1]); wire.receive(channel)",
            "print('tried', flush=True)",
        )
    )
    script = f"""mkdir swapped; ln -s ~/.ssh link; timeout 60 python3 -c {shlex.quote(swap)} &
python3 - | sort -u; kill $!; wait; rm -r swapped link"""
    assert alice.at("~/src").bare(script, text=CALLER + attempts).stdout == "tried\n"


def prewarmed_pid(lab, person):
    account = person.status()["account"]
    person.confined("true")
    return eventually(lambda: lab.run(f"pgrep -u {account} -f '_stu[b]'", check=False).stdout).strip()


def test_a_prewarmed_sandbox_has_seen_nothing_and_serves_the_next_run(lab, alice):
    pid = prewarmed_pid(lab, alice)
    assert lab.run(f"ls /proc/{pid}/root/home /proc/{pid}/root/sandbox", check=False).stdout == ""
    assert alice.status()["runs"] == 0
    assert alice.confined("echo $PPID").stdout.strip() == pid


def test_a_prewarmed_sandbox_with_outdated_libraries_is_not_used(lab, alice):
    pid = prewarmed_pid(lab, alice)
    eventually(lambda: lab.run(f"grep -q libffi /proc/{pid}/maps", check=False).returncode == 0)
    lab.run("ldconfig")
    assert alice.confined("echo $PPID").stdout.strip() != pid


def test_it_needs_no_unprivileged_user_namespaces(lab, alice):
    """The VM scenario turns them off in the kernel. Here only the caller is denied them, and every privilege."""
    confined = "systemd-run -qP --uid=alice --working-directory=/home/alice/src/app"
    confined += " -p RestrictNamespaces=yes -p NoNewPrivileges=yes"
    assert lab.run(f"{confined} unshare -U true", check=False).returncode != 0
    assert lab.run(f"{confined} agent-sandbox exec coder -- cat README").stdout == "work of alice\n"


def test_without_the_helper_nothing_starts(lab, alice):
    with temporarily(
        lab,
        "systemctl stop agent-sandbox.helper.socket",
        "systemctl stop agent-sandbox.helper; systemctl start agent-sandbox.helper.socket",
    ):
        done = alice.confined("echo ran", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert "Deploy again" in done.stderr
