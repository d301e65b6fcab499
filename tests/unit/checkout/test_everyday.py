"""After a run, the person's repository is as the agent left it."""

from __future__ import annotations

import hashlib
import subprocess

import pytest

from tests.lab.repositories import commit
from tests.unit.checkout.runs import Run, kept, leftovers, run, sh

STATE = """git status --porcelain=v2 --branch; git ls-files --stage; git stash list --format='%H %gs'
git for-each-ref refs/heads refs/tags refs/remotes refs/notes"""
CONFLICT = "git switch -qc side HEAD~; echo side >two; git add two; git commit -qm side\n"
WORK = {
    "commit": commit("three"),
    "staging": "echo more >>one; git add one; git rm -q two; echo x >new; git add -N new",
    "rename and mode": "mkdir d; git mv one 'd/ü n'; chmod +x two; ln -s two link; git add -A",
    "new branch": "git switch -qc feature/x\n" + commit("three"),
    "merged branch": "git switch -qc topic\n"
    + commit("three")
    + "git switch -q main; git merge -q --no-ff -m merged topic; git branch -qd topic",
    "renamed branch": "git branch -m main/line",
    "detached": "git switch -q --detach\n" + commit("three"),
    "orphan": "git switch -q --orphan fresh",
    "tags and notes": "git tag light; git tag -am note v1; git notes add -m hello",
    "stashes": "echo a >>one; git stash -q; echo b >new; git stash push -qum second",
    "own amend": commit("three") + "git commit -q --amend -m better",
    "own rebase": "git switch -qc topic\n"
    + commit("three")
    + "git switch -q main\n"
    + commit("four")
    + "git rebase -q main topic",
    "gc": commit("three") + "git gc -q",
    "index version 4": "git update-index --index-version 4; mkdir d; touch d/a d/ab d/b; git add d",
    "conflict": CONFLICT + "! git merge main",
}


@pytest.mark.parametrize("script", WORK.values(), ids=WORK)
def test_work_arrives_without_a_message(app, script):
    running = Run(app)
    running(script)
    inside = running(STATE)
    assert running.end() == ""
    assert sh(app, STATE) == inside
    assert (kept(app), leftovers(app)) == ({}, [])
    sh(app, "git fsck --strict")


def test_an_idle_run_starts_one_git_and_changes_nothing(app, monkeypatch):
    before = {path: path.read_bytes() for path in app.rglob("*") if path.is_file()}
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **options: started.append(command) or start(command, **options)
    )
    running = Run(app)
    running("touch one; git status")
    assert running.end() == ""
    assert [command[0] for command in started] == ["git", "sh"] and "config" in started[0]
    assert {path: path.read_bytes() for path in app.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick", "rebase --apply"])
@pytest.mark.parametrize("begun_by", ["person", "agent"])
def test_one_side_finishes_what_the_other_began(app, operation, begun_by):
    sh(app, CONFLICT)
    begin, finish = f"! git {operation} main", f"echo both >two; git add two; git {operation.split()[0]} --continue"
    if begun_by == "person":
        sh(app, begin)
        run(app, finish)
    else:
        assert run(app, begin) == ""
        sh(app, finish)
    assert sh(app, "git show side:two; git status") == "both\nOn branch side\nnothing to commit, working tree clean"


def test_the_agent_pops_one_of_the_persons_stashes(app):
    sh(app, "for name in a b c; do echo $name >>one; git stash push -qm $name; done")
    assert "git stash apply refs/agent-sandbox/" in run(app, "git stash pop -q stash@{1}")
    assert sh(app, "git stash list --format=%gs") == "On main: c\nOn main: a"
    assert list(kept(app).values()) == ["On main: b"]
    run(app, "git stash clear")
    assert sh(app, "git stash list") == ""


def test_the_reflog_tells_where_the_agent_has_been(app):
    run(app, "git switch -qc topic\n" + commit("three") + "git commit -q --amend -m better")
    assert "three" in sh(app, "git log -g --format=%s").split()
    assert sh(app, "git switch -q -; git branch --show-current") == "main"


def test_a_pushed_branch_keeps_its_upstream(home, app):
    sh(home, "git clone -q app clone")
    assert run(home / "clone", "git switch -qc topic\n" + commit("three") + "git push -qu origin topic") == ""
    assert sh(home / "clone", "git status -sb") == "## topic...origin/topic"
    run(home / "clone", "git switch -q main; git branch -qd topic")
    assert "topic" not in (home / "clone/.git/config").read_text()


def test_the_persons_flags_and_ignore_lists_hold(home, app):
    sh(
        app,
        "mkdir -p .git/info ~/.config/git; echo '*.a' >.git/info/exclude; echo '*.b' >~/.config/git/ignore; "
        "touch x.a x.b",
    )
    sh(app, "git update-index --skip-worktree one; echo local >one")
    run(app, "touch new; git add -A; git commit -qm all")
    assert sh(app, "git ls-files -t; git status -s").split() == ["H", "new", "S", "one", "H", "two"]


def test_commits_carry_the_persons_name(home, app, monkeypatch):
    sh(
        app,
        f"git config --global includeIf.gitdir:{app}/.path work; git config -f ~/work user.email alice@work.example",
    )
    monkeypatch.setenv("GIT_AUTHOR_NAME", "A. Adams")
    assert {"user.name": "Alice Adams", "user.email": "alice@work.example", "author.name": "A. Adams"}.items() <= dict(
        Run(app).prepared.git_config
    ).items()
    (home / "plain").mkdir()
    assert dict(Run(home / "plain").prepared.git_config)["user.email"] == "alice@corp.example"


def test_large_files_come_back_if_they_match_their_names(app):
    good, bad = hashlib.sha256(b"big\n").hexdigest(), "ab" * 32
    places = [f"lfs/objects/{name[:2]}/{name[2:4]}/{name}" for name in (good, bad)]
    run(app, "cd $GIT_DIR\n" + "".join(f"mkdir -p $(dirname {place}); echo big >{place}\n" for place in places))
    assert [(app / ".git" / place).exists() for place in places] == [True, False]
    assert "/in/1/lfs/objects" in [mount.target for mount in Run(app, inside="/in").prepared.mounts]
