"""What we parse and write ourselves, against git."""

from __future__ import annotations

import contextlib
import os

from ansible_collections.aiagent.sandbox.plugins.module_utils._git import config, index, refs
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import printable
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.git import render_config
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.checkouts import trace
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.checkout.runs import sh

with_git = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
pure = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
TRICKY = "a.\"\\]#; \t=[é'"
ENTRIES = st.dictionaries(
    st.tuples(st.text("abé/ \n", min_size=1, max_size=12).map(str.encode), st.integers(0, 3)),
    st.builds(
        index.Entry,
        st.sampled_from(index.MODES),
        st.binary(min_size=20, max_size=20),
        st.sampled_from([0, index.SKIP_WORKTREE, index.INTENT_TO_ADD, index.ASSUME_UNCHANGED]),
        st.just(bytes(index.STAT_SIZE)),
    ),
)


@with_git
@given(st.text(TRICKY, min_size=1), st.text(TRICKY + "\n"))
def test_git_reads_a_setting_as_it_was_meant(name, value):
    pairs = [(f"branch.{name}.description", value)]
    assert config.parse(os.fsencode(render_config(pairs))) == pairs


@pure
@given(st.sampled_from(["https", "http", "ssh", "git+ssh"]), st.text("a:@/%?#"))
def test_no_password_survives(scheme, noise):
    assert "s3cret" not in config.without_credentials(f"{scheme}://alice:{noise}s3cret{noise}@git.corp.example/app")


@pure
@given(ENTRIES)
def test_an_index_is_read_as_it_was_written(entries):
    data = index.render(entries, "sha1")
    assert {key: entry[:3] for key, entry in index.scan(data, "sha1")} == {
        key: entry[:3] for key, entry in entries.items()
    }
    assert set(index.gitlinks(data, "sha1")) == {
        key[0].decode() for key, entry in entries.items() if entry.mode == index.GITLINK
    }


@pure
@given(ENTRIES, st.integers(0, 200))
def test_no_listed_path_is_ruled_out(entries, earlier):
    filler = index.Entry(index.MODES[0], bytes(20), 0, bytes(index.STAT_SIZE))
    data = index.render({**entries, **{(b"\t%d" % number, 0): filler for number in range(earlier)}}, "sha1")
    listed = [name for key in entries for name in (key[0].decode(), key[0].decode().partition("/")[0]) if name]
    assert index.may_list(data, "sha1", listed) == listed
    assert index.may_list(data, "sha1", [".env.local", "zeta/key"]) == []


@pure
@given(ENTRIES, st.integers(0, 200), st.binary(max_size=8), st.booleans())
def test_a_damaged_index_is_read_or_refused(entries, at, junk, compressed):
    data = index.render(entries, "sha1")
    data = data[:7] + b"\4" + data[8:] if compressed else data
    with contextlib.suppress(SandboxError):
        assert all(b"\0" not in key[0] for key, _entry in index.scan(data[:at] + junk + data[at + 4 :], "sha1"))


@with_git
@given(st.lists(st.sampled_from([*"a/.@{~ -é", ".lock"]), min_size=1, max_size=4).map("".join))
def test_git_takes_every_name_that_we_do(home, name):
    if refs.is_safe_name(f"refs/heads/{name}"):
        sh(home, 'git check-ref-format "refs/heads/$NAME"', NAME=name)


@pure
@given(st.lists(st.sampled_from(["a", "up", "far", "..", ".", "missing"]), max_size=6))
def test_a_trace_ends_where_the_system_does(home, parts):
    if not (home / "a").exists():
        (home / "a").mkdir()
        (home / "a/up").symlink_to("..")
        (home / "far").symlink_to(home / "a/up/a")
    path = os.path.join(home, *parts)
    assert trace(path)[0] == os.path.realpath(path)


@pure
@given(st.binary().map(os.fsdecode))
def test_any_name_becomes_printable(name):
    assert printable.printable(name).isprintable()
