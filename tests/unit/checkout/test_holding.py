"""Files that tools run by themselves wait for the user. Nothing is mounted here: a copy is written by its own path."""

from __future__ import annotations

import io
import json
import os
import random
import re
import sys
import time

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli import commands
from ansible_collections.aiagent.sandbox.plugins.module_utils._git import state_folder
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.holding import baseline, diffs
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.holding.decisions import Decisions, Proposal
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.holding.rules import Rules
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.holding.search import Search
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.holding.store import Store
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.holding.tree import FILE, Tree, Version
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._system import portable

from tests.unit.checkout.runs import Run, accept_all, run, sh, waiting

USERS = "mkdir -p .vscode pkg; for each in .envrc .vscode/tasks.json pkg/.npmrc; do echo mine >$each; done\n"
INSIDE = "/sandbox/git"


@pytest.fixture
def folder(home):
    """No repository, with three held files of the user's."""
    (home / "folder").mkdir()
    sh(home / "folder", USERS)
    return home / "folder"


@pytest.fixture
def tracked(app):
    sh(app, USERS + "git add -A; git commit -qm Settings")
    return app


def content_of(root):
    paths = [path for path in root.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file())]
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else (path.read_bytes(), os.access(path, 1))
        for path in paths
    }


def agent(root, script, **options):
    running = Run(root, **options)
    sh(root, script)
    return running.end()


def copy_of(running, name):
    return next(mount.source for mount in running.prepared.mounts if mount.target == str(running.root / name))


@pytest.mark.parametrize(
    ("script", "held"),
    [
        ("echo new >>.envrc; touch -d 2001-01-01 .envrc", [".envrc"]),
        ("chmod +x .envrc", [".envrc"]),
        ("rm -r .vscode .envrc", [".envrc", ".vscode/tasks.json"]),
        ("echo new >.mcp.json; echo new >pkg/.ENVRC", [".mcp.json", "pkg/.ENVRC"]),
        ("mkdir -p .Claude/hooks; echo new >.Claude/hooks/go; chmod 500 .Claude/hooks", [".Claude/hooks/go"]),
        ("mkdir .opencode .qwen; touch .opencode/a.ts .qwen/settings.json", [".opencode/a.ts", ".qwen/settings.json"]),
        ("mkdir .github .openclaw; touch .github/mcp.json .openclaw/a.js", [".github/mcp.json", ".openclaw/a.js"]),
        ("mkdir x; echo new >x/settings.json; mv x pkg/.claude", ["pkg/.claude/settings.json"]),
        ("ln -s /tmp .claude; rm .envrc; ln -s /etc/hostname .envrc", [".claude", ".envrc"]),
        ("rm -r .vscode; ln -s pkg .vscode", [".vscode", ".vscode/tasks.json"]),
        ("ln .envrc other; echo new >other; rm other", [".envrc"]),
        ("rm .envrc; mkdir .envrc; echo new >.envrc/x", [".envrc", ".envrc/x"]),
        ("echo new >pkg/.npmrc; chmod 0 pkg", ["pkg/.npmrc"]),
    ],
)
def test_a_change_waits_and_then_takes_effect_exactly(folder, script, held):
    before, running = content_of(folder), Run(folder)
    sh(folder, script)
    agents = None if "chmod 0" in script else content_of(folder)
    assert "agent-sandbox accept" in running.end()
    assert (content_of(folder), sorted(waiting(folder))) == (before, held)
    accept_all(folder)
    assert agents in (None, content_of(folder)) and waiting(folder) == {}
    assert agent(folder, "true") == ""


