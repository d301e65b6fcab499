"""The report finds agents outside the sandbox, and `intercept` steers people into it. The agents are small scripts."""

from __future__ import annotations

import contextlib
import json
import shlex
import subprocess

import pytest

from tests.lab.agents import Agent, temporarily
from tests.lab.people import Person
from tests.lab.playbooks import deploy, remove, run_playbook

testinfra_hosts = ["ansible://shells"]

SHELLS = ["bash -i", "bash -li", "zsh -i", "fish -i"]
ODD_WORKSPACE = "it's $HOME (x)"
CODER = {
    "command": ["claude"],
    "users": ["alice"],
    "files": {"workspaces": ["~/work", f"~/{ODD_WORKSPACE}"]},
    "intercept": True,
}
SYSTEM_COPY = "/usr/local/lib/node_modules/@anthropic-ai/claude-code"
GEMINI = "/home/alice/.nvm/versions/node/v22.0.0/lib/node_modules/@google/gemini-cli"
SHELL_FILES = "cd /etc; find bash.bashrc zsh fish profile.d -printf '%p %m %u\\n' -type f -exec cksum {} \\; | sort"
SET_UP = f"""set -e
script() {{ mkdir -p "${{2%/*}}"; printf '#!/bin/sh\\n%s\\n' "$1" >"$2"; chmod 755 "$2"; }}
script 'printf "[%s]" "${{SANDBOX_NAME-system}}" "$@"; exit 7' {SYSTEM_COPY}/cli.js
ln -sf {SYSTEM_COPY}/cli.js /usr/local/bin/claude
for person in alice admin; do
  cd /home/$person
  script 'printf "[%s]" own "$@"; exit 8' .local/bin/claude
  mkdir -p work/app {shlex.quote(ODD_WORKSPACE)}/app workshop
  touch .zshrc
done
mkdir -p {GEMINI} /root/closed/bin
echo 'console.log("ready"); process.stdin.resume()' >{GEMINI}/index.js
cp {GEMINI}/index.js {SYSTEM_COPY}/waits.js
script true /root/closed/bin/codex
ln -sfn /root/closed /home/alice/.npm-global
chown -hR alice: /home/alice; chown -hR admin: /home/admin
"""


@pytest.fixture(scope="module")
def coder(lab):
    lab.run(SET_UP)
    before = lab.run(SHELL_FILES).stdout
    deploy(lab.name, {"coder": CODER})
    assert lab.run(SHELL_FILES).stdout != before
    yield Agent(lab, "coder")
    remove(lab.name, "coder", sandbox_purge=True)
    assert lab.run(SHELL_FILES).stdout == before


def typed(lab, shell, folder, user="alice", line="claude 'a b' '' '$x'", first="$HOME/.local/bin:$PATH"):
    """The person's own copy comes first on PATH, as their startup files would arrange."""
    command = shlex.quote(f'export PATH="{first}"; {line}')
    done = lab.run(f"cd {shlex.quote(folder)} && {shell} -c {command}", user=user, check=False)
    return done.stdout, done.returncode, done.stderr


@pytest.mark.parametrize("shell", SHELLS)
def test_the_name_starts_the_confined_agent_only_for_its_users_in_a_workspace(lab, coder, shell):
    confined, own = ("[coder][a b][][$x]", 7), ("[own][a b][][$x]", 8)
    assert typed(lab, shell, "work/app")[:2] == confined
    assert typed(lab, shell, f"{ODD_WORKSPACE}/app")[:2] == confined
    assert typed(lab, shell, "workshop")[:2] == own
    assert typed(lab, shell, "work/app", user="admin")[:2] == own
    assert typed(lab, shell, "work/app", line="command claude")[:2] == ("[own]", 8)
    _output, status, errors = typed(lab, shell, "workshop", first="/usr/bin")
    assert status == 127
    assert "you have no claude of your own, and the confined coder starts only" in errors


