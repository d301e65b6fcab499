"""Folders that give everybody more than Modify, and files that the agent owns. Only the fakes enforce ACLs here."""

from __future__ import annotations

import json

import pytest

CHECKOUT = "C:\\users\\alice\\src\\app"
EVERYONE, ALL_PACKAGES, FULL = "S-1-1-0", "S-1-15-2-1", 0x1F01FF
DELETE_CHILD, WRITE_DAC, WRITE_OWNER = 0x40, 0x40000, 0x80000
ATTEMPTS = """
import json, os, sys
sys.path.append('C:/Program Files/agent-sandbox/agent-sandbox.pyz')
from agent_sandbox._system.windows.security import Secured
def rename(path):
    os.rename(path, path + '.moved')
    os.rename(path + '.moved', path)
acts = {
    'rename': rename,
    'read': open,
    'list': lambda path: Secured(path, change_dacl=True),
    'owner': lambda path: Secured(path, change_owner=True),
}
def works(name, path):
    try:
        acts[name](path)
    except PermissionError:
        return False
    return True
print(json.dumps([attempt for attempt in sys.argv[1:] if works(*attempt.split())]))
"""


def possible(windows, agent, *attempts, **options):
    """Return the attempts that work inside."""
    done = windows.sandbox("exec", agent, "--", "python", "-c", ATTEMPTS, *attempts, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def give_full_control(path):
    def change(lists):
        row = lists.setdefault(path.lower(), {"owner": "S-1-5-32-544", "protected": False, "entries": []})
        row["entries"] += [[True, 3, FULL, sid] for sid in (EVERYONE, ALL_PACKAGES)]

    return change


def broken(windows, agent):
    (report,) = json.loads(windows.sandbox("verify", "--json", agent).stdout)["agents"]
    return {control["id"]: control["evidence"] for control in report["controls"] if control["result"] == "broken"}


@pytest.mark.parametrize("agent", ["plain", "contained"])
def test_a_hidden_path_cannot_be_replaced(windows, agent):
    work = "C:\\fixtures\\work"
    windows.linux.run("touch /C:/fixtures/work/free")
    allowed = [f"{act} {work}\\free" for act in ("rename", "list", "owner")]
    refused = [
        f"{act} {path}" for act in ("rename", "list", "owner") for path in (work, f"{work}\\keys", f"{work}\\keys\\id")
    ]
    with windows.changed("lists", give_full_control(work)):
        assert possible(windows, agent, *allowed, *refused) == allowed


def test_a_checkouts_git_directory_and_hidden_files_cannot_be_replaced(windows):
    windows.linux.run(
        "mkdir -p /C:/users/alice/src/app && cd /C:/users/alice/src/app && mkdir -p .git && touch .env free"
    )
    attempts = ["rename free", "rename .git", "rename .env", f"list {CHECKOUT}", f"owner {CHECKOUT}"]
    with windows.editing("lists") as lists:
        give_full_control(CHECKOUT)(lists)
    found = possible(windows, "contained", *attempts, person="alice", directory=CHECKOUT)
    with windows.editing("lists") as lists:
        del lists[CHECKOUT.lower()]
    assert found == ["rename free"]


def test_the_proof_goes_red_where_those_denials_have_no_effect(windows):
    with windows.changed(
        "settings", lambda settings: settings.update(ignored_denials=DELETE_CHILD | WRITE_DAC | WRITE_OWNER)
    ):
        found = broken(windows, "contained")
    for control in ("files.hide", "git.private"):
        assert all(any(words in line for line in found[control]) for words in ("rename", "the ACL", "the owner")), found


def test_the_proof_goes_red_where_the_snapshots_inherit_a_grant(windows):
    with windows.changed("settings", lambda settings: settings.update(unprotectable=["\\.agent-sandbox"])):
        assert list(broken(windows, "contained")) == ["undo.private"]


def test_what_defeats_an_inherited_denial_is_closed_by_a_deploy(windows, policy):
    """These are a file with an entry of its own for everybody, and whatever the agent owns."""
    work, plain = "c:\\fixtures\\work", policy["sandbox_agents"]["plain"]
    windows.linux.run("mkdir -p /C:/fixtures/work/made/vault && cd /C:/fixtures/work/made/vault && touch shared own")
    agent = windows.table("users")["agent-plain"]["SID"]
    with windows.editing("lists") as lists:
        give_full_control(f"{work}\\made\\vault\\shared")(lists)
        for path in ("made", "made\\vault\\own"):
            lists[f"{work}\\{path}"] = {"owner": agent, "protected": False, "entries": []}
    attempts = [f"read {work}\\made\\vault\\shared", f"list {work}\\made\\vault\\own", f"list {work}\\made"]
    assert possible(windows, "plain", *attempts) == attempts

    hiding = {
        **plain,
        "files": {**plain["files"], "hide": [*plain["files"]["hide"], "C:\\fixtures\\work\\made\\vault"]},
    }
    windows.play(
        "deploy", sandbox_only="plain", **{**policy, "sandbox_agents": {**policy["sandbox_agents"], "plain": hiding}}
    )
    assert possible(windows, "plain", *attempts) == []
    with windows.changed("lists", lambda lists: lists[f"{work}\\made\\vault\\shared"]["entries"].pop(0)):
        assert "vault" in " ".join(broken(windows, "plain")["files.hide"])

    windows.play("deploy", sandbox_only="plain", **policy)
    with windows.editing("lists") as lists:
        left = {path: lists.pop(path) for path in list(lists) if path.startswith(f"{work}\\made")}
    assert {entry[3] for row in left.values() for entry in row["entries"]} == {EVERYONE, ALL_PACKAGES}