def test_any_sequence_of_edits_leaves_the_users_files(folder):
    chance, before = random.Random(18), content_of(folder)
    names = [".envrc", ".vscode", ".vscode/tasks.json", ".vscode/a", "pkg/.npmrc", "pkg/.exrc", ".mcp.json"]
    steps = ["echo {2} >{0}", "rm -r {0}", "mkdir -p {0}", "mv -T {0} {1}", "ln -sfnT /none {0}", "ln -T {0} {1}"]
    for _round in range(10):
        script = [chance.choice(steps).format(*chance.sample(names, 2), chance.random()) for _step in range(6)]
        notes = agent(folder, "".join(f"{step} 2>/dev/null || true\n" for step in script))
        assert "IN EFFECT" not in notes, script
        sh(folder, "rm -rf .*.from-agent* */*.from-agent* */.*.from-agent* .vscode/*.from-agent*")
        assert content_of(folder) == before, script


def test_what_cannot_be_stored_is_renamed(folder):
    notes = agent(folder, "mkfifo .mcp.json; truncate -s 9M .envrc")
    assert "through them: .envrc.from-agent, .mcp.json.from-agent" in notes
    assert ((folder / ".envrc").read_text(), (folder / ".envrc.from-agent").stat().st_size) == ("mine\n", 9 << 20)


def test_a_deleted_project_folder_is_not_brought_back(folder):
    assert agent(folder, "rm -r pkg") == "" and not (folder / "pkg").exists()


def test_the_target_of_a_users_link_is_held(folder):
    sh(folder, "mkdir config; echo mine | tee config/settings.json >real; ln -s config .claude; ln -s real .exrc")
    agent(folder, "echo new | tee config/settings.json >real")
    assert waiting(folder) == {"config/settings.json": "new", "real": "new"}
    assert sh(folder, "cat .claude/settings.json .exrc") == "mine\nmine"


def test_a_policy_adds_to_the_lists_and_makes_exceptions(folder):
    rules = Rules(hold=["./Makefile", "!.npmrc"], report=["*.tf"])
    notes = agent(folder, "echo new | tee Makefile pkg/Makefile pkg/.npmrc >main.tf", rules=rules)
    assert waiting(folder) == {"Makefile": "new"} and "agents: main.tf, pkg/.npmrc\n" in notes


@pytest.mark.parametrize("private_git", [True, False])
def test_a_commit_does_not_put_it_into_effect_and_is_named(tracked, private_git):
    running = Run(tracked, private_git=private_git)
    script = "echo new >.envrc; git commit -qam Change"
    running(script) if private_git else sh(tracked, script)
    assert "read them first: .envrc" in running.end()
    assert (sh(tracked, "cat .envrc; git show HEAD:.envrc"), waiting(tracked)) == ("mine\nnew", {".envrc": "new"})
    accept_all(tracked)
    assert sh(tracked, "git status -s") == ""


def test_what_is_only_in_git_is_named_too(tracked):
    script = """git switch -qc side; echo new >.exrc; git add .exrc; git commit -qm Side; git switch -q main
        echo new >.vimrc; git add .vimrc; rm .vimrc"""
    assert run(tracked, script).endswith("read them first: .exrc, .vimrc")


def test_the_users_own_switch_is_not_held_back_but_the_agents_is(tracked):
    sh(tracked, "git switch -qc side; echo side >pkg/.npmrc; git commit -qam Side; git switch -q main")
    assert "accept" not in agent(tracked, "git switch -q side")
    other = Run(tracked)
    run(tracked, "git switch -q main")
    sh(tracked, "echo mine >pkg/.npmrc")
    other.end()
    assert (waiting(tracked), sh(tracked, "cat pkg/.npmrc")) == ({"pkg/.npmrc": "mine"}, "side")


def test_a_work_tree_keeps_the_users_own_versions(tracked):
    assert run(tracked, "git worktree add -q trees/topic") == ""
    assert sh(tracked / "trees/topic", "git status -s") == ""


