"""A `.git` that an earlier run planted gets nothing shown, written or run."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError

from tests.lab.repositories import commit
from tests.unit.checkout.runs import Run, leftovers, run, sh


@pytest.fixture
def folder(home):
    (home / "folder").mkdir()
    return home / "folder"


@pytest.mark.parametrize(
    "script",
    [
        "echo gitdir: ../app/.git >.git",
        "git -C ../app worktree add -q ../tree; echo gitdir: ../app/.git/worktrees/tree >.git",
        "git clone -q --separate-git-dir ../store ../app ../tree; cp ../tree/* .; echo gitdir: ../store >.git",
        "ln -s ../app/.git .git",
        "git init -q; echo ../../app/.git >.git/commondir; echo $PWD/.git >.git/gitdir",
        "git init -q; rm -r .git/objects; ln -s ~/app/.git/objects .git/objects",
        "git init -q; rm -r .git/refs; ln -s ~/app/.git/refs .git/refs",
        "git init -q; ln -s ~/app/.git/index .git/index",
    ],
)
def test_a_pointer_to_another_repository_is_refused(home, app, folder, script):
    sh(folder, script)
    with pytest.raises(SandboxError, match=r"points back|does not list|is a link"):
        Run(folder)
    assert leftovers(home) == []


def test_the_remedy_for_a_separate_git_dir_works(home, app):
    sh(home, "git clone -q --separate-git-dir store app tree; cp -r tree copy")
    with pytest.raises(SandboxError) as refusal:
        Run(home / "copy")
    sh(home, str(refusal.value).rpartition("run: ")[2])
    assert run(home / "copy", commit("work")) == ""


@pytest.mark.parametrize("store", ["app/.git/objects", ".ssh"])
def test_alternates_show_no_unrelated_repository(home, app, folder, store):
    sh(folder, "mkdir ~/.ssh; git init -q\n" + commit("own") + f"echo {home}/{store} >.git/objects/info/alternates")
    prepared = Run(folder, inside="/in").prepared
    assert [mount.source for mount in prepared.mounts if not mount.source.startswith(str(folder))] == []
    assert "is not shared" in prepared.notes[0]


def test_an_alternate_outside_the_workspaces_is_not_mounted(home, app):
    sh(home, "git clone -q --shared app clone")
    prepared = Run(home / "clone", inside="/in", is_shareable=lambda path: "clone" in path).prepared
    assert [mount for mount in prepared.mounts if mount.source.startswith(str(app))] == []
    assert "git repack" in prepared.notes[0]


def test_no_other_file_is_copied_in(home, app):
    sh(
        app,
        "echo s3cret >~/key; git config core.excludesFile ~/key; mkdir .git/info; ln -s ~/key .git/info/exclude; "
        "ln -s ~/key .git/MERGE_MSG",
    )
    Run(app)("! grep -r s3cret $GIT_DIR")


def test_git_writes_through_no_link(home, app):
    sh(app, "echo mine >~/.bashrc; ln -sf ~/.bashrc .git/logs/refs/heads/main")
    assert "is a link" in run(app, commit("work"))
    assert (home / ".bashrc").read_text() == "mine\n"


def test_a_planted_promisor_is_not_called(app, alarm):
    sh(
        app,
        "git config remote.origin.url .; git config remote.origin.promisor true; "
        f"git config remote.origin.uploadpack {alarm}",
    )
    sh(app, f"echo {'1' * 40} >.git/refs/heads/missing")
    running = Run(app)
    running(f"git config --remove-section remote.origin\n{commit('work')} echo {'2' * 40} >$GIT_DIR/ORIG_HEAD")
    running.end()
    assert sh(app, "git log -1 --format=%s") == "work"


def test_a_planted_record_deletes_nothing_outside(home, app):
    fields = '{"version": 1, "since": 1, "stand_ins": ["../empty", "link/empty"]}'
    sh(
        app,
        "touch ~/empty; ln -s ~ link; mkdir .git/agent-sandbox-run-x; cd .git/agent-sandbox-run-x; "
        f"echo '{fields}' >record.json; ln -s ~ git",
    )
    Run(app).end()
    assert (home / "empty").exists() and leftovers(app) == []
