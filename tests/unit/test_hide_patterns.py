"""Entries of files.hide as they are typed, and their meaning beside git's own."""

from __future__ import annotations

import random
import subprocess

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._git import hiding
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.hide_patterns import PatternList, in_git_spelling
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.path_values import hidden
from hypothesis import given
from hypothesis import strategies as st

from .builders import compile_agent, load, policy_of

PEOPLE = {"users": "alice", "files": {"workspaces": "~/src"}}
NAMES = ("a", "b", "ab", ".a", "a.b", "]", "-", "1", "a b", "*", "!a")
PIECES = (
    *NAMES[:5],
    "*",
    "*",
    "?",
    "[ab]",
    "[!a]",
    "[^a]",
    "[a-c]",
    "[]a]",
    "[a-]",
    "[[:digit:]]",
    "[!]]",
    "\\*",
    "\\!",
    " ",
    "[b-a]",
)


def with_hidden(entries, **files):
    return {**PEOPLE, "files": {**PEOPLE["files"], "hide": entries, **files}}


def random_pattern(chance):
    names = [
        "**" if chance.random() < 0.15 else "".join(chance.choices(PIECES, k=chance.randint(1, 2)))
        for _name in range(chance.randint(1, 3))
    ]
    return (
        chance.choice(["", "", "", "!"])
        + chance.choice(["", "", "./"])
        + "/".join(names)
        + chance.choice(["", "", "/"])
    )


def test_patterns_match_what_git_ignores(tmp_path):
    chance = random.Random(13)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for folder in ("", "a", "a/a", "a/b", "a/b/a", "b", ".a"):
        (tmp_path / folder).mkdir(exist_ok=True)
    for folder in ("", "a", "a/a", "a/b", "a/b/a", "b", ".a"):
        for name in NAMES:
            if not (tmp_path / folder / name).exists():
                (tmp_path / folder / name).touch()
    paths = [path for path in tmp_path.rglob("*") if path.is_file() and ".git" not in path.parts]
    with_matches = 0
    for _round in range(300):
        typed = [
            pattern for _pattern in range(chance.randint(1, 3)) if (pattern := random_pattern(chance)).strip("!./ ")
        ]
        (tmp_path / ".git/info/exclude").write_text("".join(f"{in_git_spelling(pattern)}\n" for pattern in typed))
        listing = subprocess.run(
            ["git", "ls-files", "-zio", "--exclude-standard"], cwd=tmp_path, capture_output=True, text=True, check=True
        )
        ours = hiding.matches(str(tmp_path), list(map(hidden, typed)))
        covered = {
            str(path.relative_to(tmp_path))
            for path in paths
            if any(f"{path}/".startswith(f"{match}/") for match in ours)
        }
        assert covered == set(listing.stdout.split("\0")[:-1]), typed
        with_matches += bool(covered)
    assert with_matches > 100


@given(st.text("ab/*?[]!^-\\:.{ ", min_size=1))
def test_any_stored_pattern_can_be_matched(text):
    """The controller refuses some of these, but an earlier release may have stored them."""
    assert PatternList([text]).hiding("a/b", is_folder=True) in (text, None)


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("*.{pem,key}", "List each by itself: *.pem, *.key"),
        (["*.{pem", "key}"], "List each choice by itself"),
        ("~/src/*/.env", "write a pattern such as .env"),
        ("config\\secret.key", "Write / between folders"),
        (".*\\.env", "no regular expression"),
        ("key[0-9", "never closed"),
        ("[[:number:]]", "unknown class"),
        (["# keys"], "is a comment"),
        (".git/config", "lies in .git"),
        ("../.env", "holds '..'"),
        ("!~/src/app/.env", "only patterns have"),
        ("./", "names nothing"),
    ],
)
def test_an_entry_that_can_never_match_is_refused(typed, remedy):
    _policies, messages = load(sandbox_agents={"bot": with_hidden(typed)})
    assert messages
    assert all(message.startswith("sandbox_agents.bot.files.hide") and remedy in message for message in messages)


@pytest.mark.parametrize(
    ("path", "files", "remedy"),
    [
        ("/.env", {}, "For the top of a checkout write ./.env, and for any depth **/.env"),
        ("/srv/tikets/.env", {"workspaces": [], "write": "/srv/tickets"}, "Write the whole path on the host"),
        ("/srv/team/*.key", {"workspaces": "/srv/team"}, "write a pattern such as *.key"),
        ("/srv/team/app/.env", {"workspaces": "/srv/team"}, None),
        ("/home/alice/src/app/.env", {}, None),
        ("/etc/company.key", {}, None),
    ],
)
def test_a_missing_path_must_lie_where_it_could_appear(path, files, remedy):
    _request, messages = compile_agent(with_hidden(path, **files), paths={path: {"type": "missing", "path": path}})
    assert [remedy in message for message in messages] == ([True] if remedy else [])


def test_a_higher_layer_can_hide_again_what_a_lower_one_excepted():
    policy = policy_of(with_hidden([".env*"]), sandbox_defaults={"files": {"hide": [".env*", "!.env.test"]}})
    assert PatternList(policy.settings["files"]["hide"]).hiding(".env.test", is_folder=False) == ".env*"
