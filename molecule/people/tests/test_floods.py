"""The helper authorises before it reads, and bounds what a caller can cost. Every flood here is small."""

from __future__ import annotations

import json

import pytest

from tests.lab.agents import eventually
from tests.lab.people import ask

CLIENT = """
import json, select, socket, subprocess, sys
sys.path.insert(0, "/usr/local/bin/agent-sandbox")
from agent_sandbox._system.posix import wire
def connect():
    channel = socket.socket(socket.AF_UNIX)
    channel.connect("/run/agent-sandbox.sock")
    return channel
def refusal(channel):
    return wire.receive(channel)[0]["refused"]
def readers():
    return subprocess.getoutput("cat /sys/fs/cgroup/system.slice/agent-sandbox.intake.*/cgroup.procs").split()
def result(*values):
    print(json.dumps(values))
"""
INTAKE = "cat /sys/fs/cgroup/system.slice/agent-sandbox.intake.*/cgroup.procs"


def as_client(person, code):
    return json.loads(person.bare("python3 -", text=CLIENT + code).stdout)


def test_an_unlisted_account_is_refused_before_it_sends_anything_and_costs_no_process(carol):
    code = """
refusal(connect())
before = readers()
reasons = {refusal(channel) for channel in [connect() for _ in range(100)]}
result(list(reasons), before, readers())"""
    (reason,), before, after = as_client(carol, code)
    assert reason.startswith("carol may not use any agent")
    assert before and after == before


def test_silent_calls_take_few_processes_and_hold_up_nobody_else(lab, alice, bob):
    code = """
subprocess.run(["agent-sandbox", "list"], capture_output=True)
before = readers()
silent = [connect() for _ in range(560)]
result(refusal(silent[10]), len(set(readers()) - set(before)))
sys.stdout.flush()
open("/home/bob/go").read()"""
    bob.bare("mkfifo ~/go; cat >~/flood.py", text=CLIENT + code)
    with alice.in_background() as run:
        bob.bare("python3 ~/flood.py >~/flooded 2>&1 </dev/null &")
        try:
            reason, new_readers = json.loads(eventually(lambda: bob.bare("cat ~/flooded").stdout))
            assert alice.confined("echo started").stdout == "started\n"
            assert ask(run, "echo alive") == "alive"
        finally:
            bob.bare("timeout 10 sh -c ': >~/go'; rm ~/go ~/flood.py ~/flooded")
    assert "too many unfinished calls" in reason
    assert new_readers <= 4


def test_a_call_that_is_too_long_is_refused_unread(alice):
    (reason,) = as_client(
        alice, "channel = connect(); channel.sendall((5 << 20).to_bytes(8, 'big')); result(refusal(channel))"
    )
    assert "takes 5242880 bytes, and the limit is 2097152" in reason


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        ("[''] * 99_996", "99996\n"),
        ("['x' * 100_000] * 19", "19\n"),
        ("[bytes([255, 34]) * 50_000] * 19", "19\n"),
        ("[''] * 99_997", "has more than 100000 arguments"),
    ],
)
def test_long_command_lines_work_up_to_the_limit(alice, words, outcome):
    code = f"""
argv = ["agent-sandbox", "exec", "coder", "--", "sh", "-c", "echo $#", "sh", *{words}]
done = subprocess.run(argv, capture_output=True, text=True)
result(done.stdout + done.stderr)"""
    assert outcome in as_client(alice, code)[0]


def test_a_run_outlives_the_processes_that_take_calls(lab, alice):
    with alice.in_background() as run:
        lab.run(f"kill -9 $({INTAKE})")
        assert alice.confined("echo started").stdout == "started\n"
        assert ask(run, "echo alive") == "alive"


def test_a_run_outlives_an_upgrade_of_the_helper(lab, alice):
    with alice.in_background() as run:
        before = set(lab.run(INTAKE).stdout.split())
        lab.run("touch /usr/local/bin/agent-sandbox")
        assert alice.confined("echo started").stdout == "started\n"
        assert before.isdisjoint(lab.run(INTAKE).stdout.split())
        assert ask(run, "echo alive") == "alive"


def test_reports_to_a_suspended_caller_never_block_the_helper(lab, alice):
    """An agent can stop its own command again and again. Root must go on guarding the run, and clear up after it."""
    client = "$(pgrep -u alice -f 'agent-sandbo[x] exec')"
    stop_often = "for i in $(seq 300); do kill -STOP $$; sleep .002; kill -CONT $$; sleep .001; done"
    with alice.in_background() as run:
        alice.bare(f"kill -STOP {client}")
        try:
            run.stdin.write(f"({stop_often}); exit\n")
            eventually(lambda: not lab.run("ls /run/agent-sandbox/runs").stdout)
        finally:
            alice.bare(f"kill -9 {client}")
