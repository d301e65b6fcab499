"""Command lines, paths, access control lists and networks."""

from __future__ import annotations

import ntpath
import re
from ipaddress import ip_address, ip_network

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.network.rules import Rules
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows import layout, sddl
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows.paths import clean_windows_path
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows.quoting import command_line, quote
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged.firewall import direct_routes
from hypothesis import given
from hypothesis import strategies as st

WORDS = st.lists(st.text('ab \t"\\&|^<>()é'), max_size=4)


def split_as_the_c_runtime(line):
    words, word, is_quoted = [], None, False
    for slashes, character in re.findall(r"(\\*)([^\\]|\Z)", line):
        if character == '"':
            word = (word or "") + "\\" * (len(slashes) // 2) + '"' * (len(slashes) % 2)
            is_quoted ^= len(slashes) % 2 == 0
        elif character in " \t" and not is_quoted:
            if word is not None or slashes:
                words.append((word or "") + slashes)
            word = None
        else:
            word = (word or "") + slashes + character
    return words


@given(WORDS)
def test_words_come_out_as_they_went_in(words):
    assert split_as_the_c_runtime(" ".join(map(quote, words))) == words


@given(WORDS)
def test_cmd_finds_no_operator_outside_quotation_marks(words):
    if any('"' in word for word in words):
        with pytest.raises(SandboxError, match="is a batch file"):
            command_line("C:\\a b\\npm.CMD", words, "cmd.exe")
        return
    inner = command_line("C:\\a b\\npm.CMD", words, "cmd.exe")[1].partition(" /c ")[2][1:-1]
    assert not set("&|^<>()") & set("".join(inner.split('"')[::2]))
    assert split_as_the_c_runtime(inner)[1:] == words


@given(st.text("aC:\\/. *%~").map("c:".__add__))
def test_a_path_is_refused_or_has_one_spelling(text):
    try:
        path = clean_windows_path(text)
    except ValueError:
        return
    assert path == clean_windows_path(path) == "C" + ntpath.normpath(text)[1:]
    assert not re.search(r"[. ](\\|$)|[*:]", path[2:])


@pytest.mark.parametrize(
    "text", ["\\\\server\\share", "C:relative", "C:\\a\\..\\b", "C:\\nul.txt", "C:\\a:stream", "C:\\%TEMP%"]
)
def test_paths_that_mean_something_else(text):
    with pytest.raises(ValueError, match=r"\. [A-Z]"):
        clean_windows_path(text)


ENTRY = st.builds(sddl.Entry, st.booleans(), st.sampled_from(["", "OICI"]), st.integers(1, 511), st.just("S-1-5-21-9"))


@given(st.lists(ENTRY, max_size=4))
def test_adding_and_removing_entries_leaves_the_others_as_they_were(ours):
    foreign = 'D:AI(D;;DCLC;;;WD)(XA;;FA;;;BU;(@User.Title == "a)(b"))(A;OICIID;GA;;;BA)'
    added = sddl.Descriptor(sddl.Descriptor(f"O:BAG:SY{foreign}").edited(ours, []))
    order = [(entry.has("ID"), entry.allows) for entry in added.entries]
    assert order == sorted(order) and set(ours) <= set(added.entries)
    assert added.edited([], ours) == foreign


def test_a_missing_list_is_open_to_everybody():
    assert sddl.Descriptor("O:BAD:NO_ACCESS_CONTROL").untrusted_holders(sddl.ANY_CHANGE) == ["S-1-1-0"]


def test_a_package_sid_is_the_one_that_windows_gives_its_own_browser():
    assert layout.package_sid("Microsoft.MicrosoftEdge_8wekyb3d8bbwe").startswith(
        "S-1-15-2-3624051433-2125758914-1423191267-"
    )


IPV4_RULES = ["0.0.0.0/0", "203.0.113.0/24", "203.0.113.0/25:5432", "203.0.113.7", "169.254.0.0/16"]
RULES = st.lists(st.sampled_from([*IPV4_RULES, "2001:db8::/32", "fe80::/9", "a.example"]), max_size=3)


@given(RULES, RULES)
def test_an_address_is_open_directly_only_if_the_gateway_would_let_it_through(allow, deny):
    routes = [(ip_network(route["network"]), route["port"]) for route in direct_routes(allow, deny)]
    for host in ("203.0.113.7", "203.0.113.200", "169.254.169.254", "127.0.0.1", "10.0.0.1", "2001:db8::1", "fe80::1"):
        for port in (443, 5432):
            assert (
                any(ip_address(host) in network and port == listed for network, listed in routes)
                == Rules(allow, deny).decide(host, port, 0).passes
            )
