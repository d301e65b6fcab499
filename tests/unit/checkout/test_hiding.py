"""What the patterns of files.hide match in a checkout, and how git gets along with that."""

from __future__ import annotations

import os
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli import why
from ansible_collections.aiagent.sandbox.plugins.module_utils._git import hiding
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.user_paths import UserPaths

from tests.lab.repositories import commit
from tests.unit.checkout.runs import Run, sh


@pytest.mark.parametrize(
    ("patterns", "hidden"),
    [
        ([".env*"], [".env", ".env.local", "deep/er/.env"]),
        (["./.env"], [".env"]),
        ([".env*", "!.env.local", "!deep/**"], [".env"]),
        (["!.env", ".env"], [".env", "deep/er/.env"]),
        (["config/*.key"], ["config/.b.key", "config/a.key"]),
        (["er/.env"], []),
        (["**/er/.env"], ["deep/er/.env"]),
        (["config", "!config/a.key", "missing"], ["config"]),
        (["er/", ".env.local/"], ["deep/er"]),
        (["deep/**"], ["deep/er"]),
        (["inner", "outer", "outer/*", "dangling"], ["config/a.key"]),
        (["settings/a.key", "loop/nothing"], ["config/a.key"]),
        (["HEAD", "*/HEAD"], []),
    ],
)
def test_patterns_hide(home, app, patterns, hidden):
    sh(
        app,
        "mkdir -p config deep/er; touch .env .env.local config/a.key config/.b.key deep/er/.env ~/x; "
        "echo deep >.gitignore",
    )
    sh(app, "ln -s config/a.key inner; ln -s ~ outer; ln -s nothing dangling; ln -s config settings; ln -s . loop")
    assert Run(app, hide=patterns).prepared.hidden == [str(app / path) for path in hidden]


def test_with_mounts_a_link_that_matches_is_held_too(app):
    sh(app, "touch real; ln -s real .env")
    assert Run(app, hide=[".env"], inside="/sandbox/git").prepared.hidden == [str(app / ".env"), str(app / "real")]


def test_a_folder_too_deep_to_search_is_hidden_whole(app):
    os.makedirs(app.joinpath(*["d" * 99] * 9))
    assert Run(app, hide=[".env"]).prepared.hidden == [str(app.joinpath(*["d" * 99] * 8))]


def test_too_many_matches_refuse_the_run(app, monkeypatch):
    monkeypatch.setattr(hiding, "MAX_MATCHES", 2)
    sh(app, "touch a.key b.key c.key")
    with pytest.raises(SandboxError, match=r"matches 3 paths .* the limit is 2"):
        Run(app, hide=["*.key"])


def test_git_ignores_a_match_that_appears_during_the_run(app):
    running = Run(app, hide=[".env*", "./top", "!.env.example"])
    sh(app, "mkdir sub; touch sub/.env sub/top top .env.example")
    assert running("git status -suall").splitlines() == ["?? .env.example", "?? sub/top"]


def test_git_skips_listed_paths_too(app):
    running = Run(app, listed=[str(app / "one"), str(app / "login"), "/elsewhere"])
    # This is how masked files look to git.
    assert running(": >one; : >login; git add -A; git status -s") == ""


def test_what_the_agents_git_checks_out_stays_unmasked(app):
    sh(app, f"git switch -qc feat; {commit('.env.example')} git switch -q main")
    running = Run(app, hide=[".env*"])
    running(
        "git switch -q feat; unset GIT_DIR GIT_WORK_TREE; git clone -qb feat . copy; echo key >.env; "
        "echo key >>copy/.env.example"
    )
    running("unset GIT_DIR GIT_WORK_TREE; git clone -qb feat . clean; touch clean/.env; git -C clean add .env")
    matches = running.session.search.at(str(app))
    assert running.session.matches_to_mask(matches) == [
        str(app / name) for name in (".env", "clean/.env", "copy/.env.example")
    ]


@pytest.mark.parametrize("version", [2, 4])
def test_git_skips_hidden_files(app, version):
    sh(
        app,
        "mkdir keys\n"
        + commit("keys/a")
        + commit(".env")
        + f"echo key >>.env; touch '.env [x]'; git update-index --index-version {version}",
    )
    running = Run(app, hide=[".env*", "keys"])
    # This is how a masked file looks to git.
    running("mv .env keys ..; touch .env")
    assert (
        running(
            "git status -s; echo x >>one; git stash -qu; git stash pop -q; git add -A; git commit -qam work; "
            "git show --format= --name-only"
        )
        == "one"
    )
    running("mv ../.env ../keys .")
    assert running.end() == ""
    assert sh(app, "git ls-files -t .env keys; git status -s").splitlines() == [
        "H .env",
        "H keys/a",
        " M .env",
        '?? ".env [x]"',
    ]


@pytest.mark.parametrize("private_git", [True, False])
def test_patterns_count_from_the_top_of_each_work_tree(home, app, private_git):
    sh(
        home,
        "git clone -q app src/a; cd src/a; git worktree add -q .wt/x; git submodule -q add ~/app deep/lib; "
        "git init -q nested",
    )
    places = [f"{home}/src/a/{folder}.env" for folder in ("", ".wt/x/", "deep/lib/", "nested/")]
    sh(home, "touch " + " ".join(places))
    assert Run(home / "src/a", hide=["./.env*"], private_git=private_git).prepared.hidden == places
    assert Run(home / "src", hide=["./.env*"], private_git=private_git).prepared.hidden == places


def test_only_what_git_gives_anyway_is_left_unmasked(app):
    sh(app, "git config filter.crypt.clean 'tr a-z n-za-m'; echo '.env.crypt filter=crypt' >.gitattributes")
    sh(
        app,
        commit(".env.example") + commit(".env.crypt") + commit(".env.edited") + "echo key >>.env.edited; touch .env",
    )
    assert Run(app, hide=[".env*"]).prepared.hidden == [
        str(app / name) for name in (".env", ".env.crypt", ".env.edited")
    ]


def test_a_tracked_file_that_git_checked_out_with_crlf_is_left_unmasked(app):
    sh(app, commit(".env.example") + "git config core.autocrlf true; rm .env.example; git checkout -q .env.example")
    assert (app / ".env.example").read_bytes().endswith(b"\r\n")
    assert Run(app, hide=[".env*"]).prepared.hidden == []


def test_why_tells_what_a_run_hides(home, app, monkeypatch):
    sh(
        app,
        "mkdir .env.d\n"
        + commit(".env.d/a")
        + commit(".env.example")
        + commit(".env.edited")
        + "echo key >>.env.edited; touch .env",
    )
    terms = {"workspaces": [str(app)], "personal": [], "hide": [], "patterns": [".env*"], "path": [], "git": "private"}
    platform = SimpleNamespace(path_access=lambda _plan, target: (target, "absent", ""))
    names = (".env", ".env.d/a", ".env.edited", ".env.example", ".env.later")
    answers = {
        name: why.explain(platform, {"people": terms}, str(app / name), UserPaths("coder", terms, str(home)))["access"]
        for name in names
    }
    assert answers == {**dict.fromkeys(names, "hidden"), ".env.example": "write"}