def test_without_the_line_a_shell_that_is_no_login_is_not_steered(lab, coder):
    files = ("/etc/bash.bashrc", "/etc/zsh/zshenv")
    undo = "; ".join(f"mv {file}.kept {file}" for file in files)
    with temporarily(lab, f"sed -i.kept /aiagent.sandbox/d {' '.join(files)}", undo):
        assert [typed(lab, shell, "work/app")[1] for shell in ("bash -i", "zsh -i")] == [8, 8]


def test_scripts_and_other_shells_are_left_alone(lab, coder):
    for shell in ("bash -l", "zsh", "fish", "dash -li"):
        output, status, errors = typed(lab, shell, "work/app", line="claude")
        assert (output, status) == ("[own]", 8)
        assert "agent-sandbox" not in errors


def test_a_broken_helper_starts_nothing_in_a_workspace_and_changes_nothing_elsewhere(lab, coder):
    socket = "/run/agent-sandbox.sock"
    with temporarily(lab, f"mv {socket} {socket}.kept", f"mv {socket}.kept {socket}"):
        assert typed(lab, "bash -i", "work/app")[:2] == ("", 125)
        assert typed(lab, "bash -i", "workshop")[1] == 8


def test_the_function_does_not_loop_inside_the_sandbox(lab, coder):
    alice = Person(lab, "alice", folder="~/work/app")
    alice.bare("sed 's#-e /etc/profile.d/[^ ]*#-e /#' /etc/profile.d/agent-sandbox-coder.sh >function.sh")
    assert alice.confined("bash -ic '. ./function.sh; type -t claude; claude'", False).stdout == "function\n[coder]"


@contextlib.contextmanager
def started(lab, command, user="alice"):
    argv, pipe = [*lab.ssh(user=user), command], subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        yield


def report_text(lab, folder):
    run_playbook("aiagent.sandbox.report", lab.name, {"sandbox_report_dir": str(folder), "sandbox_report_prove": False})
    return (folder / "report.json").read_text()


def test_the_report_lists_what_is_outside_the_sandbox_and_nothing_else(lab, coder, tmp_path):
    confined = "cd work/app && " + coder.command("node", f"{SYSTEM_COPY}/waits.js")
    with started(lab, f"node --no-warnings {GEMINI}/index.js --key s3cret"), started(lab, confined):
        text = report_text(lab, tmp_path)
    bare = json.loads(text)["bare"]
    assert "s3cret" not in text
    assert (bare["searched"], bare["not_searched"]) == (1, [])
    # Root could follow alice's link to the codex in /root, and the confined run has a script of Claude Code's.
    assert [
        (each["person"], each["agent"], copy["path"], copy["processes"], copy["used_by"])
        for each in bare["found"]
        for copy in each["copies"]
    ] == [
        ("alice", "Gemini CLI", GEMINI, 1, []),
        (None, "Claude Code", SYSTEM_COPY, 0, ["coder"]),
        ("admin", "Claude Code", "/home/admin/.local/bin/claude", 0, []),
        ("alice", "Claude Code", "/home/alice/.local/bin/claude", 0, []),
    ]


# A file system whose server never answers stands in for a dead NFS server. It ends with this process's input.
DEAD_HOME = """import ctypes, os, sys
libc = ctypes.CDLL(None)
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0,allow_other"
assert libc.mount(b"dead", b"/home/admin", b"fuse", 0, options.encode()) == 0
print("ready", flush=True)
sys.stdin.read()
libc.umount2(b"/home/admin", 2)
"""


def test_a_dead_home_is_named_and_the_others_are_searched(lab, coder, tmp_path):
    lab.run("[ -e /dev/fuse ] || mknod -m 600 /dev/fuse c 10 229")
    with started(lab, shlex.join(["python3", "-c", DEAD_HOME]), "root"):
        bare = json.loads(report_text(lab, tmp_path))["bare"]
    assert bare["not_searched"] == [
        {"host": lab.name, "what": "the home of admin", "reason": "it did not answer in time"}
    ]
    assert {each["person"] for each in bare["found"]} == {None, "alice"}
