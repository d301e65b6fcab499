"""Policies compiled for hand-made facts of a Windows host."""

from __future__ import annotations

import importlib
import os

import pytest
import yaml
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.platform import Platform
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows import platform
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.code import code_archive
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.plan import compile_request
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.program import program_sources
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._forwarding import OPTIONS
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems

from ..builders import policy_of

NATIVE, CONTAINED = {"waive": ["files.read"]}, {"isolation": "appcontainer"}
BOXED = {"isolation": "windows-sandbox", "command": "cmd"}


def compile_for_windows(agent, **differences):
    request, problems = request_for_windows(agent, **differences)
    return request.plans[0], problems


def request_for_windows(agent, **differences):
    policy, problems = policy_of(agent), Problems()
    paths = {
        path: {"type": "folder", "path": path}
        for paths in policy.host_paths.values()
        for path in paths
        if path[0] != "/"
    }
    shared = {
        "folders": {"C:\\": "no new names", "C:\\work": "no changes", "C:\\other": "no changes"},
        "profiles": {"C:\\Users\\bob": "hide"},
    }
    facts = {
        "platform": "Windows",
        "build": 20348,
        "is_64_bit": True,
        "processors": 8,
        "firewall_error": None,
        "contested_rights": [],
        "profiles": "C:\\Users",
        "folders": ["C:\\Windows", "C:\\Program Files\\agent-sandbox", "C:\\ProgramData\\agent-sandbox"],
        "python": "C:\\Program Files\\Python312\\python.exe",
        "gateway": {"collision": None},
        "open": {"native": shared, "appcontainer": {"folders": {}, "profiles": {}}},
        "agents": {"bot": {"id": 1, "collision": None, "paths": paths}},
        **differences,
    }
    return compile_request([policy], {}, "program", facts, problems), " ".join(problems.messages)


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({}, "With isolation: appcontainer it does not. To go without it, add waive: [files.read]"),
        ({**CONTAINED, "files": {"read": ["/srv/data"]}}, "is not a Windows path"),
        ({**CONTAINED, "files": {"read": ["C:\\"]}}, "is a whole drive"),
        ({**CONTAINED, "files": {"read": ["c:/programdata"]}}, "every agent's code"),
        ({**CONTAINED, "files": {"write": ["C:\\WINDOWS\\System32"]}}, "change what the host runs"),
        ({**CONTAINED, "files": {"write": ["C:\\Users\\alice"]}}, "run commands as the owner of C:\\Users\\alice"),
        ({**CONTAINED, "files": {"write": ["C:\\Users\\alice\\Documents"]}}, "run commands as the owner"),
        ({**CONTAINED, "network": {"publish": [8000]}}, "waive: [network.publish]"),
        ({**CONTAINED, "network": {"host_ports": [28100]}}, "among the gateways' ports"),
        ({**CONTAINED, "files": {"config": {"/etc/tool.json": {"a": 1}}}}, "cannot show a file at /etc/tool.json"),
        ({**BOXED, "service": True}, "cannot be a service"),
        ({**BOXED, "network": {"approvable": ["a.example"]}}, "has no gateway"),
        ({**BOXED, "secrets": {"A": "b"}}, "that people can read"),
        ({**BOXED, "network": {"allow": ["a.example"]}}, "has its network off, or fully on"),
        ({**BOXED, "network": {"allow": ["*"]}}, "waive: [network.direct]"),
        ({**BOXED, "limits": {"cpu": "50%"}}, "waive: [limits.cpu]"),
        ({**BOXED, "files": {"read": ["C:\\work"], "hide": ["C:\\work\\keys"]}}, "cannot hide"),
        ({**BOXED, "files": {"read": ["C:\\Users\\al\\docs"], "hide": ["~/docs/keys"]}}, "cannot hide ~/docs/keys"),
        ({**BOXED, "users": ["al"], "files": {"instructions": ["~/.tool"]}}, "files.instructions: Windows Sandbox"),
    ],
)
def test_refusals(agent, words):
    assert words in compile_for_windows(agent)[1]


def test_egress_is_not_enforced_where_group_policy_voids_local_rules():
    cause = "Group Policy voids local firewall rules"
    assert (
        f"network.direct: this cannot be enforced, because {cause}"
        in compile_for_windows(CONTAINED, firewall_error=cause)[1]
    )
    plan, problems = compile_for_windows({**CONTAINED, "waive": ["network.direct"]}, firewall_error=cause)
    assert not problems and {"id": "network.direct", "unenforced": cause, "waived": True} in plan["controls"]


def test_what_is_open_to_everybody_is_denied_unless_it_is_granted():
    files = {"write": ["c:\\work"], "read": ["C:\\work\\in", "C:\\Users\\alice\\docs"], "hide": ["C:\\work\\a\\key"]}
    plan, problems = compile_for_windows({**NATIVE, "files": files, "limits": {"cpu": "200%"}})
    assert (problems, plan["launch"]["limits"]["cpu"]) == ("", 2500)
    assert {
        spec["path"]: spec["modes"]
        for spec in plan["prepare"]
        if spec["kind"] == "access" and spec["modes"] != ["pass", "pin"]
    } == {
        "C:\\": ["no new names", "pass", "pin"],
        "C:\\other": ["no changes"],
        "C:\\Users\\bob": ["hide"],
        "C:\\Users\\alice\\docs": ["read"],
        "C:\\work": ["pin", "write"],
        "C:\\work\\a": ["pin"],
        "C:\\work\\a\\key": ["hide"],
    }


