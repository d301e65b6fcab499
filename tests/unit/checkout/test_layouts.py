"""Every ordinary layout of repository."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.git import GitMount
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.checkouts import find_root

from tests.lab.repositories import LAYOUTS, SUBMODULES, commit
from tests.unit.checkout.runs import Run, kept, leftovers, run, sh


@pytest.mark.parametrize("script", LAYOUTS.values(), ids=LAYOUTS)
def test_the_agent_commits_and_stages(home, app, script):
    sh(home, script)
    here = home / "here"
    running = Run(here)
    assert running.prepared.notes == []
    assert running("git status -s") == ""
    running(commit("work") + "echo staged >work; git add work")
    history = running("git log --format=%H")
    assert running.end() == ""
    assert sh(here, "git log --format=%H") == history
    assert sh(here, "git status -s; git fsck --no-dangling") == "M  work"
    assert leftovers(home) == []


def test_a_subfolder_leads_to_the_top_if_that_may_be_shared(app):
    deep = app / "a/b"
    deep.mkdir(parents=True)
    assert find_root(str(deep), lambda path: True) == str(app)
    assert find_root(str(deep), lambda path: path != str(app)) == str(deep)
    assert find_root(str(app.parent), lambda path: True) == str(app.parent)


def test_the_mounts_of_a_plain_checkout(app):
    running = Run(app, inside="/in")
    assert running.prepared.mounts == [
        GitMount(f"{app}/.git/objects", "/in/1/objects", False),
        GitMount(running.private, f"{app}/.git", True),
    ]


def test_submodules_from_the_top(home, app):
    sh(home, SUBMODULES)
    running = Run(home / "top")
    running(commit("inner"), within="lib/deep")
    running(commit("middle"), within="lib")
    assert running.end() == ""
    assert sh(home / "top", "git -C lib log -1 --format=%s; git -C lib/deep log -1 --format=%s").split() == [
        "middle",
        "inner",
    ]
    assert leftovers(home) == []


def test_a_submodule_from_within(home, app):
    sh(home, SUBMODULES)
    assert run(home / "top/lib", commit("work")) == ""
    assert sh(home / "top", "git status -s; git -C lib status -s") == "M lib"


@pytest.mark.parametrize("version", [2, 4])
def test_a_submodule_that_is_not_checked_out_cannot_be_planted(home, app, version):
    sh(home, SUBMODULES + f"cd ..; git clone -q top fresh; git -C fresh update-index --index-version {version}")
    assert Run(home / "fresh").protected == ["lib"]


@pytest.mark.parametrize(
    ("mine", "theirs", "is_taken"),
    [("", "", True), ("rm -rf lib", "", True), ("rm -rf lib", "unset GIT_DIR GIT_WORK_TREE; git init -q lib", False)],
    ids=["left in the work tree", "not checked out", "planted"],
)
def test_a_submodule_of_another_branch_comes_with_it(home, app, mine, theirs, is_taken):
    sh(home, f"{SUBMODULES}git switch -qc without HEAD~; {mine}")
    running = Run(home / "top")
    assert (str(home / "top/lib") in running.session.git_dirs()) == (not mine)
    running(f"git merge -q main; {theirs}")
    assert ("your next commit deletes it" not in running.end()) == is_taken
    assert sh(home / "top", "git ls-files lib") == "lib" * is_taken


def test_the_branch_of_another_work_tree_stays(home, app):
    sh(app, "git worktree add -q ../other")
    assert "another work tree" in run(app, "git switch -q other\n" + commit("work"))
    assert sh(home / "other", "git status -s; git log -1 --format=%s") == "two"
    assert (sh(app, "git branch --show-current"), kept(app)) == ("main", {"heads/other": "work"})


def test_a_sparse_checkout_widens(home, app):
    sh(home, LAYOUTS["sparse index"])
    run(home / "here", "git sparse-checkout set out")
    assert sh(home / "here", "git status -s; git sparse-checkout list; git ls-files -t in out").split() == [
        "out",
        "S",
        "in/f",
        "H",
        "out/f",
    ]


def test_a_shallow_fetch_arrives(home, app):
    sh(home, LAYOUTS["shallow"] + "; cd app\n" + commit("three") + commit("four"))
    assert run(home / "here", "git fetch -q --depth 1") == ""
    assert sh(home / "here", "git fsck; git log --format=%s origin/main") == "four"


def test_repositories_beneath_a_plain_folder_are_read_only(home, app):
    sh(
        home,
        "mkdir -p src/team; git clone -q app src/a; git clone -q app src/team/b; git clone -q --bare app src/c.git",
    )
    running = Run(home / "src")
    assert running.protected == ["a/.git", "c.git", "team/b/.git"]
    assert running.end() == ""


def test_the_folder_around_a_bare_repository_and_its_work_trees(home, app):
    sh(home, "git clone -q --bare app all/.bare; cd all; echo gitdir: ./.bare >.git; git worktree add -q main")
    assert Run(home / "all").protected == [".bare", ".git", "main/.git"]
    with pytest.raises(SandboxError, match="one of its work trees"):
        Run(home / "all/.bare/refs")


def test_a_git_directory_in_the_work_tree_is_hidden(home, app):
    sh(home, "mkdir here; git init -q --separate-git-dir here/.store here")
    assert Run(home / "here").prepared.hidden == [f"{home}/here/.store"]


def test_without_git_the_repository_is_read_only(app, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    running = Run(app)
    assert (running.protected, running.end()) == ([".git"], "")


def test_shared_git_shows_the_real_directory_of_a_linked_work_tree(home, app):
    sh(app, "git worktree add -q ../here")
    running = Run(home / "here", private_git=False)
    assert GitMount(f"{app}/.git", f"{app}/.git", True) in running.prepared.mounts
    assert (running.end(), leftovers(home)) == ("", [])
