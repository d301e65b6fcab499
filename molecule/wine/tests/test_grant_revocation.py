"""Entries that cannot be removed are remembered, tried again, and fail verify. The fakes make an ACL unchangeable."""

from __future__ import annotations

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.agents import eventually

SOURCES, WORK = "c:\\users\\alice\\src", "c:\\fixtures\\work"
READ_DATA = 1
WAIT = """import os, time
open('started', 'w').close()
for _second in range(300):
    if os.path.exists('finish'):
        break
    time.sleep(1)"""


@pytest.fixture(autouse=True)
def _checkouts(windows):
    windows.linux.run("cd /C:/users/alice && mkdir -p src/one src/two && touch notes.txt src/one/.env")
    windows.linux.run("cd /C:/users/alice && rm -f src/*/started src/*/finish")


def unchangeable(windows, path):
    return windows.changed("settings", lambda settings: settings.update(unchangeable=[path]))


def run_in(windows, checkout, code=""):
    return windows.sandbox("run", "contained", "-c", code, person="alice", directory=f"{SOURCES}\\{checkout}")


@contextlib.contextmanager
def running_in(windows, checkout):
    """Yield a function that ends the run and returns its result."""
    folder = f"/C:/users/alice/src/{checkout}"

    def finish(ends_by_itself=False):
        if not ends_by_itself:
            windows.linux.run(f"touch {folder}/finish")
        return run.result(120)

    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_in, windows, checkout, WAIT)
        try:
            eventually(lambda: not windows.linux.run(f"test -e {folder}/started", check=False).returncode, 120)
            yield finish
        finally:
            finish()


def shared_paths(windows):
    return sorted(path for path in windows.table("lists") if path.startswith(f"{SOURCES}\\"))


def test_a_checkout_is_revoked_while_the_persons_other_run_goes_on(windows):
    with running_in(windows, "two"):
        assert run_in(windows, "one").returncode == 0
        assert shared_paths(windows) == [f"{SOURCES}\\two"]
    assert shared_paths(windows) == []


def test_a_hidden_file_that_is_replaced_during_a_run_is_hidden_again(windows):
    """The fakes keep lists by path, so a new file is one whose row has gone."""
    hidden = (f"{SOURCES}\\one\\.env", f"{WORK}\\keys\\id")
    with running_in(windows, "one"):
        with windows.editing("lists") as lists:
            before = [lists.pop(path) for path in hidden]

        def is_as_before():
            lists = windows.table("lists")
            return all(
                path in lists and sorted(lists[path]["entries"]) == sorted(row["entries"])
                for path, row in zip(hidden, before)
            )

        eventually(is_as_before, 60)


def test_a_new_match_is_hidden_until_the_run_ends_or_else_ends_the_run(windows):
    checkout, folder = f"{SOURCES}\\two", "/C:/users/alice/src/two"
    try:
        with running_in(windows, "two") as finish:
            windows.linux.run(f"cd {folder} && mkdir new && touch new/.env")
            eventually(lambda: f"{checkout}\\new\\.env" in shared_paths(windows), 60)
            denial = windows.table("lists")[f"{checkout}\\new\\.env"]["entries"][0]
            assert not denial[0] and denial[2] & READ_DATA
            with unchangeable(windows, f"{checkout}\\.env"):
                windows.linux.run(f"touch {folder}/.env")
                done = finish(ends_by_itself=True)
        assert done.returncode != 0 and "could not be applied to" in done.stderr, done.stderr
        # This run revokes what the unchangeable file had held up.
        assert run_in(windows, "two").returncode == 0 and shared_paths(windows) == []
    finally:
        windows.linux.run(f"cd {folder} && rm -rf new .env")


@pytest.mark.parametrize("retry", ["verify", "deploy"])
def test_a_checkout_that_cannot_be_revoked_is_remembered(windows, policy, retry):
    def try_again(succeeds):
        if retry == "deploy":
            return windows.play("deploy", succeeds=succeeds, sandbox_only="contained", **policy).text
        done = windows.sandbox("verify", "contained")
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())

    with running_in(windows, "one") as finish, unchangeable(windows, f"{SOURCES}\\one"):
        done = finish()
        assert done.returncode == 0 and "src\\one are still there" in done.stderr
        # The hidden file keeps its denial for as long as the grant is there.
        assert shared_paths(windows) == [f"{SOURCES}\\one", f"{SOURCES}\\one\\.env"]
        refused = run_in(windows, "two")
        assert refused.returncode == 125 and "are still there" in refused.stderr
        assert "are still there" in try_again(succeeds=False)
    try_again(succeeds=True)
    assert shared_paths(windows) == []


def test_a_revoked_grant_takes_what_the_agent_made_and_is_tried_until_it_is_gone(windows, policy):
    plain, made = policy["sandbox_agents"]["plain"], f"{WORK}\\report"
    group = windows.table("groups")["agent-sandbox.accounts.plain"]["SID"]
    account = windows.table("users")["agent-plain"]["SID"]
    windows.linux.run("touch /C:/fixtures/work/report")
    with windows.editing("lists") as lists:
        lists[made] = {"owner": account, "protected": False, "entries": [[True, 0, 0x1F01FF, account]]}
    agents = {**policy["sandbox_agents"], "plain": {**plain, "files": {"read": plain["files"]["read"]}}}
    narrower = {**policy, "sandbox_agents": agents, "sandbox_only": "plain"}

    def may_write():
        return [True, 3, 0x1301BF, group] in windows.table("lists")[WORK]["entries"]

    with unchangeable(windows, made):
        output = windows.play("deploy", succeeds=False, **narrower).text
        assert "plain is stopped" in output and "report" in output
        assert windows.sandbox("verify", "plain").returncode
        assert "report" in windows.play("remove", succeeds=False, sandbox_only="plain").text
        assert may_write()
    windows.play("deploy", **narrower)
    assert not may_write() and made not in windows.table("lists")
    assert json.loads(windows.sandbox("status", "--json", "plain").stdout)["agents"][0]["state"] == "running"
    windows.play("deploy", sandbox_only="plain", **policy)
