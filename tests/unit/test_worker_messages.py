"""Root believes nothing that a person's worker or the caller says about paths."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._broker import worker_messages
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged import worker_process
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged.locations import locate
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged.person import Person
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.posix import wire
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.user_paths import UserPaths
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.checkout.runs import sh

TERMS = {"workspaces": ["~/src"], "personal": [], "hide": [], "patterns": [".env"], "path": [], "git": "private"}
ROOT = "/home/alice/src/app"
SCOPE = worker_messages.Scope(UserPaths("coder", TERMS, "/home/alice"), ROOT, "/sandbox/git")
SOUND = worker_messages.Opening(
    mounts=[(f"{ROOT}/.git/run", f"{ROOT}/.git", True), ("/home/alice/src/store", "/sandbox/git/1/lender-0", False)],
    hidden=[f"{ROOT}/.env"],
    git_config=[("user.name", "Alice"), ("filter.a.b.clean", "cat")],
    git_dirs={ROOT: f"{ROOT}/.git/run"},
    search_path=["/usr/bin"],
    notes=["a note"],
)
LEAVES = st.sampled_from([None, True, 1, "", "/", "//", ROOT, f"{ROOT}/../x", "/etc", "a.b", "\0", "\ud800"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just(ROOT), inner))


def decoded(**changes):
    return worker_messages.decode(worker_messages.encode(SOUND._replace(**changes)), SCOPE)


def test_a_sound_message_arrives_as_it_was_sent():
    assert decoded() == SOUND


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"mounts": [("/home/alice/.ssh", f"{ROOT}/keys", False)]}, "neither the checkout nor a git directory"),
        ({"mounts": [("/etc", "/etc", False)]}, "neither the checkout nor a git directory"),
        ({"mounts": [("/home/alice/src/other", f"{ROOT}/x", True)]}, "neither the checkout nor a git directory"),
        ({"mounts": [(f"{ROOT}/x", "/etc/gitconfig", False)]}, "outside the checkout"),
        ({"mounts": [(f"{ROOT}/x", f"{ROOT}/../../x", False)]}, "normal form"),
        ({"hidden": ["/etc/passwd"]}, "outside the checkout"),
        ({"tracked": ["/etc/passwd"]}, "outside the checkout"),
        ({"repositories": ["/home/alice/src/other"]}, "outside the checkout"),
        ({"hidden": [f"/{ROOT}/x"]}, "normal form"),
        ({"hidden": [ROOT + "/x" * 500]}, "too deep"),
        ({"hidden": [f"{ROOT}/x"] * 10_001}, "the limit is 10000"),
        ({"git_config": [("a]\n[core.pager", "x")]}, "no valid name"),
        ({"git_dirs": {ROOT: "/elsewhere"}}, "not among its mounts"),
        ({"search_path": "/usr/bin"}, "malformed"),
    ],
)
def test_an_unsound_opening_is_refused(changes, reason):
    with pytest.raises(worker_messages.BadMessage, match=reason):
        decoded(**changes)


@pytest.mark.parametrize(
    "data", [b"", b"{}", b"[]", b"\xff", b'["Other"]', b'["Closing"]', b"[" * 100_000], ids=range(7)
)
def test_noise_is_refused(data):
    with pytest.raises(worker_messages.BadMessage):
        worker_messages.decode(data, SCOPE)


@settings(derandomize=True)
@given(st.sampled_from(SOUND._fields), VALUES)
def test_any_value_is_refused_or_stays_within_the_checkout(field, value):
    with contextlib.suppress(worker_messages.BadMessage):
        opening = decoded(**{field: value})
        assert set(opening.hidden) <= {ROOT, *SOUND.hidden}
        assert all(isinstance(text, str) for text in opening.notes + opening.search_path)


def test_a_new_match_must_lie_in_the_checkout():
    inside, outside = (worker_messages.NewMatches([path]) for path in (f"{SCOPE.root}/.env", "/etc/passwd"))
    assert worker_messages.decode(worker_messages.encode(inside), SCOPE) == inside
    with pytest.raises(SandboxError, match="outside the checkout"):
        worker_messages.decode(worker_messages.encode(outside), SCOPE)


def test_notes_are_cut_to_size():
    notes = decoded(notes=["x" * 20_000] * 203).notes
    assert (len(notes), len(notes[0]), notes[-1]) == (201, 10_000, "3 more notes were left out.")


@pytest.fixture
def home(tmp_path):
    sh(tmp_path, "mkdir -p home/src/app; ln -s src/app home/shortcut; ln -s home/src/app stray")
    if os.getuid() == 0:
        os.lchown(tmp_path / "stray", 1000, 1000)
    return tmp_path / "home"


@pytest.mark.parametrize(
    ("pwd", "alias"),
    [
        ("{home}/shortcut", "{home}/shortcut"),
        ("/{home}/shortcut/", "{home}/shortcut"),
        ("/{home}/src/app", ""),
        ("{home}/shortcut/../app", ""),
        ("{home}/../stray", ""),
        ("/proc/self/root{home}/src/app", ""),
        ("/etc/ld.so.preload", ""),
    ],
)
def test_pwd_counts_only_for_a_real_link_in_an_expected_place(home, pwd, alias):
    found = locate(UserPaths("coder", TERMS, str(home)), f"{home}/src/app", pwd.format(home=home))
    assert found.alias == alias.format(home=home)


@pytest.mark.parametrize("target", ["/", "/etc", "/usr/share", "/var"])
def test_a_workspace_that_links_to_the_system_is_dropped(home, target):
    (home / "work").symlink_to(target)
    places = UserPaths("coder", {**TERMS, "workspaces": ["~/src", "~/work"]}, str(home))
    assert locate(places, f"{home}/src/app", "").workspaces == [f"{home}/src"]
    assert f"~/work, which leads to {target}" in places.fault(target)


@pytest.fixture
def start(home, monkeypatch):
    """Starts a real worker process, with this account's rights."""
    monkeypatch.setattr(Person, "impersonated", lambda _person: contextlib.nullcontext())
    monkeypatch.setattr(worker_process, "become", lambda _person: None)

    def start_in(folder="src/app", git="private"):
        call = wire.Call("exec", "coder", f"{home}/{folder}", 0o22, [False] * 3, {}, [])
        return worker_process.CheckoutWorker(
            Person("alice", os.getuid(), os.getgid(), [], str(home)), {**TERMS, "git": git}, call
        )

    return start_in


