#!powershell

# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

#AnsibleRequires -CSharpUtil Ansible.Basic
#AnsibleRequires -CSharpUtil ..module_utils._platform.windows.powershell.Rights
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.Accounts
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.Engine

$module = [Ansible.Basic.AnsibleModule]::Create($args, @{
        options = @{
            name = @{ type = 'str'; required = $true }
            state = @{ type = 'str'; default = 'present'; choices = @('present', 'absent') }
        }
        supports_check_mode = $true
    })

Invoke-AgentModule $module {
    $name = $module.Params.name
    Assert-AgentAccountName $name
    $isAbsent = $module.Params.state -eq 'absent'
    Sync-AgentResource $module "user $name" AgentUser @{ name = $name; groups = @() } -Absent:$isAbsent
    $module.Result.sid = Get-AgentUserSid $name
}
