"""The standalone modules, with Ansible's own Ansible.Basic, against the fakes. The scenario wine runs them too."""

from __future__ import annotations

from pathlib import Path

import ansible
import pytest

from .powershell import ROOT, UTILS, powershell

ANSIBLE = Path(ansible.__file__).parent / "module_utils"
# Ansible.Basic needs the second, which older versions lack.
BASIC = ", ".join(str(path) for name in ("Basic", "Secrets") for path in ANSIBLE.glob(f"csharp/Ansible.{name}.cs"))
HARNESS = f"""
Import-Module {ANSIBLE}/powershell/Ansible.ModuleUtils.AddType.psm1
Add-CSharpType -References @(Get-Item {BASIC}, {UTILS}/*.cs | Get-Content -Raw)
Get-Item {UTILS}/*.psm1 | Import-Module
$null = New-Item -Type Directory drive/work; $null = New-PSDrive C FileSystem "$PWD/drive" -Scope Global
$env:SystemRoot = 'C:\\Windows'
[Ansible.Basic.AnsibleModule]::WriteLine = {{ param($line) $global:said = $line }}
[Ansible.Basic.AnsibleModule]::Exit = {{ param($status) throw 'ended' }}
function Read-State {{
    $texts = Get-Item *.json, drive/*.wsb -Exclude settings.json | Get-Content -Raw
    -join ($texts | Where-Object {{ $_.Trim() -ne '{{}}' }})
}}
foreach ($step in $given) {{
    if ($step.before) {{ $null = Invoke-Expression $step.before }}
    $state, $global:said, $global:complex_args = (Read-State), $null, $step.options
    try {{ & "{ROOT}/plugins/modules/$($step.module).ps1" }} catch {{ if (-not $said) {{ throw }} }}
    @{{ result = ConvertFrom-Json $said -AsHashtable; state = Read-State; touched = $state -ne (Read-State) }}
}}"""
USER, FIREWALL, CONFIG = "win_agent_user", "win_agent_firewall", "win_sandbox_config"
OPTIONS = {
    USER: {"name": "bot"},
    FIREWALL: {"user": "bot", "allow": [{"network": "203.0.113.0/24", "port": 5432}], "host_ports": [11434]},
    CONFIG: {"path": "C:\\review.wsb", "folders": [{"host": "C:\\work"}]},
}
CHECK, ABSENT = {"_ansible_check_mode": True}, {"state": "absent"}


def settings(text):
    return f"Set-Content settings.json '{text}'"


def edit(file, old, new):
    return f"(Get-Content -Raw {file}).Replace('{old}', '{new}') | Set-Content {file}"


def take(right, give_to):
    """Do as Group Policy does, which replaces the list of a right's holders."""
    return f"Remove-NativeRight (Get-LocalUser).SID {right}; Add-NativeRight {give_to} {right}"