def test_the_start_does_not_wait_for_the_search(tracked, monkeypatch):
    sh(tracked, "mkdir old; echo mine >old/.envrc")
    time.sleep(0.011)  # File times advance in ticks.
    monkeypatch.setattr(baseline, "FIRST_ENTRIES", 1)
    monkeypatch.setattr(baseline.Baseline, "continue_in_background", lambda _self: None)
    run(tracked, "echo new >pkg/.npmrc; mkdir made; echo new >made/.envrc; git add -A pkg made; git commit -qm New")
    assert waiting(tracked) == {"made/.envrc": "new", "pkg/.npmrc": "new"}
    assert sh(tracked, "cat pkg/.npmrc old/.envrc") == "mine\nmine"
    run(tracked, "git checkout -q made")
    assert not (tracked / "made/.envrc").exists()


@pytest.mark.parametrize("next_step", [lambda root: Run(root).end(), waiting], ids=["run", "accept"])
def test_it_holds_after_a_power_cut(folder, alarm, next_step):
    running = Run(folder, inside=INSIDE)
    sh(folder, f"echo new | tee pkg/.npmrc >{copy_of(running, '.vscode')}/tasks.json")
    sh(folder, f"git init -q lib; git -C lib config core.fsmonitor {alarm}")
    running.lose_power()
    next_step(folder)
    assert sh(folder, "cat pkg/.npmrc .vscode/tasks.json") == "mine\nmine"
    Run(folder).end()
    assert sorted(waiting(folder)) == [".vscode/tasks.json", "lib/.git/config", "pkg/.npmrc"]


def test_an_edit_after_the_reboot_is_the_users(folder, monkeypatch):
    running = Run(folder)
    sh(folder, "echo new >.envrc; sleep 0.011")
    running.lose_power()
    booted_at = time.time_ns()
    monkeypatch.setattr(portable, "current_boot", lambda: ("another", booted_at))
    sh(folder, "sleep 0.011; echo later >pkg/.npmrc")
    assert (waiting(folder), sh(folder, "cat pkg/.npmrc")) == ({".envrc": "new"}, "later")


def test_a_second_run_does_not_take_the_first_ones_change_for_the_users(folder):
    first = Run(folder)
    sh(folder, "echo new >pkg/.npmrc")
    second = Run(folder)
    first.lose_power()
    second.end()
    assert (waiting(folder), sh(folder, "cat pkg/.npmrc")) == ({"pkg/.npmrc": "new"}, "mine")


def test_under_a_copy_each_side_keeps_its_own(folder):
    sh(folder, "mkdir -p .claude/rules; echo mine >.claude/notes")
    running = Run(folder, inside=INSIDE)
    assert copy_of(running, ".claude/rules") == str(folder / ".claude/rules")
    sh(folder, f"echo new >{copy_of(running, '.envrc')}; echo later | tee .envrc >.vscode/tasks.json")
    sh(copy_of(running, ".claude"), "echo new | tee notes >settings.local.json; mkdir plans; echo new >plans/a")
    running.end()
    assert waiting(folder) == {".claude/settings.local.json": "new", ".envrc": "new"}
    assert sh(folder, "cat .envrc .vscode/tasks.json .claude/notes .claude/plans/a") == "later\nlater\nnew\nnew"
    running = Run(folder, inside=INSIDE)
    assert sh(folder, f"cat {copy_of(running, '.envrc')} {copy_of(running, '.claude')}/*.json") == "new\nnew"
    sh(folder, f"echo later >{copy_of(running, '.envrc')}")
    running.end()
    assert list(waiting(folder)) == [".claude/settings.local.json"]


def test_a_hidden_file_is_never_copied(folder):
    sh(folder, "echo secret >.vscode/.env")
    running = Run(folder, inside=INSIDE, hide=[".env*"])
    assert os.listdir(copy_of(running, ".vscode")) == ["tasks.json"]
    assert str(folder / ".envrc") not in [mount.target for mount in running.prepared.mounts]
    assert running.end() == "" and (folder / ".vscode/.env").exists()


