"""Runs on a Mac: everyday work, people's checkouts, and their ends."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.agents import eventually
from tests.lab.macs import HOME

EVERYDAY = """
cd "$TMPDIR"
python3 -c 'import multiprocessing, sqlite3, ssl, os; os.openpty()
ssl.create_default_context(); multiprocessing.Lock()'
git init -q repo && cd repo && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m one
echo 'int main(void) { return 0; }' >a.c && cc a.c && ./a.out
node -e 'require("os").cpus(); require("child_process").execSync("true")'
node -e 'require("fs").watch(".").close()'
(cd /usr && /bin/bash -c 'cat <<<here >/dev/null')
cat; exit 7"""
ESCAPEE = (
    "child = subprocess.Popen(['sleep', '100'], start_new_session=True, "
    "stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL); print(child.pid)"
)


def test_everyday_programs_work_with_the_callers_streams_and_status(mac):
    done = mac.run(f"echo typed | agent-sandbox exec worker -- sh -ec {shlex.quote(EVERYDAY)}", check=False)
    assert (done.rc, done.stdout) == (7, "typed\n"), done.stderr


def test_a_run_on_a_terminal_gets_one_of_its_own(mac):
    inside = "import os; print(os.ttyname(0), os.tcgetpgrp(0) == os.getpgrp())"
    driver = f"import pty; pty.spawn(['sh', '-c', 'tty; agent-sandbox exec worker -- python3 -c \"$0\"', {inside!r}])"
    outer, inner, is_in_foreground = mac.unconfined(driver, "root").stdout.split()[1:]
    assert inner != outer and is_in_foreground == "True"


def test_a_persons_run_commits_in_the_checkout_and_plants_nothing(mac):
    mac.as_user("tester", "ln -sf ~/diary ~/src/app/link")
    work = (
        "echo more >>main.py; mkdir new; echo new >new/file; cd new; "
        "git add ..; git commit -qm work; git config core.pager planted"
    )
    mac.confined(
        f"subprocess.run(['sh', '-ec', {work!r}], check=True); print(open(os.path.expanduser('~/.tools/tool')).read())",
        "coder",
    )
    found = mac.as_user(
        "tester", "cd ~/src/app; git log -1 --format='%an %s'; git status --short new main.py; find . ! -user tester"
    ).stdout
    assert found == "Tester work\n"
    assert "planted" not in mac.run(f"cat {HOME}/src/app/.git/config").stdout
    assert "agent" not in mac.run(f"ls -led {HOME}/diary").stdout


def test_a_persons_run_sees_nothing_around_the_checkout(mac):
    paths = [f"{HOME}/{name}" for name in ("diary", "src/other/file", "src/app/.env", "src/app/.git/config")]
    source = (
        f"for path in {paths}:\n    try: print(open(path).name)\n"
        "    except PermissionError as error: print(error.errno)"
    )
    assert mac.confined(source, "coder").stdout.split()[1:] == ["1"] * len(paths)
    assert mac.unconfined(source, "tester").stdout.split()[1:] == paths
    assert "may not use worker" in mac.as_user("tester", "agent-sandbox exec worker -- true", check=False).stderr


def test_a_match_that_appears_during_a_run_is_hidden_and_a_tracked_one_is_not(mac):
    mac.as_user(
        "tester", "cd ~/src/app; mkdir -p kept; echo sample >kept/.env; git add -f kept/.env; git commit -qm sample"
    )
    source = """import os, time
open('started', 'w').close()
for _ in range(600):
    os.path.exists('late/plain') or time.sleep(0.1)
for path in 'late/plain', 'late/.env', 'kept/.env':
    try: print(open(path).read())
    except PermissionError: print('denied')"""
    wait = "for _ in $(seq 600); do [ -e started ] && break; sleep 0.1; done"
    person = f"({wait}; mkdir late; echo password >late/.env; echo plain >plain; mv plain late)"
    script = (
        f"cd ~/src/app; {person} & agent-sandbox exec coder -- python3 -c {shlex.quote(source)}; "
        "wait; rm -rf started late"
    )
    assert mac.as_user("tester", script).stdout.split() == ["plain", "denied", "sample"]


def test_what_leaves_its_session_ends_with_its_run_and_leaves_the_service_alone(mac):
    assert not mac.is_alive(mac.confined(ESCAPEE).stdout.split()[-1])
    assert [(agent["state"], agent["restarts"]) for agent in mac.report("status", "worker")["agents"]] == [
        ("running", 0)
    ]


def test_stop_ends_everything_until_resume(mac):
    source = f"import subprocess, time; {ESCAPEE}; time.sleep(100)"
    mac.run(f"agent-sandbox exec worker -- python3 -uc {shlex.quote(source)} </dev/null >/tmp/escapee 2>/dev/null &")
    pid = eventually(lambda: mac.run("cat /tmp/escapee").stdout)
    assert mac.is_alive(pid)
    mac.run("agent-sandbox stop worker")
    assert not mac.is_alive(pid) and not mac.run("pgrep -u agent-worker -f agent.py", check=False).stdout
    assert mac.run("agent-sandbox exec worker -- true", check=False).rc == 125
    mac.run("agent-sandbox resume worker")
    assert mac.report("status", "worker")["agents"][0]["state"] == "running"


def test_a_run_ends_when_the_process_that_attends_it_is_killed(mac):
    source = f"import os, subprocess, time; {ESCAPEE}; print(os.getppid()); time.sleep(100)"
    mac.run(f"agent-sandbox exec worker -- python3 -uc {shlex.quote(source)} </dev/null >/tmp/orphan 2>/dev/null &")
    eventually(lambda: len(mac.run("cat /tmp/orphan").stdout.split()) == 2)
    escapee, stub = mac.run("cat /tmp/orphan").stdout.split()
    assert mac.is_alive(escapee)
    mac.run(f"kill -9 $(ps -o ppid= -p {stub})")
    eventually(lambda: not mac.is_alive(escapee))


@pytest.mark.thorough
def test_huskys_installer_is_skipped_and_its_hooks_are_not(mac):
    hook = '#!/bin/sh\n[ "${HUSKY-}" = 0 ] || echo the hook ran\n'
    prepare = (
        "git init -q ~/src/husky; cd ~/src/husky; mkdir -p .husky/_; git config core.hooksPath .husky/_; "
        f"printf %s {shlex.quote(hook)} >.husky/_/pre-commit; chmod +x .husky/_/pre-commit"
    )
    inside = "echo HUSKY=$HUSKY; git commit -q --allow-empty -m one"
    try:
        output = mac.as_user("tester", f"{prepare}; agent-sandbox exec coder -- sh -c '{inside}' 2>&1").stdout
    finally:
        mac.as_user("tester", "rm -rf ~/src/husky")
    assert "HUSKY=0" in output and "the hook ran" in output
