"""The loop itself, on a resource that lives in memory."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.host_files import SecretFile
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.reconcile import Reconciler, Resource

WANTED = {"mode": "0644", "content": "new\n"}
DRIFTED = {"mode": "0666", "content": "old\n"}


class Note(Resource):
    key = "note"

    def __init__(self, state, leftover=None):
        self.state, self.leftover, self.writes = state, leftover, 0

    def observe(self):
        return self.state

    def desired(self):
        return WANTED

    def removed(self):
        return self.leftover

    def apply(self, before):
        assert before == self.state
        self.state, self.writes = WANTED, self.writes + 1

    def remove(self):
        self.state, self.writes = self.leftover, self.writes + 1


CHANGES = pytest.mark.parametrize(
    ("action", "before", "leftover", "after", "verb"),
    [
        ("ensure", None, None, WANTED, "create"),
        ("ensure", DRIFTED, None, WANTED, "update"),
        ("discard", DRIFTED, None, None, "remove"),
        ("discard", WANTED, {"owner": 0}, {"owner": 0}, "update"),
    ],
)


@CHANGES
def test_a_change_is_made_once(action, before, leftover, after, verb):
    note, first, second = Note(before, leftover), Reconciler(False), Reconciler(False)
    assert (getattr(first, action)(note), getattr(second, action)(note)) == (True, False)
    assert (note.state, note.writes) == (after, 1)
    assert first.result(False) == {"changed": True, "changes": [f"{verb} note"]}
    assert second.result(False) == {"changed": False, "changes": []}


@CHANGES
def test_check_mode_reports_the_same_and_changes_nothing(action, before, leftover, after, verb):
    note, checking, real = Note(before, leftover), Reconciler(True), Reconciler(False)
    getattr(checking, action)(note)
    assert note.writes == 0
    getattr(real, action)(note)
    assert checking.result(True) == real.result(True)


def test_discarding_what_was_never_there_leaves_nothing():
    note = Note(None, leftover={"owner": 0})
    assert (Reconciler(False).discard(note), note.state) == (False, None)


def test_a_failed_change_is_not_reported_as_made():
    class Stuck(Note):
        def apply(self, before):
            raise OSError("disk full")

    reconciler = Reconciler(False)
    with pytest.raises(OSError, match="disk full"):
        reconciler.ensure(Stuck(None))
    assert reconciler.changes == []


def test_a_diff_shows_attributes_and_content():
    reconciler = Reconciler(True)
    reconciler.ensure(Note(DRIFTED))
    [diff] = reconciler.result(True)["diff"]
    assert (diff["before"], diff["after"]) == ("mode: 0666\nold\n", "mode: 0644\nnew\n")


@pytest.mark.parametrize(
    ("state", "drift"),
    [
        (WANTED, None),
        (None, "note is missing"),
        (DRIFTED, "note is not as deployed: its mode is 0666, not 0644; its content was changed"),
    ],
)
def test_drift_says_what_differs(state, drift):
    assert Note(state).drift() == drift


def test_drift_puts_lists_and_switches_into_words(monkeypatch):
    note = Note({"locked": False, "groups": ["bot", "sudo"]})
    monkeypatch.setattr(note, "desired", lambda: {"locked": True, "groups": [], "shell": "/bin/false"})
    assert note.drift() == (
        'note is not as deployed: it is not locked; under "groups" it has bot and sudo, where it should have nothing; '
        "its shell is nothing, not /bin/false"
    )


def test_a_changed_secret_is_noticed_but_in_no_diff(tmp_path):
    (tmp_path / "secrets").write_text("sk-made-up-old")
    secret, reconciler = SecretFile(str(tmp_path / "secrets"), "sk-made-up-new"), Reconciler(True)
    reconciler.ensure(secret)
    reconciler.discard(secret)
    shown = f"{reconciler.result(True)} {secret.drift()}"
    assert "outdated" in shown and "sk-made-up" not in shown
