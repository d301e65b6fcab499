"""By our model of Seatbelt, the rules for patterns hide what PatternList hides. None of this has run on a Mac."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.hide_patterns import PatternList
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.macos import seatbelt
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged.hide_rules import (
    EXCEPTION_LEVELS,
    pattern_rules,
)
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.fake_mac.judge import decide
from tests.lab.fake_mac.sbpl import Rejected

from .test_profile import HOSTILE, compiled

ROOT = '/Users/zoë/a (b) "c"'
NAMES = ["a", "A", "b", "ab", ".a", "a+", "-", "é", "É", "(", "$"]
GLOBS = [*NAMES, "*", "**", "?", "a*", "*b", "[ab]", "[!a]", "[a-c+-]", "[[:upper:]]*", "\\*"]
PATHS = st.lists(st.sampled_from(NAMES[:4]) | st.sampled_from(NAMES), min_size=1, max_size=4)


def patterns_of(globs):
    names = st.lists(globs, min_size=1, max_size=3).map("/".join)
    pattern = st.tuples(
        st.sampled_from(["", "!"]), st.sampled_from(["", "", "./"]), names, st.sampled_from(["", "", "/"])
    )
    return st.lists(pattern.map("".join), min_size=1, max_size=5)


def allows(patterns, before=(), **options):
    rules = [("write", ROOT), ("write", f"{ROOT}2"), *before, *pattern_rules(ROOT, patterns, **options)]
    profile = compiled(seatbelt.profile_text("a", rules), rules)
    return lambda path, operation="file-read-data": decide(
        profile, operation, f"{ROOT}{path.rstrip('/')}", path.endswith("/")
    )[0]


def is_hidden(patterns, names, is_folder):
    listed = PatternList(patterns, ignore_case=True)
    return any(listed.hiding("/".join(names[:end]), is_folder or end < len(names)) for end in range(1, len(names) + 1))


@given(patterns_of(st.sampled_from(GLOBS)), st.lists(st.tuples(PATHS, st.booleans()), min_size=10, max_size=10))
def test_the_rules_hide_exactly_what_the_patterns_do(patterns, paths):
    is_allowed = allows(patterns)
    for names, is_folder in paths:
        path = "/" + "/".join(names) + "/" * is_folder
        assert is_allowed(path) != is_hidden(patterns, names, is_folder), path
        assert is_allowed(f"2{path}")


@given(
    patterns_of(HOSTILE | st.sampled_from([*GLOBS, "[é]", "[!é]", "[!+]", "[]^\\\\]", "[[:punct:]]", "a|b", "{", "^"])),
    PATHS,
)
def test_any_text_gives_a_known_syntax_and_hides_no_less(patterns, names):
    assert not (allows(patterns)("/" + "/".join(names)) and is_hidden(patterns, names, is_folder=False))


@pytest.mark.parametrize("expression", ["^(?i)a", "^(?:a)", "^a{2}", "^\\d", "^[[:alpha:]]", "^a^", "^(a|)"])
def test_the_fake_rejects_syntax_that_published_profiles_do_not_use(expression):
    rules = [("hide", seatbelt.Filter("regex", expression))]
    with pytest.raises(Rejected, match="unknown syntax"):
        compiled(seatbelt.profile_text("a", rules), rules)


def test_an_exception_counts_only_for_the_folder_that_it_matches():
    is_allowed = allows(["secrets/", "!public", "!**/node_modules/**"])
    assert is_allowed("/node_modules/a/secrets/b") and is_allowed("/node_modules/secrets" + "/a" * EXCEPTION_LEVELS)
    for path in (
        "/public/secrets/a",
        "/secrets/public/a",
        "/secrets/node_modules/a/b",
        "/secrets" + "/a" * (EXCEPTION_LEVELS + 1),
    ):
        assert not is_allowed(path), path


def test_exceptions_and_tracked_files_reopen_nothing_else():
    before = [("hide", f"{ROOT}/vault"), ("protect", f"{ROOT}/hooks")]
    is_allowed = allows([".env*", "!.env.ok"], before, tracked=[f"{ROOT}/.env.example", f"{ROOT}/hooks/.env.example"])
    for name in (".env.ok", ".env.example"):
        assert is_allowed(f"/{name}") and is_allowed(f"/{name}", "file-write-data")
        assert not is_allowed(f"/vault/{name}") and not is_allowed(f"/hooks/{name}", "file-write-data")
    for operation in ("file-read-data", "file-write-data", "file-write-unlink", "file-link", "file-clone"):
        assert not is_allowed("/sub/.env.example", operation)


def test_patterns_count_again_from_each_repository_and_pass_over_its_git_directory():
    is_allowed = allows(["./key", "config"], repositories=["/Users/zoë", f"{ROOT}/vendor/lib"])
    assert not is_allowed("/key") and not is_allowed("/vendor/lib/key") and is_allowed("/vendor/other/key")
    assert is_allowed("/.git/config") and is_allowed("/vendor/lib/.git/config") and not is_allowed("/config/.git/HEAD")


def test_a_folder_that_a_pattern_leads_through_cannot_be_renamed():
    is_allowed = allows(["**/config/*.key", ".env", "!**/node_modules/**"])
    assert not is_allowed("/app/config/", "file-write-unlink") and is_allowed("/app/config/", "file-write-create")
    for path in ("/app/", "/app/config", "/node_modules/a/config/"):
        assert is_allowed(path, "file-write-unlink"), path


def test_an_accent_is_hidden_in_both_of_its_spellings():
    is_allowed = allows(["cl\u00e9"])
    assert not is_allowed("/cl\u00e9") and not is_allowed("/cle\u0301") and is_allowed("/cle")
