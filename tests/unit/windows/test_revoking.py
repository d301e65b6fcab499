"""Revoking a grant, with fake ACLs in memory. Unlike the fakes under Wine, each file stores what it inherits."""

from __future__ import annotations

import contextlib
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows import sddl
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows import leftover_access
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import access, acl_cleanup
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.windows import security

GROUP, AGENT, PERSON = (f"S-1-5-21-1-{number}" for number in (1001, 1002, 1003))
OWN, INHERITED = f"(A;OICI;{sddl.MODIFY:#x};;;{GROUP})", f"(A;ID;{sddl.MODIFY:#x};;;{GROUP})"
PERSONS, DENIAL = f"(A;ID;{sddl.FULL:#x};;;{PERSON})", f"(D;;{sddl.ANY_USE:#x};;;{GROUP})"
NO_FILES = {"read": [], "write": [], "hide": []}


class Disk:
    def __init__(self):
        self.stuck, self.links = set(), set()
        self.lists = {
            "C:\\work": (PERSON, f"D:AI{OWN}{PERSONS}"),
            "C:\\work\\made": (AGENT, f"D:AI(A;;FA;;;WD){INHERITED}{PERSONS}"),
            "C:\\work\\key": (PERSON, f"D:AI{DENIAL}{INHERITED}{PERSONS}"),
        }

    @contextlib.contextmanager
    def secured(self, path, change_dacl=False, change_owner=False):
        def write(dacl, owner=""):
            self.lists[path] = (owner or self.lists[path][0], dacl)

        if path in self.links:
            raise NotADirectoryError(path)
        if change_dacl and path in self.stuck:
            raise PermissionError(13, "Access is denied")
        yield SimpleNamespace(
            read=lambda: "O:" + "".join(self.lists[path]), write=lambda dacl, _protect: write(dacl), write_here=write
        )


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()
    plan = {"prepare": [{"kind": "access", "path": "C:\\work", "trustees": [GROUP], "modes": ["pin", "write"]}]}
    monkeypatch.setattr(security, "Secured", disk.secured)
    monkeypatch.setattr(
        acl_cleanup, "beneath", lambda top, _errors: [path for path in disk.lists if path.startswith(f"{top}\\")]
    )
    monkeypatch.setattr(acl_cleanup, "sandbox_sids", lambda: {AGENT})
    monkeypatch.setattr(access, "os", SimpleNamespace(path=SimpleNamespace(isdir="C:\\work".__eq__)))
    monkeypatch.setattr(access, "_accounts_in", lambda _group: [AGENT])
    monkeypatch.setattr(leftover_access, "Manifest", lambda _agent: SimpleNamespace(plans=[plan]))
    monkeypatch.setattr(leftover_access, "recorded_failures", lambda _agent: [])
    return disk


def verdict():
    manifest = SimpleNamespace(name="bot", proved_plan=lambda: {"files": NO_FILES})
    (result,) = leftover_access.revoke_leftover_access(manifest)
    return result


def test_a_grant_stays_on_record_until_every_file_has_lost_it(disk):
    disk.stuck = {"C:\\work\\made"}
    assert not (result := verdict()).holds and "made" in str(result)
    assert OWN in disk.lists["C:\\work"][1]
    disk.stuck = set()
    assert verdict().holds
    assert disk.lists == {
        "C:\\work": (PERSON, f"D:AI{PERSONS}"),
        "C:\\work\\made": (PERSON, f"D:AI{PERSONS}"),
        "C:\\work\\key": (PERSON, f"D:AI{DENIAL}{PERSONS}"),
    }


@pytest.mark.parametrize(
    ("files", "is_revoked"),
    [
        ({"write": ["C:\\work"]}, False),
        ({"write": ["C:\\"]}, False),
        ({"read": ["C:\\work"]}, True),
        ({"write": ["C:\\work\\made"]}, True),
        ({"write": ["C:\\"], "hide": ["C:\\work"]}, True),
    ],
)
def test_only_a_grant_that_the_new_plan_does_not_cover_stops_the_agent(disk, files, is_revoked):
    assert leftover_access.NoOldAccess("bot", {**NO_FILES, **files}).needs_agent_stopped() == is_revoked


def test_a_grant_that_has_become_a_link_is_not_taken_for_gone(disk):
    disk.links = {"C:\\work"}
    with pytest.raises(SandboxError, match="Put the folder back, or delete the link"):
        leftover_access.NoOldAccess("bot", NO_FILES).apply(None)
