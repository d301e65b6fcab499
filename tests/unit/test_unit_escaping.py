"""Paths in unit files, read back by a model of systemd's parser. The scenario `modules` checks the real one."""

from __future__ import annotations

import re

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._standalone.service_files import escape_path
from hypothesis import given, settings
from hypothesis import strategies as st

CHARACTERS = st.sampled_from(" %$:\\;#-+é") | st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="/'\"")
NAMES = st.text(CHARACTERS, min_size=1, max_size=12).filter(lambda name: name not in (".", ".."))
PATHS = st.lists(NAMES, min_size=1, max_size=4).map(lambda names: "/" + "/".join(names))
seeded = settings(derandomize=True, database=None, max_examples=200, deadline=None)


def read_as_systemd(text):
    """One quoted word, in which a backslash keeps the next character. Then specifiers are expanded."""
    word = re.fullmatch(r'"((?:[^"\\\n]|\\.)*)"', text)[1]
    return re.sub("%(.?)", lambda match: "%" if match[1] == "%" else "<expanded>", re.sub(r"\\(.)", r"\1", word))


@seeded
@given(PATHS, st.booleans())
def test_paths_arrive_unchanged(path, optional):
    assert read_as_systemd(escape_path(path, optional)) == "-" * optional + path


@seeded
@given(PATHS, st.sampled_from("'\"\n\r\0"))
def test_what_systemd_cannot_bind_is_refused(path, character):
    with pytest.raises(ValueError, match="Rename it"):
        escape_path(f"{path}{character}x")