@pytest.mark.parametrize("git", ["private", "shared"])
def test_a_work_tree_of_a_repository_outside_the_workspaces_is_accepted(home, start, git):
    commit = "git -c user.name=a -c user.email=a@b.example commit -q --allow-empty -m first"
    sh(home, f"git init -q main; cd main; {commit}; git worktree add -q ../src/tree; touch ../src/tree/.env")
    worker = start("src/tree", git)
    opening = worker.opening()
    assert worker.finish(killed=False) == []
    assert opening.hidden == [f"{home}/src/tree/.env"]
    assert any(mount.source.startswith(f"{home}/main/.git") for mount in opening.mounts)


def drip(channel, *_rest):
    channel.sendall((1000).to_bytes(8, "big"))
    for _byte in range(100):
        channel.sendall(b" ")
        time.sleep(0.02)


def announce_too_much(channel, *_rest):
    channel.sendall((1 << 40).to_bytes(8, "big"))
    time.sleep(2)


def close_early(channel, *_rest):
    channel.sendall(wire.frame(json.dumps(["Closing", []]).encode()))


@pytest.mark.parametrize(
    ("work", "reason"), [(drip, "too long"), (announce_too_much, "at once"), (close_early, "turn")]
)
def test_a_misbehaving_worker_is_ended(start, monkeypatch, work, reason):
    monkeypatch.setattr(worker_process, "OPENING_SECONDS", 0.2 if work is drip else 30)
    monkeypatch.setattr(worker_process, "_work", work)
    worker = start()
    with pytest.raises(SandboxError, match=reason):
        worker.opening()
    worker.finish(killed=True)
    with pytest.raises(ProcessLookupError):
        os.kill(worker._pid, 0)


def test_root_does_not_wait_for_a_stopped_worker_for_ever(start, monkeypatch):
    monkeypatch.setattr(worker_process, "CLOSING_SECONDS", 0.1)
    worker = start()
    worker.opening()
    os.kill(worker._pid, signal.SIGSTOP)
    assert "took too long" in worker.finish(killed=False)[0]
