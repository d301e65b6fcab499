"""No tarball reaches outside its folder, and no file is used unless it has its digest."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import tarfile
import tempfile
from pathlib import Path

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.images.containers import (
    copy_without_names,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.images.sources import fetch
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.images.unpacking import unpack
from hypothesis import given
from hypothesis import strategies as st

FILE, FOLDER, LINK, HARD = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def pack(path, entries, mode=0o6755, compression=""):
    """Each entry is a name, a type, and the content or the link's target."""
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, kind, text in entries:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.uid, member.mtime = kind, mode, 4321, 1234
            member.size, member.linkname = (len(text), "") if kind == FILE else (0, text)
            archive.addfile(member, io.BytesIO(text.encode()) if kind == FILE else None)
    return str(path)


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_root_file_system_arrives_without_its_privileges(tmp_path, compression):
    entries = [
        ("./usr/bin/sh", FILE, "old"),
        ("/usr/bin/sh", FILE, "new"),
        ("bin", LINK, "/usr/bin"),
        ("usr/bin/ash", HARD, "./usr/bin/sh"),
    ]
    entries += [("dev/sda", tarfile.BLKTYPE, ""), ("run/pipe", tarfile.FIFOTYPE, "")]
    unpack(pack(tmp_path / "in", entries, compression=compression), str(root := tmp_path / "root"))
    found = (root / "usr/bin/ash").stat()
    assert ((root / "usr/bin/ash").read_text(), os.readlink(root / "bin")) == ("new", "/usr/bin")
    assert (found.st_mode & 0o7777, found.st_uid, found.st_nlink, found.st_mtime) == (0o755, os.getuid(), 2, 1234)
    assert sorted(os.listdir(root)) == ["bin", "usr"]


@pytest.mark.parametrize(
    ("entries", "fault"),
    [
        ([("usr/../../x", FILE, "")], "leads out of its folder"),
        ([("up", LINK, ".."), ("up/x", FILE, "")], "is then used as a folder"),
        ([("up", LINK, ".."), ("up", FOLDER, "")], "is then used as a folder"),
        ([("a", FOLDER, ""), ("a", LINK, "..")], "would replace a folder"),
        ([("x", HARD, "../in")], "leads out of its folder"),
        ([("up", LINK, ".."), ("x", HARD, "up/in")], "not in the archive"),
    ],
)
def test_an_entry_that_would_leave_is_named(tmp_path, entries, fault):
    with pytest.raises(SandboxError, match=fault):
        unpack(pack(tmp_path / "in", entries), str(tmp_path / "root"))


@pytest.mark.parametrize("cut", [0, 30, -2000])
def test_what_is_no_whole_tarball_is_refused(tmp_path, cut):
    whole = Path(pack(tmp_path / "in", [("usr/x", FILE, os.urandom(50000).hex())], compression="gz")).read_bytes()
    (tmp_path / "in").write_bytes(whole[:cut])
    with pytest.raises(SandboxError, match="cannot be read as a tarball"):
        unpack(str(tmp_path / "in"), str(tmp_path / "root"))


NAMES = st.lists(st.sampled_from(["a", "b", "a", "b", ".", "..", "victim"]), min_size=1, max_size=3).map("/".join)
TARGETS = st.sampled_from(["..", "../victim", "TOP/one/two", "TOP/one/two/victim", "a", "b", "a/victim"])


@given(st.lists(st.tuples(NAMES, st.sampled_from([FILE, FOLDER, LINK, LINK, HARD]), TARGETS), max_size=5))
def test_nothing_outside_the_folder_ever_changes(entries):
    with tempfile.TemporaryDirectory() as top:
        # Deep enough that even a faulty unpacker stays in the test's own folder.
        (around := Path(top, "one/two/three/four")).mkdir(parents=True)
        (around / "victim").write_text("safe")
        tarball = pack(
            Path(top, "in"),
            [(name, kind, text.replace("TOP/one/two", str(around))) for name, kind, text in entries],
            mode=0o777,
        )

        def outside():
            paths = (path for path in Path(top).rglob("*") if "root" not in path.relative_to(top).parts)
            return {
                path: (path.lstat().st_mode, path.is_file() and (path.read_bytes(), path.stat().st_nlink))
                for path in paths
            }

        before = outside()
        with contextlib.suppress(SandboxError):
            unpack(tarball, str(around / "root"))
        assert outside() == before


def test_a_file_must_have_its_digest(tmp_path):
    (tmp_path / "in").write_text("content")
    digest = hashlib.sha256(b"content").hexdigest()
    fetch({"file": str(tmp_path / "in"), "sha256": digest}, str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_text() == "content"
    with pytest.raises(SandboxError, match=f"has the digest {digest}, not 000"):
        fetch({"file": str(tmp_path / "in"), "sha256": "0" * 64}, str(tmp_path / "other"))


@pytest.mark.parametrize(
    ("make", "cause"), [(os.mkfifo, "not a plain file"), (os.mkdir, "Is a directory"), (str, "No such file")]
)
def test_only_a_plain_file_is_fetched(tmp_path, make, cause):
    make(tmp_path / "in")
    with pytest.raises(SandboxError, match=cause):
        fetch({"file": str(tmp_path / "in"), "sha256": "0" * 64}, str(tmp_path / "copy"))


def test_a_saved_image_cannot_take_a_name_of_the_hosts(tmp_path):
    manifest = json.dumps([{"Config": "c", "RepoTags": ["postgres:latest"], "Layers": ["l"]}])
    names = [(name, FILE, "postgres") for name in ("repositories", "./index.json")]
    assert copy_without_names(
        pack(tmp_path / "in", [("manifest.json", FILE, manifest), ("l", FILE, "layer"), *names]), str(tmp_path / "out")
    )
    with tarfile.open(tmp_path / "out") as copy:
        assert json.load(copy.extractfile("manifest.json")) == [{"Config": "c", "RepoTags": None, "Layers": ["l"]}]
        assert copy.extractfile("l").read() == b"layer"
    assert b"postgres" not in (tmp_path / "out").read_bytes()


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("manifest.json", "[{}, {}]", "exactly one image"),
        ("manifest.json", "{", "cannot be read"),
        ("oci-layout", "", "OCI"),
    ],
)
def test_other_archives_of_images_are_refused(tmp_path, name, text, fault):
    with pytest.raises(SandboxError, match=fault):
        copy_without_names(pack(tmp_path / "in", [(name, FILE, text)]), str(tmp_path / "out"))
