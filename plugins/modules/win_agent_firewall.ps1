#!powershell

# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

#AnsibleRequires -CSharpUtil Ansible.Basic
#AnsibleRequires -CSharpUtil ..module_utils._platform.windows.powershell.Filters
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.Accounts
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.Engine
#AnsibleRequires -PowerShell ..module_utils._platform.windows.powershell.Firewall

$module = [Ansible.Basic.AnsibleModule]::Create($args, @{
        options = @{
            user = @{ type = 'str'; required = $true }
            allow = @{
                type = 'list'; elements = 'dict'; default = @()
                options = @{
                    network = @{ type = 'str'; required = $true }
                    port = @{ type = 'int'; default = 443 }
                }
            }
            host_ports = @{ type = 'list'; elements = 'int'; default = @() }
            listen_ports = @{ type = 'list'; elements = 'int'; default = @() }
            state = @{ type = 'str'; default = 'present'; choices = @('present', 'absent') }
        }
        supports_check_mode = $true
    })

function ConvertTo-PortRange {
    param([string]$Option, $Ports)
    foreach ($port in $Ports | Sort-Object -Unique) {
        if ($port -lt 1 -or $port -gt 65535) {
            throw "${Option}: $port is not a port. Give one number from 1 to 65535."
        }
        @{ first = $port; last = $port }
    }
}

Invoke-AgentModule $module {
    $params = $module.Params
    $isAbsent = $params.state -eq 'absent'
    Assert-AgentAccountName $params.user
    foreach ($entry in $params.allow) {
        $null = ConvertTo-PortRange 'allow' $entry.port
        if ($entry.network -match '-|/.*\.') {
            throw "allow: '$($entry.network)' is not an address or a network. Write it like 192.0.2.0/24."
        }
        $null = ConvertTo-AgentSpan $entry.network
    }
    $spec = @{
        account = $params.user
        allow = $params.allow
        connect_ports = @(ConvertTo-PortRange 'host_ports' $params.host_ports)
        listen_ports = @(ConvertTo-PortRange 'listen_ports' $params.listen_ports)
    }
    if (-not $isAbsent -and ($cause = Get-AgentFirewallError)) {
        throw "Egress would not be enforced, because $cause. Nothing was changed."
    }
    Sync-AgentResource $module "firewall of $($params.user)" AgentFirewall $spec -Absent:$isAbsent
}
