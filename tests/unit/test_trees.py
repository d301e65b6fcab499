from __future__ import annotations

import io
import os
import stat
import tempfile
import zipfile
from pathlib import Path

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine import trees
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import archives
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from hypothesis import given, settings
from hypothesis import strategies as st

NAMES = st.text("ab.é \\%\n", min_size=1, max_size=4).filter(lambda name: name not in (".", ".."))
# A file is (content, executable), a link is its target, and a folder is a mapping.
LEAVES = st.tuples(st.binary(max_size=20), st.booleans()) | st.sampled_from(["a", "../b", "/nowhere"])
FOLDERS = st.dictionaries(
    NAMES, st.recursive(LEAVES, lambda inner: st.dictionaries(NAMES, inner, max_size=3), max_leaves=5), max_size=3
)
SAMPLE = {"run": (b"text", False), "lib": {"link": "../run"}}


def build(path, content):
    if isinstance(content, dict):
        path.mkdir()
        for name, child in content.items():
            build(path / name, child)
    elif isinstance(content, str):
        path.symlink_to(content)
    else:
        path.write_bytes(content[0])
        path.chmod(0o700 if content[1] else 0o600)
    return path


def read_back(path):
    if path.is_symlink():
        return os.readlink(path)
    if path.is_dir():
        return {child.name: read_back(child) for child in path.iterdir()}
    return path.read_bytes(), bool(path.stat().st_mode & stat.S_IXOTH)


def digest(folder):
    return archives.digest(list(archives.walk(str(folder))))


def packed(folder):
    stream = io.BytesIO()
    archives.pack(list(archives.walk(str(folder))), stream)
    return stream


def archive_of(*members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, mode, content in members:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, content)
    return zipfile.ZipFile(stream)


@settings(max_examples=50)
@given(FOLDERS)
def test_a_folder_survives_packing(content):
    with tempfile.TemporaryDirectory() as scratch:
        original, copy = build(Path(scratch, "original"), content), build(Path(scratch, "copy"), {})
        trees.unpack(zipfile.ZipFile(packed(original)), str(copy))
        assert read_back(copy) == content
        assert digest(copy) == digest(original)


@pytest.mark.parametrize(
    "change",
    [
        {"run": (b"test", False)},
        {"run": (b"text", True)},
        {"run": "text"},
        {"lib": {"link": "run"}},
        {"lib": {"other": "../run"}},
        {"new": {}},
    ],
)
def test_content_names_links_and_execute_bits_change_the_digest(tmp_path, change):
    assert digest(build(tmp_path / "a", SAMPLE)) != digest(build(tmp_path / "b", {**SAMPLE, **change}))


def test_times_and_other_mode_bits_change_neither_digest_nor_archive(tmp_path):
    first, second = build(tmp_path / "a", SAMPLE), build(tmp_path / "b", dict(reversed(SAMPLE.items())))
    os.utime(second / "run", (10**9, 10**9))
    (second / "run").chmod(0o666)
    assert (digest(first), packed(first).getvalue()) == (digest(second), packed(second).getvalue())


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "members",
    [
        [("../outside/new", archives.PLAIN, "x")],
        [("{outside}/new", archives.PLAIN, "x")],
        [("a", archives.FOLDER, ""), ("a/../../outside/new", archives.PLAIN, "x")],
        [("..", archives.FOLDER, "")],
        [("a", archives.LINK, "../outside"), ("a/new", archives.PLAIN, "x")],
        [("a", archives.LINK, "../outside"), ("a", archives.FOLDER, ""), ("a/new", archives.PLAIN, "x")],
        [("a", archives.LINK, "../outside/kept"), ("a", archives.PLAIN, "x")],
        [("a", archives.LINK, "../outside/new"), ("a", archives.PLAIN, "x")],
    ],
)
def test_an_archive_cannot_write_outside_its_folder(tmp_path, members):
    content = {"kept": (b"kept", False)}
    outside, target = build(tmp_path / "outside", content), build(tmp_path / "target", {})
    with pytest.raises((SandboxError, FileExistsError)):
        trees.unpack(archive_of(*((name.format(outside=outside), *rest) for name, *rest in members)), str(target))
    assert read_back(outside) == content


def test_an_archive_cannot_make_a_set_uid_or_world_writable_file(tmp_path):
    trees.unpack(archive_of(("tool", stat.S_IFREG | 0o6777, "x")), str(tmp_path))
    assert stat.S_IMODE((tmp_path / "tool").stat().st_mode) == 0o755


def test_an_archive_with_another_digest_is_not_installed(tmp_path):
    tree = trees.Tree(str(tmp_path / "code"), "0" * 32, lambda _digest: archive_of(("run", archives.PLAIN, "x")))
    with pytest.raises(SandboxError, match="changed"):
        tree.apply(None)
    assert list(tmp_path.iterdir()) == []
