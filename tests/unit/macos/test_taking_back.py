"""Taking back ACL entries and pf rules, with fakes for the Mac's tools."""

from __future__ import annotations

import contextlib
from subprocess import CompletedProcess
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged import acl, pf
from hypothesis import given, seed
from hypothesis import strategies as st

# With -q, ls shows no control character.
PATHS = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=12).map("/{}".format)
ENTRIES = st.sampled_from(
    ["group:agent-bot allow list,search", "user:ann inherited allow read", "group:everyone deny delete"]
)


@seed(13)
@given(st.lists(st.tuples(PATHS, st.lists(ENTRIES, max_size=3)), max_size=4))
def test_each_listed_entry_belongs_to_the_path_above_it(files):
    lines = []
    for path, entries in files:
        lines += [
            f"-rw-r--r--+ 1 ann  staff  5 Jan  1 00:00 {path}",
            *(f" {index}: {entry}" for index, entry in enumerate(entries)),
        ]
    assert list(acl.parse_listing("\n".join([*lines, ""]))) == [
        (path, entry) for path, entries in files for entry in entries
    ]


@pytest.mark.parametrize(
    ("listed", "errors", "cause"),
    [
        (
            b"-rw-+ 1 a b 0 /w/f\n 0: group:agent-bot inherited allow read,execute\n",
            b"",
            "could not be removed from /w/f",
        ),
        (b"", b"find: /w/sub: Operation not permitted\n", "cannot be read: find: /w/sub"),
        (b"", b"find: /w: No such file or directory\n", None),
        (b"-rw-+ 1 a b 0 /w/f\n 0: group:agent-bottle allow read\n", b"", None),
    ],
)
def test_only_an_entry_that_is_seen_to_be_gone_is_forgotten(tmp_path, monkeypatch, listed, errors, cause):
    monkeypatch.setattr(acl.layout, "agent_folder", lambda _agent: str(tmp_path))
    monkeypatch.setattr(acl, "numbers_of", lambda _agent: [600])
    monkeypatch.setattr(acl, "run_as", Mock(return_value=CompletedProcess([], 1, b"", b"chmod: No ACL present")))
    monkeypatch.setattr(acl, "run", Mock(return_value=CompletedProcess([], int(bool(errors)), listed, errors)))
    record, access = acl.AclRecord("bot"), acl.Access("/w", "read", "agent-bot", "somebody-who-has-left")
    record.add(access)
    with pytest.raises(SandboxError, match=cause) if cause else contextlib.nullcontext():
        record.take_back([access])
    assert record.entries() == ([access] if cause else [])


@pytest.fixture
def pfctl(tmp_path, monkeypatch):
    monkeypatch.setattr(pf, "RUNTIME", str(tmp_path))
    monkeypatch.setattr(pf, "runtime_folder", lambda: str(tmp_path))
    monkeypatch.setattr(pf, "_is_held_on", lambda: True)
    monkeypatch.setattr(pf, "output", lambda *_argv, check: "block return all")
    monkeypatch.setattr(pf, "run", run := Mock(return_value=CompletedProcess([], 1, b"", b"pfctl: it failed")))
    return run


def test_a_start_that_a_deploy_overtakes_loads_the_new_anchor(monkeypatch, pfctl):
    manifest = SimpleNamespace(current={"launch": {"id": 600}, "network": {"host_ports": [5432], "publish": []}})

    @contextlib.contextmanager
    def lock_after_a_deploy():
        manifest.current = {"launch": {"id": 600}, "network": {"host_ports": [8080], "publish": []}}
        yield

    monkeypatch.setattr(pf, "Manifest", lambda _agent: manifest)
    monkeypatch.setattr(pf, "_lock", lock_after_a_deploy)
    monkeypatch.setattr(pf, "_flush", Mock())
    pf.enforce(600, "bot")
    rules = pfctl.call_args.kwargs["data"]
    assert b"port 8080" in rules and b"port 5432" not in rules


@pytest.mark.usefixtures("pfctl")
def test_an_anchor_that_stays_loaded_is_not_forgotten(tmp_path):
    pf.write_record(str(tmp_path / "pf-600.json"), {"anchors": ["", "block return all"]})
    with pytest.raises(SandboxError, match="could not be emptied: pfctl: it failed"):
        pf.forget(600)
    assert pf.was_loaded(600)
