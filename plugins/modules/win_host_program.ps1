#!powershell

# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

#AnsibleRequires -CSharpUtil Ansible.Basic
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.HostProgram

$module = [Ansible.Basic.AnsibleModule]::Create($args, @{
        options = @{
            request = @{ type = 'str'; required = $true; no_log = $true }
            sent = @{ type = 'str' }
        }
        supports_check_mode = $true
    })

try {
    $params = $module.Params
    $module.Result.answer = Invoke-AgentProgram $params.request $params.sent -CheckMode:$module.CheckMode
}
catch { $module.FailJson($_.Exception.GetBaseException().Message, $_) }
$module.ExitJson()