# In order. The outcome is "same", "changed", "predicted", or words from the failure.
STEPS = {
    "no user to confine": (FIREWALL, {}, "", "There is no local user bot"),
    "user in check mode": (USER, CHECK, "", "predicted"),
    "user fails half-way": (USER, {}, settings('{"failing": ["Enable-LocalUser"]}'), "made to fail"),
    "user is finished": (USER, {}, settings("{}"), "changed"),
    "user again": (USER, {}, "", "same"),
    "user gained a right": (USER, {}, edit("rights.json", "SeDenyNetworkLogonRight", "SeDebugPrivilege"), "changed"),
    "a group holds its right": (USER, {}, take("SeDenyNetworkLogonRight", give_to="S-1-5-113"), "same"),
    "another's group does": (USER, {}, take("SeBatchLogonRight", give_to="S-1-5-32-544"), "changed"),
    "the groups lose them": (USER, {}, "Remove-Item rights.json", "changed"),
    "bad name": (USER, {"name": "a b"}, "", "is not a local account's name"),
    "firewall in check mode": (FIREWALL, CHECK, "", "predicted"),
    "firewall is off": (FIREWALL, {}, settings('{"profile_off": "Public"}'), "off for the Public profile"),
    "group policy": (
        FIREWALL,
        {},
        settings('{"local_rules_void": "Domain"}'),
        "Group Policy voids local firewall rules",
    ),
    "firewall fails half-way": (FIREWALL, {}, settings('{"failing": ["New-NetFirewallRule"]}'), "made to fail"),
    "firewall is finished": (FIREWALL, {}, settings("{}"), "changed"),
    "firewall again": (FIREWALL, {}, "", "same"),
    "a rule was turned round": (FIREWALL, {}, edit("rules.json", "Block", "Allow"), "changed"),
    "a filter was widened": (FIREWALL, {}, edit("filters.json", "11434", "22"), "changed"),
    "a name to allow": (FIREWALL, {"allow": [{"network": "example.com"}]}, "", "cannot match host names"),
    "file in check mode": (CONFIG, CHECK, "", "predicted"),
    "file": (CONFIG, {}, "", "changed"),
    "file again": (CONFIG, {}, "", "same"),
    "file was opened up": (CONFIG, {}, edit("drive/review.wsb", "Disable", "Enable"), "changed"),
    "missing folder": (CONFIG, {"folders": [{"host": "C:\\gone"}]}, "", "is not a folder on this host"),
    **{f"{module} goes": (module, ABSENT, "", "changed") for module in (CONFIG, FIREWALL, USER)},
    **{f"{module} stays gone": (module, ABSENT, "", "same") for module in (CONFIG, FIREWALL, USER)},
    "somebody else's account": (
        USER,
        ABSENT,
        "New-LocalUser bot (ConvertTo-SecureString x -AsPlainText)",
        "No account is ever adopted",
    ),
}


@pytest.fixture(scope="module")
def outcomes():
    common = {"_ansible_diff": True, "_ansible_no_log": True}
    steps = [
        {"module": module, "options": {**OPTIONS[module], **common, **options}, "before": before}
        for module, options, before, _end in STEPS.values()
    ]
    return dict(zip(STEPS, powershell(HARNESS, steps)))


@pytest.mark.parametrize("step", STEPS)
def test_step(outcomes, step):
    result, expected = outcomes[step]["result"], STEPS[step][3]
    if known := {"same": (False, False), "changed": (True, True), "predicted": (True, False)}.get(expected):
        assert (result.get("msg"), result["changed"], outcomes[step]["touched"]) == (None, *known)
        assert (result["diff"]["before"] != result["diff"]["after"]) == result["changed"]
    else:
        assert result["failed"] and expected in result["msg"]


def test_a_half_made_account_cannot_sign_in(outcomes):
    assert '"Enabled": false' in outcomes["user fails half-way"]["state"]


def test_the_password_is_in_no_result(outcomes):
    password = outcomes["user again"]["state"].split('"Password": "')[1][:40]
    assert password not in repr([outcome["result"] for outcome in outcomes.values()])


def test_a_needed_restart_is_reported(outcomes):
    assert outcomes["file"]["result"]["reboot_required"]


def test_removal_leaves_nothing(outcomes):
    assert outcomes[f"{USER} goes"]["state"] == ""


GROUP_POLICY = f"""
Import-Module {UTILS}/Accounts.psm1
Set-AgentGroup @{{ name = 'bots' }}
Set-AgentUser @{{ name = 'bot'; groups = @('bots') }}
"before: $(Get-AgentContestedRight)"
Remove-Item rights.json
Set-Content settings.json '{{"policy_rights": ["SeBatchLogonRight", "SeDenyServiceLogonRight", "SeDebugPrivilege"]}}'
Get-AgentContestedRight
Restore-AgentLogonDenial @{{ name = 'bot' }}
(Get-AgentUserState @{{ name = 'bot' }}).rights
Add-NativeRight (Get-LocalGroup).SID SeBatchLogonRight
Get-AgentContestedRight
(Get-AgentUserState @{{ name = 'bot' }}).rights -eq (Get-AgentUserGoal @{{}}).rights
"""


def test_after_group_policy_only_denials_are_restored_and_a_groups_right_counts():
    kinds = ("Interactive", "Network", "RemoteInteractive", "Service")
    assert powershell(GROUP_POLICY, None) == [
        "before: ",
        "SeBatchLogonRight SeDenyServiceLogonRight",
        ", ".join(f"SeDeny{kind}LogonRight" for kind in kinds),
        "SeDenyServiceLogonRight",
        True,
    ]
