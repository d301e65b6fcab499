"""What the host's code parses and escapes, and what it may import."""

from __future__ import annotations

import os
import subprocess

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged.denials import parse_denial
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged.folders import (
    hand_over,
    put_link,
    put_text,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged.git_wrapper import wrapper_text
from ansible_collections.aiagent.sandbox.plugins.module_utils._state import log_files
from hypothesis import given
from hypothesis import strategies as st

NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\n\0"), max_size=12)


@given(
    NAMES,
    st.sampled_from(["agent-sandbox.bot", "agent-sandbox.bot.602", "agent-sandbox.bottle", "agent-sandbox-probe"]),
)
def test_a_denial_belongs_to_the_agent_that_the_kernel_names(name, tag):
    message = f"3 duplicate reports for Sandbox: node(12) deny(1) file-write-create /{name}\n{tag}"
    assert parse_denial(message, "bot") == (
        {"path": f"/{name}", "access": "write"} if tag.split(".")[1:2] == ["bot"] else None
    )


def test_a_path_cannot_put_a_denial_under_another_agent():
    assert (
        parse_denial("Sandbox: a(1) deny(1) file-read-data /x\nagent-sandbox.bot\nagent-sandbox.other", "bot") is None
    )


@pytest.mark.parametrize(
    ("text", "ago"),
    [("7 days ago", 604800), ("-90s", 90), ("1 hour ago", 3600), ("-5min", 300), ("2 weeks ago", 1209600)],
)
def test_since_counts_back(text, ago):
    assert log_files.parse_since(text, 2e9) == 2e9 - ago


@given(
    st.text(max_size=12) | st.from_regex(r"-?[0-9]{1,12} ?[a-z]{1,5}( ago)?|[0-9]{4}-[0-9]{2}-[0-9]{2}", fullmatch=True)
)
def test_since_is_a_time_or_one_clear_error(text):
    try:
        assert log_files.parse_since(text, 2e9) >= 0
    except SandboxError as error:
        assert "2 hours ago" in str(error)


def test_a_log_keeps_its_last_lines_in_bounded_space(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(log_files, "MOST_BYTES", 1000)
    writer = log_files.LogWriter(path := str(tmp_path / "log"))
    for data in (*(b"%d\nli" % number for number in range(200)), b"\x1b[2J\xff", b""):
        writer.feed(data)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 2200
    log_files.show_log(path, 2, follow=False, as_json=False)
    assert [line.split()[1] for line in capfd.readouterr().out.splitlines()] == ["li199", "li\\x1b[2J\ufffd"]


@pytest.mark.skipif(os.getuid() != os.getgid(), reason="an instance's uid is also its gid")
def test_root_follows_no_link_in_an_agents_home(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    home.mkdir(), outside.mkdir()
    for name in ("folder", "file"):
        (home / name).symlink_to(outside if name == "folder" else outside / name)
    for relative in ("folder/a", "file"):
        put_text(str(home), relative, "text", os.getuid())
        assert (home / relative).read_text() == "text"
    put_link(str(home), "folder/a/link", "/target", os.getuid())
    assert os.readlink(home / "folder/a/link") == "/target" and not list(outside.iterdir())


def test_root_hands_nothing_over_by_way_of_a_link(tmp_path, monkeypatch):
    home, given = tmp_path / "another's" / "home", set()
    (home / "sub").mkdir(parents=True), (home / "sub" / "file").touch()
    (tmp_path / "planted").symlink_to(home.parent)
    monkeypatch.setattr(os, "fchown", lambda fd, _uid, _gid: given.add(os.fstat(fd).st_ino))
    assert hand_over(top := f"{tmp_path}/planted/home", [os.getuid()], 1, 1) == [top] and not given
    assert hand_over(f"{tmp_path}/gone/home", [os.getuid()], 1, 1) == []
    assert hand_over(str(home), [os.getuid()], 1, 1) == []
    assert given == {path.stat().st_ino for path in (home, home / "sub", home / "sub" / "file")}


@pytest.mark.parametrize("name", ["app", "it's $(a) *\"[x]"])
def test_the_git_wrapper_redirects_only_the_shared_work_tree(tmp_path, name):
    tree, private, wrapper = tmp_path / name, tmp_path / f"{name}.private", tmp_path / "bin" / "git"
    subprocess.run(["git", "init", "-q", "--bare", private], check=True)
    (tree / "sub").mkdir(parents=True), wrapper.parent.mkdir()
    wrapper.write_text(wrapper_text({str(tree): str(private)}))
    wrapper.chmod(0o755)

    def git(*words, cwd):
        return subprocess.check_output(
            ["git", *words], cwd=cwd, env={"PATH": f"{wrapper.parent}:/usr/bin"}, text=True
        ).strip()

    assert git("rev-parse", "--absolute-git-dir", cwd=tree / "sub") == str(private)
    assert git("-c", "a.b=c", "-C", name, "rev-parse", "--absolute-git-dir", cwd=tmp_path) == str(private)
    git("init", "-q", "inner", cwd=tree)
    assert git("rev-parse", "--absolute-git-dir", cwd=tree / "inner") == str(tree / "inner" / ".git")
