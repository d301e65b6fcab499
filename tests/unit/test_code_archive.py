from __future__ import annotations

import io
import os
import zipfile

import pytest
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.code import code_archive


@pytest.fixture
def code(tmp_path):
    folder = tmp_path.resolve() / "code"
    (folder / "lib").mkdir(parents=True)
    (folder / "agent.py").write_text("pass\n")
    return folder


def members(folder):
    stream = io.BytesIO()
    code_archive(str(folder), []).write(stream)
    with zipfile.ZipFile(stream) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_history_and_caches_neither_travel_nor_change_the_digest(code):
    before = code_archive(str(code), []).digest
    for skipped in (code / ".git", code / "lib" / "__pycache__"):
        skipped.mkdir()
        (skipped / "file").touch()
    assert members(code) == {"agent.py": b"pass\n", "lib": b""}
    assert code_archive(str(code), []).digest == before


def test_a_link_travels_as_a_link_never_as_the_controllers_file(code):
    private = code.with_name("private")
    private.write_text("the controller's own")
    (code / "lib" / "inner").symlink_to("../agent.py")
    (code / "absolute").symlink_to(private)
    sent = members(code)
    assert (sent["lib/inner"], sent["absolute"]) == (b"../agent.py", bytes(private))


@pytest.mark.parametrize("target", ["../..", "../../private", "a/../../../private"])
def test_a_link_that_climbs_out_is_refused(code, target):
    (code / "lib" / "out").symlink_to(target)
    with pytest.raises(ValueError, match="'lib/out', which leads out"):
        code_archive(str(code), [])


@pytest.mark.parametrize("name", ["missing", "agent.py"])
def test_code_must_be_a_folder(code, name):
    with pytest.raises(ValueError, match=f"is not a folder.*{name}"):
        code_archive(str(code / name), [])


def test_code_may_lie_beside_the_inventory_but_not_around_it(code):
    assert code_archive(str(code), [f"{code}-inventory", f"{code}.yml"]).digest
    with pytest.raises(ValueError, match="holds your inventory"):
        code_archive(str(code), [str(code / "lib" / "hosts.yml")])


def test_code_may_not_lie_where_ansible_searches_for_inventory(code):
    with pytest.raises(ValueError, match="lies in an inventory folder"):
        code_archive(str(code / "lib"), [str(code.parent)])


@pytest.mark.parametrize("passed_over", [".agents", "group_vars", "files"])
def test_code_may_lie_in_a_part_of_the_inventory_that_ansible_passes_over(code, monkeypatch, passed_over):
    monkeypatch.setattr("ansible.constants.INVENTORY_IGNORE_PATTERNS", ["^files$"])
    (folder := code / passed_over / "agent").mkdir(parents=True)
    assert code_archive(str(folder), [str(code)]).digest


def test_a_pipe_is_refused_by_name(code):
    os.mkfifo(code / "pipe")
    with pytest.raises(ValueError, match="'pipe', which is not a file"):
        code_archive(str(code), [])


def test_a_name_that_is_not_utf8_is_refused(code):
    (code / os.fsdecode(b"caf\xe9")).touch()
    with pytest.raises(ValueError, match="not UTF-8"):
        code_archive(str(code), [])
