"""Which of a person's entries are removed, and which stay in the record, with fake ACLs."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows.specs import Grants
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import share_records
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.state_file import read_record, write_record


def checkout(root):
    grants = Grants()
    grants.show(root, "write")
    grants.guard(f"{root}\\conf\\.env", "hide")
    return grants.specs(["agent_2", "S-1-15-2-9"])


class Lists:
    def __init__(self):
        self.stuck, self.cleared = set(), []

    def clear(self, spec, grants_only):
        if spec["path"] in self.stuck:
            raise PermissionError(13, "Access is denied")
        if not grants_only:
            self.cleared.append(spec["path"])


@pytest.fixture
def lists(tmp_path, monkeypatch):
    monkeypatch.setattr(share_records.layout, "agent_folder", lambda _agent: str(tmp_path))
    monkeypatch.setattr(share_records, "_clear", (fake := Lists()).clear)
    return fake


def share(*roots):
    write_record(
        share_records.record_path("bot.2"),
        {"lent": {spec["path"].lower(): spec for root in roots for spec in checkout(root)}},
    )


def recorded():
    return {spec["path"] for spec in read_record(share_records.record_path("bot.2")).get("lent", {}).values()}


def test_a_grant_that_stays_keeps_its_record_and_its_denials_until_a_retry_works(lists):
    share("C:\\src\\a", "C:\\src\\b")
    lists.stuck = {"C:\\src\\a"}
    with pytest.raises(SandboxError, match=r"src\\a are still there"):
        share_records.revoke_all_shares("bot")
    assert recorded() == {spec["path"] for spec in checkout("C:\\src\\a")}
    assert lists.cleared == ["C:\\src\\b", "C:\\src\\b\\conf", "C:\\src\\b\\conf\\.env"]
    assert len(share_records.recorded_failures("bot")) == 1
    lists.stuck = set()
    share_records.revoke_all_shares("bot")
    assert not share_records.recorded_instances("bot")


@pytest.mark.parametrize(("live", "is_kept"), [("C:\\src\\a\\sub", True), ("C:\\src", True), ("C:\\src\\ab", False)])
def test_an_ended_runs_checkout_stays_only_if_a_live_run_overlaps_it(lists, live, is_kept):
    share(live, "C:\\src\\a")
    assert share_records.revoke_shares("bot.2", checkout(live)) == []
    ended = {"C:\\src\\a", "C:\\src\\a\\conf", "C:\\src\\a\\conf\\.env"}
    assert set(lists.cleared) == (set() if is_kept else ended)
    assert recorded() >= {spec["path"] for spec in checkout(live)}


def test_a_checkout_on_a_drive_that_is_not_there_is_not_taken_for_gone(monkeypatch):
    def missing(path):
        raise FileNotFoundError(path)

    monkeypatch.setattr(share_records.acl_cleanup, "non_agent_owner", missing)
    with pytest.raises(SandboxError, match="Connect or unlock the drive E:"):
        share_records._clear({"path": "E:\\app", "trustees": ["S-1-5-21-1"], "modes": ["write"]}, grants_only=True)
