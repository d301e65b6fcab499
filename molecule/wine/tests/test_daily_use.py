"""Runs, people and the gateway, in Windows' own Python under Wine."""

from __future__ import annotations

import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.agents import eventually
from tests.lab.internet import Internet

CHECKOUT = "C:\\users\\alice\\src\\app"
SNAPSHOTS = "c:\\users\\alice\\.agent-sandbox"
RUN_CALL = {"verb": "run", "agent": "contained", "argv": [], "search_path": ""}


@pytest.fixture(scope="module", autouse=True)
def _alices_files(windows):
    windows.linux.run("cd /C:/users/alice && echo key >src/app/.env && echo note >notes.txt")
    windows.linux.run("cd /C:/users/alice && mkdir -p src/other && echo plan >src/other/file")
    # If the person's own process ran this, every run would fail.
    windows.linux.run("cd /C:/users/alice/src/app && mkdir -p .git && cp /C:/windows/system32/xcopy.exe git.exe")


def test_arguments_input_and_status_pass_unchanged(windows):
    words = ['a "b', "c\\", "", "%PATH% & é"]
    code = """import asyncio, json, sys
asyncio.run(asyncio.sleep(0))
print(json.dumps([len(sys.stdin.read()), *sys.argv[1:]]))
sys.exit(7)"""
    done = windows.sandbox("exec", "plain", "--", "python", "-c", code, *words, input="x" * 300000)
    assert (done.returncode, json.loads(done.stdout)) == (7, [300000, *words]), done.stderr


def test_a_missing_program_is_127(windows):
    done = windows.sandbox("exec", "plain", "--", "no-such-program")
    assert done.returncode == 127 and "no-such-program was not found" in done.stderr


def test_a_listed_name_answers_and_a_listed_address_needs_no_gateway(windows):
    seen = Internet(windows.linux).watch()
    code = """import socket, urllib.request
urllib.request.urlopen('http://listed.example/')
socket.create_connection(('203.0.113.130', 5432), 5)
socket.create_connection(('203.0.113.130', 5433), 5)"""
    assert "line 4, in <module>" in windows.sandbox("exec", "plain", "--", "python", "-c", code).stderr
    assert seen("web")


def test_a_person_gets_one_checkout_for_one_run(windows):
    code = """import json, os
def attempt(path, mode):
    try:
        return bool(open(os.path.expanduser(path), mode))
    except OSError:
        return False
attempts = [('new', 'w'), ('~/notes.txt', 'r'), ('.env', 'r'), ('../other/file', 'r')]
print(json.dumps([os.getcwd(), *(attempt(*each) for each in attempts)]))"""
    done = windows.sandbox("run", "contained", "-c", code, person="alice", directory=CHECKOUT)
    assert json.loads(done.stdout or "null") == [CHECKOUT, True, True, False, False], done.stderr
    assert [path for path in windows.table("lists") if path.startswith("c:\\users\\alice")] == [SNAPSHOTS]
    status = json.loads(windows.sandbox("status", "--json", person="alice").stdout)["agents"]
    assert [(agent["agent"], agent["account"][:6]) for agent in status] == [("contained", "agent_")]


def test_what_the_agent_made_is_handed_to_the_checkouts_owner(windows):
    account = json.loads(windows.sandbox("status", "--json", person="alice").stdout)["agents"][0]["account"]
    made, sid = f"{CHECKOUT}\\new".lower(), windows.table("users")[account]["SID"]
    with windows.editing("lists") as lists:
        lists[made] = {"owner": sid, "protected": False, "entries": [[True, 0, 0x1F01FF, "S-1-1-0"]]}
    assert windows.sandbox("run", "contained", "-c", "", person="alice", directory=CHECKOUT).returncode == 0
    assert made not in windows.table("lists")


def test_a_run_is_undone(windows):
    def as_alice(*words):
        return windows.sandbox(*words, person="alice", directory="C:\\users\\alice\\src\\draft")

    windows.linux.run(
        "cd /C:/users/alice/src && mkdir -p draft/notes && echo idea >draft/notes/a && echo mine >draft/b"
    )
    code = "import shutil; shutil.rmtree('notes'); open('b', 'w').write('the agent'); open('c', 'w')"
    assert "To get it back: agent-sandbox undo 1" in as_alice("run", "contained", "-c", code).stderr
    assert "-idea" in as_alice("diff").stdout
    done = as_alice("undo")
    assert done.returncode == 0, done.stdout + done.stderr
    files = windows.linux.run("cd /C:/users/alice/src/draft && grep -r '' | sort && ls").stdout
    assert files.split() == ["b:mine", "notes/a:idea", "b", "notes"]


