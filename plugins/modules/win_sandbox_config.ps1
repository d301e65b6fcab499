#!powershell

# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

#AnsibleRequires -CSharpUtil Ansible.Basic
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.Engine
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.WindowsSandbox

$module = [Ansible.Basic.AnsibleModule]::Create($args, @{
        options = @{
            path = @{ type = 'str'; required = $true }
            command = @{ type = 'str' }
            folders = @{
                type = 'list'; elements = 'dict'; default = @()
                options = @{
                    host = @{ type = 'str'; required = $true }
                    sandbox = @{ type = 'str' }
                    writable = @{ type = 'bool'; default = $false }
                }
            }
            memory_mb = @{ type = 'int'; default = 4096 }
            networking = @{ type = 'bool'; default = $false }
            gpu = @{ type = 'bool'; default = $false }
            clipboard = @{ type = 'bool'; default = $false }
            printers = @{ type = 'bool'; default = $false }
            audio_input = @{ type = 'bool'; default = $false }
            video_input = @{ type = 'bool'; default = $false }
            protected_client = @{ type = 'bool'; default = $true }
            enable_feature = @{ type = 'bool'; default = $true }
            state = @{ type = 'str'; default = 'present'; choices = @('present', 'absent') }
        }
        supports_check_mode = $true
    })

Invoke-AgentModule $module {
    $params = $module.Params
    $module.Result.reboot_required = $false
    if ($params.path -notmatch '\A[a-z]:\\.*\.wsb\z') {
        throw "path: '$($params.path)' is not an absolute path that ends in .wsb. Correct it."
    }
    if ($params.state -eq 'absent') {
        Sync-AgentResource $module $params.path AgentSandboxConfig $params -Absent
        return
    }
    if ($params.memory_mb -lt 2048) {
        throw "memory_mb: Windows Sandbox would silently raise $($params.memory_mb). Give 2048 or more."
    }
    foreach ($folder in $params.folders) {
        foreach ($path in @($folder.host) + @($folder.sandbox | Where-Object { $_ })) {
            if ($path -notmatch '\A[a-z]:\\[^%]*\z') {
                throw "folders: '$path' is not an absolute path without %. Write it like C:\work."
            }
        }
        if (-not (Test-Path -LiteralPath $folder.host -PathType Container)) {
            throw "folders: '$($folder.host)' is not a folder on this host. Create it first."
        }
    }
    if (-not $module.CheckMode -and -not (Test-Path -LiteralPath ($params.path -replace '[^\\]*\z', ''))) {
        throw "path: the folder of '$($params.path)' does not exist. Create it first."
    }
    $null = Format-AgentSandboxConfig $params
    if ($params.enable_feature) {
        Sync-AgentResource $module 'the Windows Sandbox feature' AgentFeature @{}
        $module.Result.reboot_required = (Get-AgentFeatureStatus) -ne 'Enabled'
    }
    Sync-AgentResource $module $params.path AgentSandboxConfig $params
}
