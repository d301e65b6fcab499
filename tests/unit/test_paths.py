from __future__ import annotations

import os

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.paths import clean_path, is_within
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.trusted_paths import open_trusted
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("typed", "clean"),
    [("/", "/"), ("//srv/./a//", "/srv/a"), ("/a b/%é$'", "/a b/%é$'"), ("/a/..b/...", "/a/..b/...")],
)
def test_a_path_gets_its_normal_form(typed, clean):
    assert clean_path(typed) == clean


@pytest.mark.parametrize(
    "typed", ["", "srv", "./srv", "~/srv", " /srv", "/srv/../etc", "/srv/..", "/a\nb", "/a\0b", "/a\x7f", "/a\udcff"]
)
def test_a_relative_or_unbindable_path_is_refused(typed):
    with pytest.raises(ValueError, match=r"absolute|'\.\.'|control character"):
        clean_path(typed)


@given(st.lists(st.sampled_from(["", ".", "a", "b c", "..."])))
def test_cleaning_keeps_the_meaning(parts):
    typed = "/top/" + "/".join(parts)
    assert clean_path(typed) == os.path.normpath(typed)


@pytest.mark.parametrize(
    ("path", "folder", "within"),
    [("/a", "/a", True), ("/a/b", "/a", True), ("/a", "/", True), ("/ab", "/a", False), ("/a", "/a/b", False)],
)
def test_within_goes_by_whole_names(path, folder, within):
    assert is_within(path, folder) is within


@pytest.fixture
def shared(tmp_path):
    """A folder in which anybody could plant a link, whoever runs the tests."""
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "file").touch()
    (tmp_path / "link").symlink_to("real")
    tmp_path.chmod(0o777)
    return tmp_path.resolve()


def test_a_real_path_is_opened(shared):
    opened = open_trusted(f"{shared}//real/./file")
    assert os.path.samestat(os.fstat(opened.fd), (shared / "real" / "file").stat())
    os.close(opened.fd)
    assert (opened.path, opened.links, opened.is_root_only) == (f"{shared}/real/file", [], False)


@pytest.mark.parametrize("path", ["link", "link/file"])
def test_a_link_that_anybody_could_have_planted_is_refused_by_name(shared, path):
    with pytest.raises(SandboxError, match=f"^{shared}/link is a link"):
        open_trusted(f"{shared}/{path}")


def test_a_link_beneath_a_folder_that_anybody_could_replace_is_refused(shared):
    (shared / "real").chmod(0o755)
    (shared / "real" / "inner").symlink_to("file")
    with pytest.raises(SandboxError, match="inner is a link"):
        open_trusted(f"{shared}/real/inner")


@pytest.mark.skipif(not os.path.islink("/proc/self") or os.stat("/").st_uid != 0, reason="needs a link of root's")
def test_a_link_of_roots_is_followed_and_recorded():
    opened = open_trusted("/proc/self/status")
    os.close(opened.fd)
    assert (opened.path, opened.links) == (f"/proc/{os.getpid()}/status", [("/proc/self", str(os.getpid()))])


@pytest.mark.parametrize(
    ("path", "error"),
    [("real/missing", FileNotFoundError), ("real/file/x", NotADirectoryError), ("link", SandboxError)],
)
def test_a_failure_leaves_no_descriptor_open(shared, path, error):
    before = os.listdir("/proc/self/fd")
    with pytest.raises(error):
        open_trusted(f"{shared}/{path}")
    assert os.listdir("/proc/self/fd") == before
