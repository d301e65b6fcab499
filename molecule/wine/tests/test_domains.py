"""A host in a company's domain. The domain and its Group Policy are fakes."""

from __future__ import annotations

import json

BATCH, DENIAL = "SeBatchLogonRight", "SeDenyNetworkLogonRight"


def start(windows):
    return windows.sandbox("exec", "plain", "--", "python", "-c", "print('ran')")


def refresh_policy(right, *holders):
    def change(rights):
        for held in rights.values():
            held[:] = [each for each in held if each != right]
        for sid in holders:
            rights.setdefault(sid, []).append(right)

    return change


def test_a_denial_that_group_policy_took_is_back_before_the_next_start(windows):
    with windows.changed("rights", refresh_policy(DENIAL)):
        assert start(windows).stdout.strip() == "ran"
        assert DENIAL in windows.table("rights")[windows.table("users")["agent-plain"]["SID"]]


def test_the_batch_right_counts_through_a_group_and_is_never_taken_back_by_a_start(windows):
    with windows.changed("rights", refresh_policy(BATCH, "S-1-5-113")):
        assert start(windows).stdout.strip() == "ran"
    with windows.changed("rights", refresh_policy(BATCH, "S-1-5-32-544")):
        refused = start(windows)
    assert refused.returncode == 125 and "it must list agent-sandbox.accounts.NAME" in refused.stderr


def test_away_from_the_domain_a_person_is_served_although_a_group_is_missing(windows):
    """A half-made agent has no group, and Windows would ask the domain for that name."""
    with (
        windows.changed("settings", lambda settings: settings.update(domain_is_away=True)),
        windows.changed("groups", lambda groups: groups.pop("agent-sandbox.accounts.plain")),
    ):
        done = windows.sandbox("status", "--json", "contained", person="alice")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["agents"][0]["agent"] == "contained"