def python_as_alice(windows, code):
    code = f"import sys; sys.path.append('C:/Program Files/agent-sandbox/agent-sandbox.pyz')\n{code}"
    return windows.run(
        subprocess.list2cmdline(["C:\\Program Files\\Python312\\python.exe", "-c", code]), person="alice"
    )


def test_a_hook_is_copied_and_wrapped(windows):
    """Wine has no git, so the repository and its config are fakes."""
    code = """import os
from types import SimpleNamespace as Fake
from agent_sandbox._git.hooks import Hooks, Surroundings
tree = os.path.realpath('C:/users/alice/src/hooked')
git = os.path.join(tree, '.git')
os.makedirs(os.path.join(git, 'hooks'))
hook = os.open(os.path.join(git, 'hooks', 'pre-commit'), os.O_WRONLY | os.O_CREAT)
os.write(hook, b'./check ~/caf' + bytes([0xE9]))
os.close(hook)
repository = Fake(work_tree=tree, common=git, dot_git=git, config=Fake(settings=[], get=lambda key: ''))
record = Fake(path=lambda *names: os.path.join(git, 'run', *names))
hooks = Hooks(repository, record, tree, [], Surroundings(tree, '', []))
copy = hooks.copy_default_folder()
((key, wrappers),) = hooks.settings(copy, git, lambda source, name: source)
print(key, *os.listdir(copy), *os.listdir(wrappers))"""
    done = python_as_alice(windows, code)
    assert done.stdout.split() == ["core.hookspath", "pre-commit", "pre-commit"], done.stderr


def call_helper(windows, kind, call):
    """Send the helper one message that our client would not, and return what the person then sees."""
    code = f"""from agent_sandbox._platform.windows.helper_client import Connection, messages
try:
    Connection(messages.{kind}, {call!r}).receive()
except Exception as error:
    print(error, error.code)"""
    return python_as_alice(windows, code).stdout


@pytest.mark.parametrize(
    ("kind", "call", "cause"),
    [
        ("COMMAND", {"verb": "census"}, "needs-root"),
        ("RUN", {**RUN_CALL, "verb": "service"}, "usage"),
        ("RUN", {**RUN_CALL, "argv": [1]}, "could not make sense"),
        ("RUN", {**RUN_CALL, "instructions": [".tool/login.json"]}, "is not in files.instructions"),
        ("RUN", {**RUN_CALL, "instructions": [".tool/rules/../login.json"]}, "holds '..'"),
    ],
)
def test_the_helper_refuses_what_a_person_may_not_send(windows, kind, call, cause):
    assert cause in call_helper(windows, kind, call)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("C:\\users\\alice\\.ssh", "is outside the workspaces"), ("UNC\\host.invalid\\share", "not an absolute path")],
)
def test_the_helper_shares_nothing_else_with_a_caller_who_asks(windows, source, cause):
    checkout = {"root": CHECKOUT, "directory": CHECKOUT, "git_dir": "", "git_config": [], "hidden": [], "tracked": []}
    checkout["mounts"] = [[source, source, True]]
    assert cause in call_helper(windows, "RUN", {**RUN_CALL, "checkout": checkout})


@pytest.mark.parametrize(
    ("person", "directory", "words", "cause"),
    [
        ("bob", "C:\\", ["run", "contained"], "[not-authorised]"),
        ("alice", "C:\\users\\alice", ["run", "contained"], "is outside the workspaces"),
        ("agent-plain", "C:\\", ["list"], "An agent's own account may not"),
        ("alice", "C:\\", ["stop", "contained"], "[needs-root]"),
    ],
)
def test_who_is_refused(windows, person, directory, words, cause):
    done = windows.sandbox(*words, person=person, directory=directory)
    assert done.returncode and cause in done.stderr


def test_what_a_run_leaves_behind_ends_with_it(windows):
    code = """import subprocess, sys
subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(777)'], creationflags=0x208)
print('left')"""
    assert "left" in windows.sandbox("exec", "plain", "--", "python", "-c", code).stdout
    eventually(lambda: "sleep(777)" not in windows.linux.run("ps -eo args").stdout, 20)


def test_why_names_the_rule(windows):
    assert "files.hide" in windows.sandbox("why", "plain", "c:\\fixtures\\work\\keys\\id").stdout
    assert windows.sandbox("why", "contained", "C:\\fixtures\\unlisted").returncode == 1


