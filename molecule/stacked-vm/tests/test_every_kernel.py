"""What must work whatever the host's security modules and processor. Three scenarios run these tests."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.agents import Agent, eventually
from tests.lab.internet import Internet
from tests.lab.people import Person
from tests.lab.repositories import SIGNING_KEY_AND_HOOK

ASK_SERVICE = "import socket; print(socket.create_connection(('127.0.0.1', 8000)).recv(99).decode())"
# A person's gateway starts at the first look-up, which can time out under emulation.
WORK = """test ! -s .env && echo x >new && git add new && git commit -qm One &&
curl -sS --retry 5 --retry-all-errors https://listed.example/"""
# Our own filters refuse the first two, and the stub makes the third call on the command's behalf.
SET_ID = """cd /srv/work && rm -rf made && mkdir made && cd made && touch file && mkdir folder
chmod u+s file; python3 -c 'import os; os.open("new", os.O_CREAT, 0o4755)'; chmod 2775 folder; stat -c '%n %a' *"""


@pytest.fixture
def coder(lab):
    return Agent(lab, "coder")


def test_every_control_holds(coder):
    results = {name: control["result"] for name, control in coder.proof().items()}
    if not coder.host.run("cat /sys/module/apparmor/parameters/enabled").stdout.startswith("Y"):
        del results["apparmor.profile"]
    assert set(results.values()) == {"held"}


def test_the_service_answers_on_its_published_port(lab, coder):
    eventually(lambda: "serving as agent-coder" in coder.logs())
    assert lab.run(f"python3 -c {shlex.quote(ASK_SERVICE)}").stdout == "terc3s\n"


def test_only_the_sandbox_refuses_a_file_that_is_not_granted(coder):
    coder.assert_only_sandbox_refuses("cat /srv/open/file")


def test_the_gateway_adds_the_key(lab, coder):
    seen = Internet(lab).watch()
    coder.sh('curl -sS -H "x-api-key: $MODEL_KEY" -d {} https://model.example/v1/messages', check=True)
    assert "real-k3y-model" in str(seen("web"))


def test_set_id_bits_are_refused_on_files_and_kept_on_folders(coder):
    assert coder.sh(SET_ID).stdout.splitlines() == ["file 644", "folder 2775"]


def test_a_run_signals_its_own_processes(coder):
    assert coder.sh("timeout 1 sleep 600; echo $?").stdout == "124\n"


def test_a_person_commits_in_a_checkout(lab):
    alice = Person(lab, "alice")
    alice.bare(f"echo key >.env\n{SIGNING_KEY_AND_HOOK}")
    assert alice.confined(WORK).stdout == "hello from listed.example\n"
    assert alice.bare("git log -1 --format='%an %s'; stat -c %U new").stdout == "alice One checked\nalice\n"
    assert "BEGIN SSH SIGNATURE" in alice.bare("git cat-file commit HEAD").stdout


def test_a_persons_run_has_a_terminal(lab):
    alice = Person(lab, "alice")
    spawn = f"import pty; pty.spawn(['sh', '-c', {alice.command('tty')!r}])"
    assert "/dev/pts/0" in alice.bare(f"python3 -c {shlex.quote(spawn)}").stdout
