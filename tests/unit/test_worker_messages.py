"""Root believes nothing that a person's worker or the caller says about paths."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._broker import validation
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.messages import (
    CheckoutReady,
    NewCopies,
    NewMatches,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix import checkout_worker
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged import worker_process
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged.locations import locate
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.posix.privileged.person import Person
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.posix import wire
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.user_paths import UserPaths
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.checkout.runs import sh

POLICY = {"workspaces": ["~/src"], "personal": [], "hide": [], "patterns": [".env"], "path": [], "git": "private"}
POLICY["instructions"] = ["~/.tool/skills"]
ROOT = "/home/alice/src/app"
SCOPE = validation.CheckoutScope(UserPaths("coder", POLICY, "/home/alice"), ROOT, "/sandbox/git")
VALID = CheckoutReady(
    mounts=[(f"{ROOT}/.git/run", f"{ROOT}/.git", True), ("/home/alice/src/store", "/sandbox/git/1/lender-0", False)],
    hidden=[f"{ROOT}/.env"],
    git_config=[("user.name", "Alice"), ("filter.a.b.clean", "cat")],
    git_dirs={ROOT: f"{ROOT}/.git/run"},
    search_path=["/usr/bin"],
    notes=["a note"],
    tracked=[],
    repositories=["/home/alice/src"],
    instructions=[(".tool/skills/x", "/home/alice/dotfiles/x")],
)
LEAVES = st.sampled_from([None, True, 1, "", "/", "//", ROOT, f"{ROOT}/../x", "/etc", "a.b", "\0", "\ud800"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just(ROOT), inner))


def test_roots_checkout_gets_nothing_from_outside_it():
    """Root would open such a path with its own rights."""
    own = VALID._replace(mounts=VALID.mounts[:1], instructions=[])
    scope = SCOPE._replace(is_roots=True)
    assert validation.parse_worker_message(checkout_worker.encode(own), scope).git_dirs == own.git_dirs
    for outside in ({"mounts": VALID.mounts}, {"instructions": VALID.instructions}):
        with pytest.raises(validation.BadWorkerMessage):
            validation.parse_worker_message(checkout_worker.encode(own._replace(**outside)), scope)


def decoded(**changes):
    return validation.parse_worker_message(checkout_worker.encode(VALID._replace(**changes)), SCOPE)


def test_a_valid_message_arrives_as_it_was_sent():
    assert decoded() == VALID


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
        ({"instructions": [(".profile", "/home/alice/x")]}, "not in files.instructions"),
        ({"instructions": [(".tool/skills/../../x", "/home/alice/x")]}, "normal form"),
        ({"git_dirs": {ROOT: "/elsewhere"}}, "not among its mounts"),
        ({"search_path": "/usr/bin"}, "malformed"),
        ({"mounts": [(f"{ROOT}/x", f"{ROOT}/y", 1)]}, "malformed"),
        ({"notes": [""] * 200_001}, "values at once"),
    ],
)
def test_an_invalid_message_is_refused(changes, reason):
    with pytest.raises(validation.BadWorkerMessage, match=reason):
        decoded(**changes)


@pytest.mark.parametrize(
    "data", [b"", b"{}", b"[]", b"\xff", b'["Other"]', b'["CheckoutClosed"]', b"[" * 100_000], ids=range(7)
)
def test_noise_is_refused(data):
    with pytest.raises(validation.BadWorkerMessage):
        validation.parse_worker_message(data, SCOPE)


@settings(derandomize=True)
@given(st.sampled_from(VALID._fields), VALUES)
def test_any_value_is_refused_or_stays_within_the_checkout(field, value):
    with contextlib.suppress(validation.BadWorkerMessage):
        ready = decoded(**{field: value})
        assert set(ready.hidden) <= {ROOT, *VALID.hidden}
        assert all(isinstance(text, str) for text in ready.notes + ready.search_path)


def test_a_new_match_must_lie_in_the_checkout():
    inside, outside = (NewMatches([path]) for path in (f"{SCOPE.root}/.env", "/etc/passwd"))
    assert validation.parse_worker_message(checkout_worker.encode(inside), SCOPE) == inside
    with pytest.raises(SandboxError, match="outside the checkout"):
        validation.parse_worker_message(checkout_worker.encode(outside), SCOPE)


def test_of_the_users_state_only_a_private_copy_may_be_mounted():
    def decode(source, target):
        message = NewCopies([(f"/home/alice/.agent-sandbox/app-1/{source}", target, True)])
        return validation.parse_worker_message(checkout_worker.encode(message), SCOPE)

    assert decode("held/copies/.vscode", f"{ROOT}/.vscode").mounts[0].target == f"{ROOT}/.vscode"
    with pytest.raises(SandboxError, match="outside the checkout"):
        decode("held/copies/.vscode", "/sandbox/git/1")
    for source in ("held", "held/copies", "held/content/x", "undo/held/copies/x", "held/copies/../state.json"):
        with pytest.raises(validation.BadWorkerMessage):
            decode(source, f"{ROOT}/.vscode")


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
    found = locate(UserPaths("coder", POLICY, str(home)), f"{home}/src/app", pwd.format(home=home))
    assert found.alias == alias.format(home=home)


@pytest.mark.parametrize("target", ["/", "/etc", "/usr/share", "/var"])
def test_a_workspace_that_links_to_the_system_is_dropped(home, target):
    (home / "work").symlink_to(target)
    paths = UserPaths("coder", {**POLICY, "workspaces": ["~/src", "~/work"]}, str(home))
    assert locate(paths, f"{home}/src/app", "").workspaces == [f"{home}/src"]
    assert f"~/work, which leads to {target}" in paths.why_not_shareable(target)


@pytest.fixture
def start(home, monkeypatch):
    """Starts a real worker process, with this account's rights."""
    monkeypatch.setattr(Person, "impersonated", lambda _person: contextlib.nullcontext())
    monkeypatch.setattr(worker_process, "become", lambda _person: None)

    def start_in(folder="src/app", git="private", work=checkout_worker.work):
        person = Person("alice", 1000, 1000, [], str(home))
        call = {"agent": "coder", "directory": f"{home}/{folder}", "umask": 0o22, "variables": {}}
        return worker_process.CheckoutWorker(person, {**POLICY, "git": git}, call, "/sandbox/git", work)

    return start_in