def test_a_person_gives_a_key_approves_a_host_and_sees_their_usage(windows):
    def alice(*words, **options):
        done = windows.sandbox(*words, person="alice", directory=CHECKOUT, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    code = """import os, urllib.request as web
web.urlopen(web.Request(os.environ['OWN_URL'], headers={'Authorization': 'Bearer ' + os.environ['OWN_KEY']}))
web.urlopen('http://a.docs.example/')"""
    windows.linux.run("echo first-k3y >/C:/users/alice/k3y.txt")
    alice("key", "set", "contained", "OWN_KEY", "--command", "type k3y.txt")
    windows.linux.run("echo renewed-k3y >/C:/users/alice/k3y.txt")
    alice("allow", "contained", "http://a.docs.example/", "--for", "1h")
    seen = Internet(windows.linux).watch()
    try:
        alice("run", "contained", "-c", code)
    finally:
        alice("key", "remove", "contained", "OWN_KEY")
        alice("allow", "contained", "--revoke", "a.docs.example:80")
    assert [value for each in seen("web") for name, value in each["headers"] if name == "authorization"] == [
        "Bearer renewed-k3y"
    ]
    (usage,) = json.loads(alice("usage", "contained", "--json"))["agents"]
    assert [(row["credential"], row["requests"]) for row in usage["used"]] == [("OWN_KEY", 1)]
    (proof,) = json.loads(windows.sandbox("verify", "contained", "--json").stdout)["agents"]
    results = {control["id"]: control["result"] for control in proof["controls"]}
    assert results["network.approvals"] == results["credentials.personal"] == "held"


def test_instructions_are_shown_without_logins_and_go_when_the_person_deletes_them(windows):
    code = """import glob, json, os
os.chdir(os.path.expanduser('~'))
try:
    login = bool(open('C:/users/alice/.tool/skills/pdf/token.json'))
except PermissionError:
    login = False
print(json.dumps([login, *sorted(path.replace(os.sep, '/') for path in glob.glob('.tool/**/*.*', recursive=True))]))"""

    def seen():
        done = windows.sandbox("run", "contained", "-c", code, person="alice", directory=CHECKOUT)
        assert done.returncode == 0 and "could not" not in done.stderr, done.stderr
        return json.loads(done.stdout)

    files = "login.json rules/style.md rules/keys.json skills/pdf/SKILL.md skills/pdf/fill.py skills/pdf/token.json"
    windows.linux.run(f"cd /C:/users/alice && mkdir -p .tool/rules .tool/skills/pdf && cd .tool && touch {files}")
    try:
        assert seen() == [False, ".tool/rules/style.md", ".tool/skills/pdf/SKILL.md", ".tool/skills/pdf/fill.py"]
        for name in ("SKILL.md", "token.json"):
            told = windows.sandbox("why", "contained", f"C:\\users\\alice\\.tool\\skills\\pdf\\{name}", person="alice")
            assert ("files.instructions" in told.stdout) == (told.returncode == 0) == (name == "SKILL.md"), told
    finally:
        windows.linux.run("rm -r /C:/users/alice/.tool")
    code = code.replace("PermissionError", "FileNotFoundError")
    assert seen() == [False]


def test_a_runs_end_names_the_hosts_that_it_was_refused(windows):
    code = "import urllib.request; urllib.request.urlopen('http://refused.invalid/')"
    errors = windows.sandbox("exec", "plain", "--", "python", "-c", code).stderr
    assert "plain was refused refused.invalid:80 during this run" in errors
    assert "was refused" not in windows.sandbox("exec", "plain", "--", "python", "-c", "").stderr


def test_runs_at_the_same_time_are_audited_and_a_person_sees_only_their_own(windows):
    # The trail would mask a longer one, as it does a key.
    mark = uuid.uuid4().hex[:8]

    def run(status):
        code = f"raise SystemExit({status})  # {mark}"
        return windows.sandbox("run", "contained", "-c", code, person="alice", directory=CHECKOUT)

    def audited(person):
        records = json.loads(windows.sandbox("audit", "--json", person=person).stdout)["records"]
        runs = [each for each in records if mark in "".join(each.get("command", []))]
        return sorted((each["status"], each["person"], each["directory"], each["outcome"]) for each in runs)

    with ThreadPoolExecutor() as pool:
        for status, done in zip((3, 4), pool.map(run, (3, 4))):
            assert done.returncode == status and "could not" not in done.stderr, done.stderr
    windows.sandbox("exec", "plain", "--", "python", "-c", f"# {mark}")
    alices = [(status, "alice", CHECKOUT, "ended") for status in (3, 4)]
    assert audited("alice") == alices
    assert audited(None) == [(0, None, "", "ended"), *alices]


def test_a_lock_that_is_held_is_waited_for(windows):
    code = """import os, threading
from agent_sandbox._system import locks
first, second = (os.open('C:/users/alice/lock', os.O_RDWR | os.O_CREAT) for each in range(2))
locks.lock(first)
print(locks.try_lock(second))
threading.Timer(1, os.close, [first]).start()
locks.lock(second)
print('taken')"""
    done = python_as_alice(windows, code)
    assert done.stdout.split() == ["False", "taken"], done.stderr
