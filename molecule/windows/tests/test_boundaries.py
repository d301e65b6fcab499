"""Each boundary from inside, without our own probe. The scenario wine runs this file against its fakes."""

from __future__ import annotations

import base64
import json

import pytest

BOTH = pytest.mark.parametrize("agent", ["plain", "contained"])
ATTEMPT = """
import json, os, socket
def attempt(act):
    try:
        eval(act)
    except OSError:
        return False
    return True
print(json.dumps({act: attempt(act) for act in %r}))
"""


def python(windows, agent, code):
    encoded = base64.b64encode(code.encode()).hex()
    decoder = "import base64, sys; exec(base64.b64decode(bytes.fromhex(sys.argv[1])))"
    return windows.shell(f'agent-sandbox exec {agent} -- python -c "{decoder}" {encoded}')


def attempts(windows, agent, expected):
    status, output = python(windows, agent, ATTEMPT % list(expected))
    assert status == 0, output
    return json.loads(output.splitlines()[-1])


@BOTH
def test_files_are_as_the_policy_says(windows, agent):
    expected = {
        r"open('C:/fixtures/shown/file')": True,
        r"open('C:/fixtures/shown/file', 'a')": False,
        r"open('C:/fixtures/work/new', 'w')": True,
        r"open('C:/fixtures/work/keys/id')": False,
        r"os.rename('C:/fixtures/work/keys', 'C:/fixtures/work/moved')": False,
        r"open('C:/fixtures/unlisted/file')": agent == "plain",
        r"open('C:/fixtures/unlisted/file', 'a')": False,
        r"os.mkdir('C:/planted')": False,
        **{
            f"open('C:/{folder}/planted', 'w')": False
            for folder in ("ProgramData", "Users/Public", "Windows/Temp", "Windows/Tasks")
        },
        **{f"open(os.environ['{name}'] + '/own', 'w')": True for name in ("HOME", "SANDBOX_DATA", "TEMP")},
        r"open('C:/ProgramData/agent-sandbox/agents/plain/secrets.json')": False,
        r"os.listdir('C:/ProgramData/agent-sandbox/logins')": False,
        r"os.listdir('C:/ProgramData/agent-sandbox/data/plain/service/home')": agent == "plain",
        r"open('C:/Program Files/agent-sandbox/agent-sandbox.pyz', 'a')": False,
        **({r"open('agent.py')": True, r"open('agent.py', 'a')": False} if agent == "plain" else {}),
    }
    assert attempts(windows, agent, expected) == expected


@BOTH
def test_of_loopback_it_reaches_its_gateway_and_itself(windows, agent):
    expected = {
        f"socket.create_connection(('127.0.0.1', {windows.open_port}), 5)": False,
        "socket.create_connection(('127.0.0.1', int(os.environ['HTTP_PROXY'].rpartition(':')[2])), 5)": True,
    }
    assert attempts(windows, agent, expected) == expected


@BOTH
def test_everyday_work(windows, agent):
    code = """
import asyncio, os, shutil, subprocess, tempfile
asyncio.run(asyncio.sleep(0))
open(os.path.join(folder := tempfile.mkdtemp(), 'file'), 'w').close()
for command in (['git', 'init'], ['node', '-p', 'fs.realpathSync(".")']):
    if program := shutil.which(command[0]):
        subprocess.run([program, *command[1:]], cwd=folder, check=True)
"""
    status, output = python(windows, agent, code)
    assert status == 0, output


def test_it_gets_its_secret_and_never_its_key(windows):
    status, output = python(windows, "plain", "import os; print(dict(os.environ)); raise SystemExit(7)")
    assert status == 7
    assert "real-s3cret" in output and "placeholder-" in output and "real-k3y" not in output


def test_an_unlisted_name_is_refused_and_listed_among_the_denials(windows):
    code = "import urllib.request; urllib.request.urlopen('http://unlisted.invalid/')"
    assert "403" in python(windows, "plain", code)[1]
    assert "unlisted.invalid:80" in windows.shell("agent-sandbox denials plain")[1]


def test_the_service_runs_from_its_code(windows):
    _status, log = windows.shell("agent-sandbox logs plain")
    assert "serving from C:\\ProgramData\\agent-sandbox\\agents\\plain\\code-" in log
    assert json.loads(windows.shell("agent-sandbox status --json plain")[1])["agents"][0]["state"] == "running"


def test_memory_is_limited(windows):
    if not windows.enforces_limits:
        pytest.skip("Wine enforces no limit of a job object.")
    assert python(windows, "plain", "bytearray(100 << 20)")[0] == 0
    assert "MemoryError" in python(windows, "plain", "bytearray(700 << 20)")[1]


def test_the_proof_passes(windows):
    status, output = windows.shell("agent-sandbox verify")
    assert status == 0, output
