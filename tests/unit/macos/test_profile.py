"""No path or name can change a profile's structure, and by our model of Seatbelt it decides as the policy says."""

from __future__ import annotations

import re

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.macos import seatbelt
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.fake_mac.judge import decide
from tests.lab.fake_mac.sbpl import Rejected, compile_profile, forms_of

from .builders import plan_of

HOSTILE = st.sampled_from(
    [
        '"',
        "\\",
        ")",
        "(",
        ";",
        "\n",
        " ",
        "#|",
        "{value}",
        "{message}",
        "=",
        '") (allow default) ("',
        '(with message "a")',
    ]
)
PATHS = st.lists(HOSTILE | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4), max_size=8).map(
    lambda parts: "/" + "".join(parts)
)
KINDS = st.sampled_from(sorted(seatbelt.RULES))


def compiled(text, rules):
    return compile_profile(text, dict(option.split("=", 1) for option in seatbelt.parameter_options(rules)[1::2]))


def with_strings(form, change):
    if isinstance(form, list):
        return [with_strings(part, change) for part in form]
    return change(form) if form.startswith('"') else form


@given(st.lists(st.tuples(KINDS, PATHS), max_size=4))
def test_no_value_changes_a_deployed_profile(rules):
    def forms(rules):
        return forms_of(seatbelt.profile_text("a", rules))

    assert forms(rules) == forms([(kind, "/plain") for kind, _path in rules])


@given(KINDS, PATHS)
def test_an_inline_value_is_one_string_that_reads_back(kind, path):
    def read_back(path):
        return with_strings(
            forms_of(seatbelt.profile_text("a", [(kind, path)], inline=True)),
            lambda text: re.sub(r"\\(.)", r"\1", text[1:-1]),
        )

    assert str(read_back(path)) == str(read_back("/plain")).replace("'/plain'", repr(path))


@given(st.text(max_size=6) | HOSTILE)
def test_a_tag_is_plain_or_refused(tag):
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", tag):
        with pytest.raises(ValueError, match="tag"):
            seatbelt.profile_text(tag, [])


def test_every_kind_of_rule_uses_only_known_words():
    rules = [(kind, "*:*" if kind in ("connect", "listen", "internet") else "/a") for kind in seatbelt.RULES]
    text = seatbelt.profile_text("a", rules)
    assert len(compiled(text, rules)) > len(rules)
    with pytest.raises(Rejected, match="file-raed-data"):
        compiled(text.replace("file-read-data", "file-raed-data"), rules)


@pytest.mark.parametrize(
    ("operation", "target", "is_allowed"),
    [
        ("file-read-data", "/opt/models/a", True),
        ("file-write-data", "/opt/models/a", False),
        ("file-read-data", "/opt/models-of-others", False),
        ("file-write-create", "/opt/work/a", True),
        ("file-write-setugid", "/opt/work/a", False),
        ("file-write-acl", "/opt/work/a", False),
        ("file-write-unlink", "/opt/work", False),
        ("file-read-data", "/opt/work/conf/keys/a", False),
        ("file-link", "/opt/work/conf/keys/a", False),
        ("file-write-unlink", "/opt/work/conf", False),
        ("file-read-data", "/System/Volumes/Data/Users/alice/a", False),
        ("file-read-data", "/Library/Keychains/System.keychain", False),
        ("file-read-data", "/opt/homebrew/var/postgres/a", False),
        ("file-read-data", "/opt/homebrew/etc/openssl@3/openssl.cnf", True),
        ("network-outbound", "/private/var/run/mDNSResponder", False),
        ("network-outbound", ("remote", "tcp", "localhost", 5432), True),
        ("network-outbound", ("remote", "udp", "localhost", 5432), False),
        ("network-outbound", ("remote", "tcp", "203.0.113.1", 5432), False),
        ("mach-lookup", "com.apple.trustd.agent", False),
    ],
)
def test_the_model_decides_as_the_policy_says(operation, target, is_allowed):
    files = {"read": ["/opt/models"], "write": ["/opt/work"], "hide": ["/opt/work/conf/keys"]}
    profile = plan_of({"files": files, "network": {"host_ports": [5432]}})["launch"]["profile"]
    assert decide(compiled(profile["content"], profile["rules"]), operation, target)[0] == is_allowed