def test_nor_for_another_run_that_shares_the_copy(folder):
    sh(folder, "echo secret >.vscode/key")
    runs = [Run(folder, inside=INSIDE, hide=hide) for hide in ([], ["key"], [])]
    assert os.listdir(copy_of(runs[1], ".vscode")) == ["tasks.json"]
    assert [each.end() for each in runs] == [""] * 3 and (folder / ".vscode/key").exists()


def test_a_copy_leaves_a_read_only_subfolder_read_only(app):
    sh(app, "mkdir -p .claude/git-hooks; git config core.hooksPath .claude/git-hooks")
    running = Run(app, inside=INSIDE)
    assert running.session.held.copied == [".claude"]
    assert [mount.write for mount in running.prepared.mounts if mount.target.endswith("/git-hooks")] == [False]
    running.end()


def test_only_files_that_git_need_not_replace_are_mounted_on(tracked):
    sh(
        tracked,
        "touch .exrc .vimrc .yarnrc; echo .exrc >.gitignore; git add .yarnrc; git commit -qm Yarn; git branch a @~",
    )
    running = Run(tracked, inside=INSIDE)
    assert sorted(running.session.held.copied) == [".envrc", ".exrc", ".vscode"]
    running.end()


def test_what_an_earlier_release_renamed_becomes_pending(folder):
    sh(
        folder,
        "git init -q a/b/lib; echo '[alias]' >a/b/lib/.git/config.from-agent; touch notes.from-agent; sleep 0.011",
    )
    agent(folder, "true")
    assert waiting(folder) == {"a/b/lib/.git/config": "[alias]"} and (folder / "notes.from-agent").exists()


def test_accept_takes_the_bytes_that_were_shown(home, folder):
    agent(folder, "echo shown | tee .envrc >pkg/.npmrc")
    decisions = Decisions(str(home), str(folder))
    envrc, npmrc = decisions.proposals()
    agent(folder, "echo swapped >.envrc")
    decisions.accept(envrc)
    assert (sh(folder, "cat .envrc"), waiting(folder)[".envrc"]) == ("shown", "swapped")
    sh(folder, "echo later >pkg/.npmrc")
    with pytest.raises(SandboxError, match="changed since its diff"):
        decisions.accept(npmrc)


def test_no_planted_link_is_followed(home, folder):
    agent(folder, "mkdir out; echo new >out/.envrc")
    sh(folder, "mkdir ~/elsewhere; echo secret >~/elsewhere/.npmrc; rmdir out; ln -s ~/elsewhere out")
    with pytest.raises(SandboxError, match="a link or a file"):
        accept_all(folder)
    assert os.listdir(home / "elsewhere") == [".npmrc"] and Tree(str(folder)).read("out/.npmrc") == (None, b"")


def test_a_missing_home_has_a_private_stand_in(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(state_folder, "SPARE_PARENT", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path / "missing"))
    options = {"is_shareable": lambda path: path.startswith(str(folder))}
    agent(folder, "echo new >.envrc", **options)
    assert (waiting(folder), sh(folder, "cat .envrc")) == ({".envrc": "new"}, "mine")
    with pytest.raises(SandboxError, match="lies in a workspace"):
        Run(folder)
    sh(tmp_path, "chmod g+w agent-sandbox-home-*")
    with pytest.raises(SandboxError, match="not a private folder"):
        Run(folder, **options)


def guard(running, path):
    """Do what the watcher does on a change, and return the paths that would be mounted on."""
    mounts = []
    running.session.guard_held(path, mounts.extend)
    return [os.path.relpath(mount.target, running.root) for mount in mounts]