@pytest.mark.parametrize("git", ["private", "shared"])
def test_a_work_tree_of_a_repository_outside_the_workspaces_is_accepted(home, start, git):
    commit = "git -c user.name=a -c user.email=a@b.example commit -q --allow-empty -m first"
    sh(home, f"git init -q main; cd main; {commit}; git worktree add -q ../src/tree; touch ../src/tree/.env")
    worker = start("src/tree", git)
    ready = worker.wait_until_ready()
    assert worker.finish(killed=False).notes == []
    assert ready.hidden == [f"{home}/src/tree/.env"]
    assert any(mount.source.startswith(f"{home}/main/.git") for mount in ready.mounts)


def drip(job):
    job.channel.sendall((1000).to_bytes(8, "big"))
    for _byte in range(100):
        job.channel.sendall(b" ")
        time.sleep(0.02)


def announce_too_much(job):
    job.channel.sendall((1 << 40).to_bytes(8, "big"))
    time.sleep(2)


def close_early(job):
    job.channel.sendall(wire.frame(json.dumps(["CheckoutClosed", [[], None]]).encode()))


@pytest.mark.parametrize(
    ("work", "reason"), [(drip, "too long"), (announce_too_much, "at once"), (close_early, "turn")]
)
def test_a_misbehaving_worker_is_ended(start, monkeypatch, work, reason):
    monkeypatch.setattr(worker_process, "READY_SECONDS", 0.2 if work is drip else 30)
    worker = start(work=work)
    with pytest.raises(SandboxError, match=reason):
        worker.wait_until_ready()
    worker.finish(killed=True)
    worker.reap()
    with pytest.raises(ProcessLookupError):
        os.kill(worker._pid, 0)


def test_root_does_not_wait_for_a_stopped_worker_for_ever(start, monkeypatch):
    monkeypatch.setattr(worker_process, "CLOSE_SECONDS", 0.1)
    worker = start()
    worker.wait_until_ready()
    os.kill(worker._pid, signal.SIGSTOP)
    assert "took too long" in worker.finish(killed=False).notes[0]
