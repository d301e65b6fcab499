"""The findings, the preflight's table, and that a deploy refuses by the same findings. The facts are made up."""

from __future__ import annotations

import json
import random
import re
import sys

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux import system_facts
from ansible_collections.aiagent.sandbox.plugins.plugin_utils import _facts, _windows_calls
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.preflight import assess, assess_blocked
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.preflight import summarise

from tests.import_graph import PLUGINS
from tests.reference import DOCS
from tests.unit.builders import compile_agent, facts_for, found, policy_of

RHEL = {"name": "Rocky Linux 9.6", "family": ["rocky", "rhel", "centos", "fedora"]}
UBUNTU = {"name": "Ubuntu 24.04", "family": ["ubuntu", "debian"]}
SUITE = {"isolation": "chroot", "image": {"suite": "bookworm"}}
VM, ONLINE = {**SUITE, "isolation": "vm"}, {"network": {"allow": ["api.example"]}}


def linux(**differences):
    return assess(facts_for(policy_of({}), **differences))


def machines(**differences):
    return {"machines": {"architecture": "x86_64", "without_kvm": None, "lacks_9p": False, **differences}}


@pytest.mark.parametrize(
    ("finding", "host", "agent"),
    [
        ("systemd-missing", {"systemd": None}, {}),
        ("systemd-old", {"systemd": 245}, {}),
        ("kernel-old", {"kernel": [5, 4]}, {}),
        ("python-old", {"python": [3, 6]}, {}),
        ("python-incomplete", {"python_lacks": {"/opt/bin/python3": ["os.pidfd_open"]}}, {}),
        ("program-taken", {"foreign_program": True}, {}),
        ("account-taken", {"gateway": {"id": 59999, "collision": "the account exists"}}, {}),
        ("namespaces-off", {"disabled_namespaces": ["user"]}, {}),
        ("program-missing", {"can_install": False, "missing_programs": ["nft"]}, {}),
        ("program-missing", {"can_install": False, "missing_programs": ["podman"]}, {**SUITE, "isolation": "podman"}),
        ("docker-missing", {"missing_programs": ["docker"]}, {**SUITE, "isolation": "docker"}),
        ("mmdebstrap-missing", {"distribution": RHEL, "missing_programs": ["mmdebstrap"]}, SUITE),
        ("vm-architecture", machines(architecture="aarch64"), VM),
        ("vm-9p-missing", machines(lacks_9p=True), VM),
        ("kvm-missing", machines(without_kvm="there is no KVM"), VM),
        ("memory-limit", {"unenforceable_limits": {"memory": "there is none"}}, {"limits": {"memory": "1G"}}),
        ("resolver-private", {"resolver": {"links": {}, "is_private": True}}, ONLINE),
        ("resolver-private", {"resolver": {"links": {}, "is_private": True}}, {"presets": ["claude-code"]}),
        ("resolver-link", {"resolver": {"links": {"/run/a b/c": "/run/a b"}, "is_private": False}}, ONLINE),
    ],
)
def test_a_deploy_refuses_with_the_preflights_cause_and_remedy(finding, host, agent):
    result = linux(**host)
    (listed,) = [each for each in result["findings"] if each["id"] == finding]
    (message,) = compile_agent(agent, **host)[1]
    assert f"{listed['cause']}. {listed['remedy']}." in message
    assert compile_agent(agent)[1] == []
    # An agent without the setting is refused exactly where the host is not ready.
    assert result["ready"] == bool(agent) == (compile_agent({}, **host)[1] == [])


def test_a_real_python_says_what_it_was_built_without(monkeypatch):
    monkeypatch.setattr(system_facts.layout, "PYTHON", sys.executable)
    monkeypatch.setattr(system_facts, "NEEDED_OF_PYTHON", ("os.getpid", "os.absent", "absent.name"))
    assert system_facts.python_lacks() == {sys.executable: ["os.absent", "absent.name"]}
    monkeypatch.setattr(system_facts, "NEEDED_OF_PYTHON", ("os.getpid",))
    assert system_facts.python_lacks() == {}


def test_a_finding_takes_away_only_its_own_tier_and_controls():
    full = linux()
    lacking = linux(missing_programs=["docker", "podman"], apparmor=False, **machines(lacks_9p=True))
    assert set(full["tiers"]) - set(lacking["tiers"]) == {"docker", "vm"}
    assert set(full["enforceable"]) - set(lacking["enforceable"]) == {"apparmor.profile", "vm.kernel", "vm.kvm"}
    assert lacking["unenforceable"]["apparmor.profile"] == "the host has no AppArmor"


def test_without_user_namespaces_the_file_system_is_not_blamed():
    agent, paths = {"files": {"write": ["/srv/work"]}}, {"/srv/work": found("/srv/work", write=False, idmap=False)}
    assert "idmapped" in compile_agent(agent, paths=paths)[1][0]
    (message,) = compile_agent(agent, paths=paths, disabled_namespaces=["user"])[1]
    assert message.startswith("host: the sysctl user.max_user_namespaces is 0")