@pytest.mark.parametrize(
    ("script", "path", "is_copied"),
    [
        ("echo new >pkg/.npmrc", "pkg/.npmrc", True),
        ("mkdir pkg/.zed; echo new >pkg/.zed/tasks.json", "pkg/.zed/tasks.json", True),
        ("rm -r pkg; git init -q pkg; echo new >pkg/.envrc", "pkg/.envrc", True),
        ("mkdir -p .github/hooks; echo new >.github/hooks/go", ".github/hooks/go", True),
        ("mkdir made; echo new >made/.envrc", "made/.envrc", False),
        ("mv pkg moved", "moved/.npmrc", False),
    ],
)
def test_a_deep_file_gets_a_copy_only_in_a_folder_of_the_users(tracked, script, path, is_copied):
    running = Run(tracked, inside=INSIDE)
    sh(tracked, script)
    written = (tracked / path).read_text()
    assert guard(running, path) == ([path] if is_copied else [])
    assert ((tracked / path).read_text() != written) == is_copied
    running.end()
    assert waiting(tracked)[path] == written.strip() and not list(tracked.rglob("HELD-*"))


def test_no_link_is_followed_to_a_deep_file(home, folder):
    running = Run(folder, inside=INSIDE)
    sh(folder, "echo new >pkg/.npmrc")
    guard(running, "pkg/.npmrc")
    sh(folder, "mkdir ~/elsewhere; echo secret >~/elsewhere/.npmrc; mv pkg old; ln -s ~/elsewhere pkg")
    guard(running, "pkg/.npmrc")
    with pytest.raises(NotADirectoryError):
        Tree(str(folder)).overwrite("pkg/.npmrc", Version.of(FILE, 0o644, b""), b"")
    running.end()
    assert content_of(home / "elsewhere") == {".npmrc": (b"secret\n", False)}
    assert "secret" not in waiting(folder).values()


def test_a_search_changes_no_mode_through_a_link(home, folder):
    search = Search(str(folder), Rules(), 0, lambda _path: True)
    search.step()
    sh(folder, "touch ~/private; chmod 600 ~/private; rm -r pkg; ln -s ~/private pkg")
    search.finish()
    assert (home / "private").stat().st_mode & 0o777 == 0o600


def test_the_agents_switch_does_not_pass_for_the_users_after_an_exchange(tracked):
    running = Run(tracked)
    running("git switch -qc side; echo new >pkg/.npmrc; git commit -qam Side; git switch -q main")
    running.exchange()
    running("git merge -q side")
    running.exchange()
    running.end()
    assert (waiting(tracked), sh(tracked, "cat pkg/.npmrc")) == ({"pkg/.npmrc": "new"}, "mine")


def test_a_replaced_pending_version_is_pointed_out(folder):
    agent(folder, "echo perhaps mine >pkg/.npmrc")
    kept = re.search(r"pkg/.npmrc, which may be yours, .*: (.*)", agent(folder, "echo new >pkg/.npmrc"))[1]
    assert sh(folder, f"cat {kept}") == "perhaps mine"


def test_a_nested_repository_loses_only_the_commands_of_this_run(folder, alarm):
    sh(folder, "git init -q a/b/own; git -C a/b/own config core.pager mine; mkdir -p a/b/own/.git/hooks; sleep 0.011")
    running = Run(folder)
    nested = running.session.nested_guard()

    def check(dot_git):
        for path in nested.files_of(dot_git):
            nested.check(path)

    check("a/b/own/.git")
    sh(folder, f"git init -q --separate-git-dir store new; git -C new config core.fsmonitor {alarm}")
    sh(folder, f"git -C a/b/own config core.fsmonitor {alarm}; cp {alarm} a/b/own/.git/hooks/post-index-change")
    check("a/b/own/.git")
    check("new/.git")
    assert sh(folder, "cat store/config a/b/own/.git/config | grep -o 'fsmonitor\\|mine'") == "mine"
    assert sorted(waiting(folder)) == ["a/b/own/.git/config", "a/b/own/.git/hooks/post-index-change", "store/config"]
    sh(folder, "rm -rf new store")
    running.end()
    assert "store/config" not in waiting(folder)