def test_every_folder_above_a_grant_or_a_hidden_path_is_pinned():
    files = {"read": ["D:\\a\\read"], "write": ["D:\\b\\write"], "hide": ["E:\\c\\d\\key"]}
    plan, _problems = compile_for_windows({**CONTAINED, "files": files})
    pinned = {spec["path"] for spec in plan["prepare"] if spec["kind"] == "access" and "pin" in spec["modes"]}
    above_its_own_folders = {"C:\\", "C:\\ProgramData"}
    assert pinned == above_its_own_folders | {"D:\\", "D:\\a", "D:\\b", "D:\\b\\write", "E:\\", "E:\\c", "E:\\c\\d"}


@pytest.mark.parametrize("found", [{"type": "missing"}, {"type": "refused", "cause": "it is a link"}])
@pytest.mark.parametrize("mode", ["read", "write", "hide"])
def test_an_agent_cannot_block_deploys_from_within_its_write_grant(mode, found):
    """A hidden path is pinned, so its loss is not the agent's doing, and would leave the name open."""
    files = {"write": ["C:\\work"]}
    files.setdefault(mode, []).append("C:\\work\\in")
    paths = {"C:\\work": {"type": "folder", "path": "C:\\work"}, "C:\\work\\in": found}
    plan, problems = compile_for_windows(
        {**CONTAINED, "files": files}, agents={"bot": {"id": 1, "collision": None, "paths": paths}}
    )
    assert bool(problems) == (mode == "hide")
    assert plan["files"] == {"read": [], "write": ["C:\\work"], "hide": []}


def test_a_command_keeps_its_backslashes():
    assert policy_of({"command": 'C:\\tools\\a.exe "C:\\b c\\d"'}).settings["command"] == [
        "C:\\tools\\a.exe",
        "C:\\b c\\d",
    ]


@pytest.mark.parametrize(
    ("names", "words"), [(["a", "A"], "one name on Windows"), (["aux.py"], "a device"), (["a:b"], "allows in no name")]
)
def test_code_that_windows_cannot_hold(tmp_path, names, words):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match=words):
        code_archive(str(tmp_path), [], for_windows=True)


def test_execute_bits_do_not_count(tmp_path):
    (tmp_path / "run").touch()
    before = code_archive(str(tmp_path), [], for_windows=True).digest
    os.chmod(tmp_path / "run", 0o755)
    assert code_archive(str(tmp_path), [], for_windows=True).digest == before != code_archive(str(tmp_path), []).digest


def test_windows_provides_all_that_the_shared_code_asks_for():
    """It is loaded by name, so mypy does not see this."""
    names = [name for name in dir(Platform) if not name.startswith("_")]
    assert "process_snapshot" in names
    assert [name for name in names if not callable(getattr(platform, name, None))] == []


def test_other_hosts_get_no_windows_code():
    assert any(name.endswith("Engine.psm1") for name in program_sources(for_windows=True))
    assert not any("_platform/windows/" in name for name in program_sources(for_windows=False))


@pytest.mark.parametrize("module", OPTIONS)
def test_a_windows_host_takes_the_options_that_the_module_documents(module):
    documented = (
        yaml.safe_load(
            importlib.import_module(f"ansible_collections.aiagent.sandbox.plugins.modules.{module}").DOCUMENTATION
        ).get("options")
        or {}
    )
    expected = {
        name: {key: option[key] for key in ("type", "default") if key in option} for name, option in documented.items()
    }
    assert OPTIONS[module] == {"only": {"type": "raw"}, **expected}


def test_approvals_have_their_control_beside_a_personal_key():
    credentials = {"OWN_KEY": {"personal": True, "upstream": "https://model.example", "url_variable": "OWN_URL"}}
    network = {"approvable": ["*.docs.example:80"]}
    plan, problems = compile_for_windows(
        {**CONTAINED, "users": ["alice"], "network": network, "credentials": credentials}
    )
    enforced = {control["id"] for control in plan["controls"] if not control["unenforced"]}
    assert problems == "" and "network.approvals" in enforced


def test_logon_rights_that_group_policy_sets_are_told_at_the_deploy():
    request, problems = request_for_windows(
        CONTAINED, contested_rights=["SeBatchLogonRight", "SeDenyServiceLogonRight"]
    )
    batch, denial = request.notices
    assert not problems and "no agent can start" in batch and "SeDenyServiceLogonRight" in denial
    assert not request_for_windows(CONTAINED)[0].notices


def test_file_servers_are_always_reported_as_a_gap():
    plan, problems = compile_for_windows(CONTAINED)
    (control,) = [each for each in plan["controls"] if each["id"] == "network.shares"]
    assert not problems and "SMB and WebDAV" in control["unenforced"]


def test_only_windows_sandbox_takes_a_gpu():
    assert "every account can use the GPU" in str(compile_for_windows({**NATIVE, "gpu": True})[1])
    plan, problems = compile_for_windows({**BOXED, "gpu": True})
    assert "gpu:" not in str(problems) and "'gpu': True" in str(plan["prepare"] + plan["activate"] + [plan["launch"]])