@pytest.mark.parametrize("agent", [SUITE, VM])
def test_ubuntu_gets_debians_keyring_before_it_builds_a_suite(agent):
    def gets_keyring(image, **host):
        request = compile_agent({**agent, "image": image}, **host)[0]
        return any("debian-archive-keyring" in spec.get("program", "") for spec in request.plans[0]["prepare"])

    assert gets_keyring(SUITE["image"], distribution=UBUNTU)
    assert not gets_keyring(SUITE["image"])
    assert not gets_keyring({"suite": "bookworm", "mirror": "deb [trusted=yes] copy:/srv ./"}, distribution=UBUNTU)


def test_a_mac_lists_what_its_platform_and_its_packet_filter_lack():
    facts = {"platform": "Darwin", "macos": [14, 6], "tools": {"not_roots": None}, "gateway": {"collision": None}}
    result = assess({**facts, "unfiltered": "a VPN has replaced pf's rules"})
    assert (result["ready"], result["system"], result["tiers"]) == (True, "macOS 14.6", ["native"])
    assert {"network.filter", "limits.memory"} <= result["unenforceable"].keys()
    assert "network.filter" in assess({**facts, "unfiltered": None})["enforceable"]


def test_windows_lists_its_own_tiers_and_its_firewall():
    facts = {"platform": "Windows", "build": 20348, "is_64_bit": True, "gateway": {"collision": None}}
    facts.update(firewall_error="Windows Firewall is off", contested_rights=[])
    result = assess(facts)
    assert "appcontainer" in result["tiers"]
    assert result["unenforceable"]["network.direct"] == "Windows Firewall is off"
    assert not assess({**facts, "build": 14393})["ready"]


def test_another_system_is_blocked():
    result = assess({"platform": "FreeBSD"})
    assert (result["ready"], result["findings"][0]["id"]) == (False, "platform-unsupported")


@pytest.mark.parametrize(
    ("result", "finding"),
    [
        ({"rc": 127, "module_stderr": "sh: 1: /usr/bin/python3: not found"}, "python-missing"),
        ({"module_stderr": "xcode-select: note: No developer tools were found"}, "python-missing"),
        ({"msg": _windows_calls.NO_PYTHON}, "python-missing"),
        ({"msg": "The collection needs Python 3.9 or later on the host."}, "python-old"),
        ({"module_stderr": "SyntaxError: future feature annotations is not defined"}, "python-old"),
    ],
)
def test_a_host_without_a_usable_python_is_blocked(result, finding):
    assessed = assess_blocked(_facts.finding_for_failure(result))
    assert (assessed["ready"], [each["id"] for each in assessed["findings"]]) == (False, [finding])


def test_the_table_puts_trouble_first_and_explains_a_finding_once():
    fleet = {
        "a": linux(),
        "away": {"unreachable": True, "msg": "ssh: no\r\nroute"},
        "old-1": linux(systemd=245),
        "old-2": linux(systemd=245),
        "user": {"failed": True, "msg": "Missing sudo password"},
    }
    result = summarise(fleet)
    heading, *rows = result["summary"][:6]
    assert [row.split()[0] for row in rows] == ["old-1", "old-2", "user", "away", "a"]
    statuses = [row[heading.index("STATUS") :].split()[0] for row in rows]
    assert statuses == ["blocked", "blocked", "failed", "unreachable", "ready"]
    assert result["summary"][7:11] == [
        "systemd-old: old-1, old-2",
        "    Systemd 245 is too old.",
        "    A deploy refuses: every agent.",
        "    Remedy: Upgrade to 249 or later.",
    ]
    assert "    ssh: no route." in result["summary"]
    assert result["summary"][-1] == "5 hosts: 2 blocked, 1 failed, 1 unreachable, 1 ready."
    assert not result["passed"]
    assert summarise({"a": fleet["a"]})["passed"]


def test_a_hosts_text_stays_text_and_reaches_no_artifact():
    seeded = random.Random(19)
    for _round in range(50):
        text = "{{" + "".join(seeded.choices('a %}\n\r\x1b\x9b\u202e"', k=12))
        facts = {"distribution": {"name": text, "family": []}, "unenforceable_limits": {text: text}}
        result = summarise({"odd": linux(**facts), "away": {"unreachable": True, "msg": text}})
        assert all(line.isprintable() for line in result["summary"])
        assert "{{" not in json.dumps(result["results_by_host"])


def test_the_manual_lists_every_finding():
    sources = "".join(path.read_text() for path in PLUGINS.glob("plugin_utils/**/*.py"))
    ids = set(re.findall(r'\bFinding\(\s*"([\w-]+)"', sources))
    assert "systemd-old" in ids
    assert ids - set(re.findall(r"`([\w-]+)`", (DOCS / "preflight.md").read_text())) == set()
