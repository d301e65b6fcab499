"""With made-up journal entries."""

from __future__ import annotations

import json

import pytest
import yaml
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli.suggestions import suggestion_lines, suggestions
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.network.rules import PRIVATE, UNLISTED
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux import platform
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged import journal
from ansible_collections.aiagent.sandbox.plugins.module_utils._status import denials
from hypothesis import given
from hypothesis import strategies as st

from .builders import plan_of, policy_of

PLAN = plan_of(
    {
        "network": {"allow": ["listed.example", "*.corp.example"], "deny": ["denied.example", "half.example:443"]},
        "credentials": {"KEY": {"value": "x", "upstream": "https://api.example", "url_variable": "URL"}},
        "files": {"read": "/srv/a", "hide": "/srv/a/key"},
    }
)


def denial(host, port=None, reason=UNLISTED, kind=None, verdict="refused"):
    return {
        "host": host,
        "port": port,
        "kind": kind or ("connect" if port else "lookup"),
        "verdict": verdict,
        "reason": reason,
    }


def audit_line(path, mask="r", agent="bot", program="cat"):
    def field(text):
        raw = text.encode()
        return f'"{text}"' if all(0x20 < byte < 0x7F and byte != 0x22 for byte in raw) else raw.hex().upper()

    start = f'AVC apparmor="DENIED" operation="open" profile="agent-sandbox.{agent}.0a"'
    return f'{start} name={field(path)} comm={field(program)} denied_mask="{mask}"'


def test_refusals_are_grouped_and_summed_and_other_lines_skipped(monkeypatch):
    lines = [
        denial("a.example"),
        denial("b.example", 22),
        denial("b.example", 22),
        denial("c.example", 443, verdict="allowed"),
    ]
    messages = [*(json.dumps({**line, "count": 5}) for line in lines), "Traceback", "[]", [255]]
    entries = [
        json.dumps({"MESSAGE": message, "__REALTIME_TIMESTAMP": second * 10**6})
        for second, message in enumerate(messages)
    ]
    monkeypatch.setattr(journal, "output_lines", lambda *_words: entries)
    groups = [(group["host"], group["count"], group["last"]) for group in denials.refused_hosts(platform, "bot", "-7d")]
    assert groups == [("b.example", 10, "1970-01-01T00:00:02Z"), ("a.example", 5, "1970-01-01T00:00:00Z")]


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        ([denial("new.example")], ["new.example"]),
        ([denial("new.example"), denial("new.example", 22, verdict="learned")], ["new.example:22"]),
        ([denial("listed.example", 8080), denial("2001:db8::1", 22)], ["[2001:db8::1]:22", "listed.example:8080"]),
        ([denial("db.corp.example", 443, f"10.0.0.1 {PRIVATE}")], ["db.corp.example"]),
        ([denial("listed.example"), denial("listed.example", 443)], []),
        ([denial("denied.example", 443), denial("half.example")], []),
        ([denial("169.254.169.254", 80), denial("localhost", 22), denial("127.0.0.1", 22), denial(None)], []),
        ([denial("fronted.example", 443, kind="hello")], []),
        ([denial("api.example"), denial("api.example", 443)], []),
    ],
    ids=["lookup", "learned", "ports", "private", "since allowed", "denied", "never reachable", "fronted", "brokered"],
)
def test_which_hosts_are_suggested(hosts, expected):
    assert suggestions(platform, PLAN, hosts, [])["allow"] == expected


def test_needless_hosts_are_named_apart():
    plan = plan_of({"network": {"needless": ["*.stats.example", "half.example:443", "203.0.113.0/24"]}})
    hosts = [
        denial("a.stats.example"),
        denial("b.stats.example", 22),
        denial("half.example"),
        denial("203.0.113.9", 80),
        denial("new.example"),
    ]
    found = suggestions(platform, plan, hosts, [])
    assert found["allow"] == ["new.example"]
    assert suggestion_lines("bot", found)[-1].endswith(
        "works without: 203.0.113.9:80, a.stats.example, b.stats.example:22, half.example"
    )
    assert suggestions(platform, plan, [denial("half.example", 22)], [])["allow"] == ["half.example:22"]
    del plan["policy"]["network"]["needless"]
    assert len(suggestions(platform, plan, hosts, [])["allow"]) == 5


def test_which_files_are_suggested():
    paths = ["/srv/new", "/srv/a/file", "/srv/a/key", "/srv/{{ 7 * 7 }}", "relative", "/"]
    found = suggestions(
        platform, PLAN, [], [{"path": path, "access": access} for path in paths for access in ("read", "write")]
    )
    assert (found["read"], found["write"]) == (["/srv/new"], ["/srv/a/file", "/srv/new"])


TEXT = st.text(max_size=12) | st.sampled_from(['" name="/etc', "name=/etc", 'a denied_mask="w"'])


@given(TEXT, TEXT, st.sampled_from([("r", "read"), ("wc", "write"), ("a", "write")]))
def test_no_file_or_program_name_passes_for_another_field(name, program, mode):
    assert journal.parse_apparmor(audit_line(f"/{name}", mode[0], program=program), "bot") == {
        "path": f"/{name}",
        "access": mode[1],
    }


@pytest.mark.parametrize(
    "line",
    [
        audit_line("/a", agent="bot2"),
        audit_line("/a").replace("DENIED", "ALLOWED"),
        audit_line("/a").replace('"/a"', "ZZ"),
        "",
    ],
)
def test_other_kernel_lines_are_skipped(line):
    assert journal.parse_apparmor(line, "bot") is None


@given(st.sampled_from(["bot", "no", "7"]), st.lists(TEXT, min_size=1, max_size=3))
def test_suggested_yaml_reads_back_as_it_was_meant(name, values):
    lines = suggestion_lines(name, {"allow": values, "needless": ["a.example"], "read": [], "write": values})
    assert all(map(str.isprintable, lines))
    assert yaml.safe_load("\n".join(lines)) == {
        "sandbox_agents": {name: {"network": {"allow": values}, "files": {"write": values}}}
    }


def test_pasting_a_suggestion_leaves_nothing_to_suggest():
    hosts = [denial("new.example"), denial("2001:db8::1", 22), denial("db.example", 5432)]
    agent = yaml.safe_load("\n".join(suggestion_lines("bot", suggestions(platform, PLAN, hosts, []))))[
        "sandbox_agents"
    ]["bot"]
    assert len(policy_of(agent).settings["network"]["allow"]) == 3
    assert suggestion_lines("bot", suggestions(platform, plan_of(agent), hosts, [])) == ["# Nothing to suggest."]
