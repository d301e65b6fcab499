from __future__ import annotations

import json

import pytest
import tomllib
import yaml
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.config_files import config_files
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.network import compile_network
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems
from hypothesis import given
from hypothesis import strategies as st

from .builders import load

TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
LEAVES = TEXT | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
DATA = st.dictionaries(
    TEXT, st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6), max_size=4
)
KEY = {"KEY": {"value": "made-up", "upstream": 'https://api.example/v"1', "url_variable": "URL"}}


def compiled(config, files=None, beneath=None, **keys):
    agent = {"files": {"config": config, **(files or {})}, **keys}
    policies, messages = load(sandbox_agents={"bot": agent}, sandbox_defaults={"files": {"config": beneath}})
    problems = Problems()
    return config_files(
        policies["bot"], compile_network(policies["bot"], problems), problems
    ), messages + problems.messages


@pytest.mark.parametrize(
    ("name", "parse"), [("a.json", json.loads), ("a.toml", tomllib.loads), ("a.YML", yaml.safe_load)]
)
@given(data=DATA)
def test_data_reads_back_as_it_was_given(name, parse, data):
    files, messages = compiled({f"~/{name}": data})
    assert (parse(files[f"~/{name}"]), messages) == (data, [])


def test_data_merges_text_replaces_and_false_takes_away():
    beneath = {
        "/etc/a.json": {"kept": 1, "deep": {"x": 1, "list": [1, 2]}},
        "/etc/b.json": {"lost": 1},
        "/etc/c": "gone",
    }
    files, messages = compiled(
        {"/etc//a.json": {"deep": {"x": False, "list": [2, 3]}}, "/etc/b.json": "", "/etc/c": False}, beneath=beneath
    )
    assert json.loads(files.pop("/etc/a.json")) == {"kept": 1, "deep": {"x": False, "list": [1, 2, 3]}}
    assert (files, messages) == ({"/etc/b.json": ""}, [])


def test_a_local_url_is_escaped_for_its_format():
    files, _messages = compiled({"~/a.json": ["@url:KEY@/x"], "~/b": "@url:KEY@"}, credentials=KEY)
    assert (json.loads(files["~/a.json"]), files["~/b"]) == (['http://127.0.0.1:900/v"1/x'], 'http://127.0.0.1:900/v"1')


@pytest.mark.parametrize(
    "path",
    ["/usr/bin/git", "/lib/x", "/proc/x", "/dev/x", "/sys/x", "/run/x", "/var/run/x", "/sandbox/home/x", "/tmp/x",
     "/etc", "/etc/passwd", "/etc/./resolv.conf", "/etc/hosts/x", "/etc/ssl", "/etc/ssl/certs/mine.pem",
     "/etc/python3.11/x", "/etc/ld.so.preload"],
)  # fmt: skip
def test_the_sandboxes_own_files_cannot_be_replaced(path):
    files, [message] = compiled({path: "x"})
    assert not files and "which the sandbox provides" in message


@pytest.mark.parametrize(
    ("config", "files", "remedy"),
    [
        ({"etc/x": "x"}, {}, "Start it with /"),
        ({"~/../x": "x"}, {}, "'..'"),
        ({"~bob/x": "x"}, {}, "is not expanded"),
        ({"~": "x"}, {}, "is a folder"),
        ({"/etc/x/": "x"}, {}, "is a folder"),
        ({"/etc/" + "x" * 256: "x"}, {}, "too long"),
        ({"/etc/x.ini": {"a": 1}}, {}, "Write it as text"),
        ({"/etc/x.toml": [1]}, {}, "under a key"),
        ({"/etc/x.toml": {"a": [None]}}, {}, "TOML cannot"),
        ({"/etc/x.json": {"a": float("nan")}}, {}, "not finite"),
        ({"/etc/x.json": {"a": "\0"}}, {}, "NUL"),
        ({"/etc/x": True}, {}, "in quotes"),
        (["/etc/x"], {}, "is not a mapping"),
        ({"/etc/x": "x", "/etc/x/y": "y"}, {}, "which is a file"),
        ({"/srv/a/x": "x"}, {"write": "/srv/a"}, "files.write"),
        ({"/srv": "x"}, {"read": "/srv/a"}, "files.read"),
        ({"~/.tool/x": "x"}, {"personal": "~/.tool"}, "files.personal"),
        ({"/etc/x": "@url:OTHER@"}, {}, "with_key"),
        ({"/etc/x": "@placeholder:KEY@"}, {}, "only in environment"),
    ],
)
def test_a_mistake_is_one_message_with_its_remedy(config, files, remedy):
    [message] = compiled(config, files, credentials=KEY)[1]
    assert remedy in message


def test_a_file_in_the_agents_home_does_not_collide_with_the_persons():
    assert compiled({"~/x": "x"}, {"workspaces": "~"}) == ({"~/x": "x"}, [])
