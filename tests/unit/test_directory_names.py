"""Names from a directory, as administrators type them and as hosts spell them."""

from __future__ import annotations

import os
import pwd

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._standalone import service_files
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.instances import Instance
from ansible_collections.aiagent.sandbox.plugins.module_utils._state.stores import Stores
from hypothesis import given, settings
from hypothesis import strategies as st

from .builders import load, policy_of


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("CORP\\alice", "CORP\\alice"),
        ("CORP\\\\alice", "CORP\\alice"),
        ("%domain\\ users@corp.example", "%domain users@corp.example"),
        ("%CORP\\\\domain\\ users", "%CORP\\domain users"),
    ],
)
def test_the_escapes_of_sudoers_make_no_difference(typed, name):
    assert policy_of({"users": [typed]}).settings["users"] == [name]


@pytest.mark.parametrize("read_by_yaml", ["CORP\alice", "CORP\nancy", "CORP\tom", "CORP\x85ina"])
def test_a_backslash_in_double_quotes_is_explained(read_by_yaml):
    (message,) = load(sandbox_agents={"bot": {"users": [read_by_yaml]}})[1]
    assert "in single quotes" in message


@settings(max_examples=100, derandomize=True)
@given(st.text(min_size=1, max_size=20), st.integers(0, 2**32 - 2))
def test_any_name_makes_one_file_name(name, uid):
    key = Instance.of("no-such-agent", name, uid).key
    assert key.isascii() and key.isprintable() and key.endswith(f"-{uid}")
    assert not set(key) & set("/\\: ")


@pytest.mark.parametrize("has_run", [True, False])
@pytest.mark.parametrize(
    ("name", "uid", "is_same"),
    [("alice", 7, True), ("Alice@corp.example", 7, True), ("CORP\\alice", 8, False), ("CORP\\alicia", 7, False)],
)
def test_an_instance_outlasts_a_new_spelling_but_not_a_new_owner(tmp_path, monkeypatch, has_run, name, uid, is_same):
    monkeypatch.setattr(layout, "STATE", str(tmp_path))
    first = Instance.of("bot", "CORP\\alice", 7)
    if has_run:
        first.number = 900
        first.save()
    else:
        Stores("bot", first.key, None).write("keys", {})
    assert (Instance.of("bot", name, uid).key == first.key) == is_same


def test_a_home_is_found_although_no_account_is_listed(tmp_path, monkeypatch):
    (home := tmp_path.resolve() / "alice").mkdir()
    alice = pwd.struct_passwd(("alice@corp.example", "*", os.getuid(), 1, "", str(home), "/bin/sh"))
    monkeypatch.setattr(pwd, "getpwall", list)
    monkeypatch.setattr(pwd, "getpwuid", lambda _uid: alice)
    assert [service_files._user_with_home_in(str(path)) for path in (home, home.parent)] == [alice.pw_name] * 2
    (project := home / "project").mkdir()
    assert service_files._user_with_home_in(str(project)) is None