def test_a_state_of_another_release_is_refused(home, folder):
    with open(Store(str(home), str(folder)).path("state.json"), "w") as file:
        file.write('{"version": 2}')
    with pytest.raises(SandboxError, match="another release"):
        Run(folder)


def test_a_diff_shows_every_byte_and_nothing_raw():
    chance = random.Random(18)
    pieces = [
        b"a",
        b"\n",
        b"\t",
        b"\r",
        b"\x1b[2J",
        b"\0",
        b"\xff",
        b"\xc2\x9b",
        *map(str.encode, "é\u202e\u200b\ufe0f\u3164\u2028"),
    ]
    for _round in range(300):
        content = b"".join(chance.choices(pieces, k=chance.randrange(1, 12)))
        lines = diffs.diff_lines(Proposal("a\x1b\n", "coder", None, b"", Version.of(FILE, 0o644, content), content))
        assert all(each in "\té" or " " <= each <= "~" for each in "".join(lines))
        text = "".join(f"{line[1:]}\n" for line in lines[2:]).removesuffix("\n No newline at end of file\n")
        text = re.sub(r"<U\+(\w+)>", lambda match: chr(int(match[1], 16)), text)
        text = re.sub(r"<0x(\w+)>", lambda match: chr(0xDC00 + int(match[1], 16)), text)
        assert text.encode(errors="surrogateescape") == content


class Platform:
    def is_root(self):
        return False


def test_the_command(home, folder, monkeypatch, capfd):
    def accept(*words, answer=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        return commands.main(Platform(), ["accept", *words], None), capfd.readouterr().out

    monkeypatch.setattr(state_folder, "own_home", lambda: str(home))
    monkeypatch.setenv("PATH", os.environ["PATH"])
    monkeypatch.chdir(folder / "pkg")
    assert accept() == (0, "Nothing is waiting for your approval here.\n")
    agent(folder, "echo new | tee .envrc .mcp.json >pkg/.npmrc")
    assert accept("--list")[1].split("\n")[::2] == ["changed  ../.envrc (coder)", "changed  .npmrc (coder)"]
    assert [each["change"] for each in json.loads(accept("--json")[1])["files"]] == ["changed", "new", "changed"]
    assert accept(answer="\n")[0] == 1
    with pytest.raises(SandboxError, match="add --yes") as unanswered:
        accept()
    assert unanswered.value.code == "needs-consent"
    assert capfd.readouterr().err.endswith("[y/N] \n")
    with pytest.raises(SandboxError, match="Nothing is waiting at missing"):
        accept("missing")
    assert len(waiting(folder)) == 3
    assert "\n-mine\n+new\n" in accept(".", answer="y\n")[1]
    assert accept("--discard", "--yes", "../.envrc")[1].endswith("Discarded ../.envrc\n")
    assert (sh(folder, "cat .envrc pkg/.npmrc"), list(waiting(folder))) == ("mine\nnew", [".mcp.json"])


def test_accept_runs_no_git_that_the_agent_put_on_the_users_path(home, app, alarm, monkeypatch):
    running = Run(app)
    sh(app, f"mkdir -p .venv/bin; cp {alarm} .venv/bin/git; echo new >.envrc")
    running.lose_power()
    monkeypatch.setattr(state_folder, "own_home", lambda: str(home))
    monkeypatch.setenv("PATH", f"{app}/.venv/bin:{os.environ['PATH']}")
    monkeypatch.chdir(app)
    assert commands.main(Platform(), ["accept", "--list"], None) == 0
    assert not (app / ".envrc").exists()


def test_a_folder_that_is_moved_away_and_back_keeps_the_users_files(folder):
    running = Run(folder, inside=INSIDE)
    sh(folder, "mv pkg moved")
    running.session.held.guard("pkg/.npmrc", True, True, lambda _mounts: None)
    sh(folder, "mv moved pkg")
    running.end()
    assert (waiting(folder), sh(folder, "cat pkg/.npmrc")) == ({}, "mine")
