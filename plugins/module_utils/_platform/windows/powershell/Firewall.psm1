# Confines one account's network twice: with Windows Firewall rules, and with WFP filters, which also see loopback.
#
# The spec: account; allow, as {network, port}; and four lists of {first, last} on loopback. The account may connect
# to connect_ports, and listen on listen_ports. Nobody else may connect to private_ports, or listen on own_ports.

$ErrorActionPreference = 'Stop'
$Highest = @{ 4 = [bigint]::Pow(2, 32) - 1; 6 = [bigint]::Pow(2, 128) - 1 }
$Loopback = @{ 4 = '127.0.0.1'; 6 = '::1' }
$AllApplicationPackages = 'S-1-15-2-1'
$AllRestrictedApplicationPackages = 'S-1-15-2-2'
$GroupPolicyOverride = 1

function Get-NativeFilter([string]$Owner) { [AgentSandbox.Filters]::Read($Owner) }
function Set-NativeFilter([string]$Owner, $Filters) {
    [AgentSandbox.Filters]::Replace($Owner, [AgentSandbox.Filter[]]$Filters)
}
function Get-NativePolicyState { (New-Object -ComObject HNetCfg.FwPolicy2).LocalPolicyModifyState }

function ConvertTo-Number {
    param([ipaddress]$Address)
    $number = [bigint]::Zero
    foreach ($byte in $Address.GetAddressBytes()) { $number = $number * 256 + $byte }
    $number
}

function ConvertTo-Address {
    param([bigint]$Number, [int]$Version)
    $bytes = [byte[]]::new(@{ 4 = 4; 6 = 16 }[$Version])
    for ($index = $bytes.Length - 1; $index -ge 0; $index--) {
        $bytes[$index] = [byte]($Number % 256)
        $Number = [bigint]::Divide($Number, 256)
    }
    [ipaddress]::new($bytes)
}

function New-Span {
    # A range of addresses, as numbers.
    param([int]$Version, [bigint]$First, [bigint]$Last)
    [pscustomobject]@{ Version = $Version; First = $First; Last = $Last }
}

function ConvertTo-AgentSpan {
    # Takes every form in which Windows gives addresses back: one, a range, a prefix length or a mask.
    param([string]$Text)
    $start, $end = $Text -split '[-/]', 2
    $address = $null
    $looksValid = $start -match '\A(\d{1,3}(\.\d{1,3}){3}|[\da-f.]*:[\da-f:.]+)\z'
    if (-not $looksValid -or -not [ipaddress]::TryParse($start, [ref]$address)) {
        throw ("'$Text' is not an address or a network. Write it like 192.0.2.7 or 192.0.2.0/24; " +
            'a firewall cannot match host names.')
    }
    $version = if ($address.AddressFamily -eq 'InterNetwork') { 4 } else { 6 }
    $bits = @{ 4 = 32; 6 = 128 }[$version]
    $first = $last = ConvertTo-Number $address
    if ($Text.Contains('-')) { $last = ConvertTo-Number $end }
    elseif ($Text.Contains('/')) {
        if ($end.Contains('.')) { $size = $Highest[4] + 1 - (ConvertTo-Number $end) }
        elseif ($end -match '\A\d{1,3}\z' -and [int]$end -le $bits) { $size = [bigint]::Pow(2, $bits - [int]$end) }
        else { throw "'$Text' has no valid prefix length. Give one from 0 to $bits." }
        $first -= $first % $size
        $last = $first + $size - 1
    }
    New-Span $version $first $last
}

function Format-Range {
    param($First, $Last)
    if ("$First" -eq "$Last") { "$First" } else { "$First-$Last" }
}

function Format-Span {
    # Sorts the ranges and merges adjacent ones, so that the same addresses always give the same text.
    param($Spans)
    $joined = [Collections.ArrayList]::new()
    foreach ($span in $Spans | Sort-Object -Property Version, First) {
        $previous = if ($joined.Count) { $joined[$joined.Count - 1] }
        if ($previous -and $previous.Version -eq $span.Version -and $span.First -le $previous.Last + 1) {
            $previous.Last = [bigint]::Max($previous.Last, $span.Last)
        }
        else { $null = $joined.Add((New-Span $span.Version $span.First $span.Last)) }
    }
    foreach ($span in $joined) {
        Format-Range (ConvertTo-Address $span.First $span.Version) (ConvertTo-Address $span.Last $span.Version)
    }
}

function Get-OtherPort {
    param([int[]]$Ports)
    $next = 1
    foreach ($port in $Ports + 65536) {
        if ($port -gt $next) { Format-Range $next ($port - 1) }
        $next = $port + 1
    }
}

function Get-AgentBlockRule {
    # A block rule beats any allow rule, so what is allowed is what these leave out. Loopback is left to the filters.
    param($Spec)
    $allowed = @(foreach ($entry in $Spec.allow) {
            ConvertTo-AgentSpan $entry.network |
                Add-Member -NotePropertyName Port -NotePropertyValue $entry.port -PassThru
        })
    $local = @('127.0.0.0/8', '::/127' | ForEach-Object { ConvertTo-AgentSpan $_ })
    $spansByPorts = @{}
    foreach ($version in 4, 6) {
        $known = @($allowed + $local | Where-Object { $_.Version -eq $version })
        $edges = @([bigint]::Zero, ($Highest[$version] + 1)) + @($known | ForEach-Object { $_.First; $_.Last + 1 })
        $edges = @($edges | Sort-Object -Unique)
        for ($index = 1; $index -lt $edges.Count; $index++) {
            $first = $edges[$index - 1]
            $covering = @($known | Where-Object { $_.First -le $first -and $first -le $_.Last })
            if (@($covering | Where-Object { -not $_.Port }).Count) { continue }
            $ports = @($covering | ForEach-Object { [int]$_.Port } | Sort-Object -Unique) -join ','
            $spansByPorts[$ports] += @(New-Span $version $first ($edges[$index] - 1))
        }
    }
    $everySpan = @($spansByPorts.Values | ForEach-Object { $_ })
    @{ Direction = 'Inbound'; Protocol = 'Any'; RemoteAddress = @(Format-Span $everySpan) }
    foreach ($ports in $spansByPorts.Keys) {
        $rule = @{ Direction = 'Outbound'; RemoteAddress = @(Format-Span $spansByPorts[$ports]) }
        if ($ports) {
            $rule + @{ Protocol = 'TCP'; RemotePort = @(Get-OtherPort ($ports -split ',')) }
            $rule + @{ Protocol = 'UDP' }
        }
        else { $rule + @{ Protocol = 'Any' } }
    }
}

function Get-Trustee {
    # Any process can start an AppContainer, whose token matches only if its package is listed as well as its user.
    # Listing all packages makes no other account match.
    param([string]$Account)
    $sid = Get-AgentUserSid $Account
    if (-not $sid) { $sid = "the SID of $Account" }
    $sid, $AllApplicationPackages, $AllRestrictedApplicationPackages
}

function Format-Descriptor {
    param($Trustees)
    'O:LSD:' + -join @($Trustees | ForEach-Object { "(A;;CC;;;$_)" })
}

function Format-User {
    # Windows shortens the SID of all application packages to AC.
    param([string]$Sddl)
    ($Sddl -replace '\A.*?D:[A-Z]*', '').Replace(';AC)', ";$AllApplicationPackages)")
}

function Get-Filter {
    # In one sublayer the heaviest filter that matches decides.
    param($Spec, [string]$Sddl)
    function New-Filter($Layer, $Weight, $User, $Span, $Ports) {
        $filter = [AgentSandbox.Filter]::new()
        $filter.Layer = $Layer
        $filter.Permits = $Weight -eq 3
        $filter.Weight = $Weight
        if ($User) { $filter.User = $User }
        if ($Span) {
            $filter.IsTcp = $true
            $filter.FirstAddress = ConvertTo-Address $Span.First $Span.Version
            $filter.LastAddress = ConvertTo-Address $Span.Last $Span.Version
            $filter.FirstPort = $Ports.first
            $filter.LastPort = $Ports.last
        }
        $filter
    }
    foreach ($version in 4, 6) {
        $here = ConvertTo-AgentSpan $Loopback[$version]
        $connect = @{ Name = 'connect'; Open = $Spec.connect_ports; Reserved = $Spec.private_ports }
        $accept = @{ Name = 'accept'; Open = $Spec.listen_ports; Reserved = $Spec.own_ports }
        foreach ($side in $connect, $accept) {
            $layer = "$($side.Name)$version"
            foreach ($ports in $side.Open) { New-Filter $layer 3 $Sddl $here $ports }
            New-Filter $layer 2 $Sddl
            foreach ($ports in $side.Reserved) { New-Filter $layer 1 $null $here $ports }
        }
    }
    foreach ($entry in $Spec.allow) {
        $span = ConvertTo-AgentSpan $entry.network
        $filter = New-Filter "connect$($span.Version)" 3 $Sddl $span @{ first = $entry.port; last = $entry.port }
        $filter.LeavesHost = $true
        $filter
    }
}

function Format-State {
    param($Rules, $Filters)
    $ruleLines = foreach ($rule in $Rules) {
        $ports = if ($rule.RemotePort) { $rule.RemotePort -join ',' } else { 'Any' }
        $match = "$($rule.Direction) $($rule.Protocol) $($rule.RemoteAddress -join ',') port $ports"
        "block $match user $(Format-User $rule.LocalUser)$($rule.Deviation)"
    }
    $filterLines = foreach ($filter in $Filters) { "$filter user $(Format-User $filter.User)" }
    [ordered]@{ rules = @($ruleLines | Sort-Object) -join "`n"; filters = @($filterLines | Sort-Object) -join "`n" }
}

function Get-RuleGroup {
    param($Spec)
    "aiagent.sandbox $($Spec.account.ToLowerInvariant())"
}

function Get-OwnRule {
    param($Spec)
    try { Get-NetFirewallRule -Group (Get-RuleGroup $Spec) -ErrorAction Stop }
    catch { if ($_.CategoryInfo.Category -ne 'ObjectNotFound') { throw } }
}

function Read-Rule {
    param($Rule)
    $addresses = $Rule | Get-NetFirewallAddressFilter
    $ports = $Rule | Get-NetFirewallPortFilter
    $keywords, $remote = @($addresses.RemoteAddress).Where({ $_ -notmatch '[.:]' }, 'Split')
    # The other settings that could narrow the rule: what each is, and what it should be.
    $usual = [ordered]@{
        Enabled = $Rule.Enabled, 'True'
        Action = $Rule.Action, 'Block'
        Profile = $Rule.Profile, 'Any'
        LocalAddress = $addresses.LocalAddress, 'Any'
        LocalPort = $ports.LocalPort, 'Any'
        Program = ($Rule | Get-NetFirewallApplicationFilter).Program, 'Any'
    }
    $deviating = @($usual.Keys | Where-Object { "$($usual[$_][0])" -ne $usual[$_][1] })
    @{
        Direction = $Rule.Direction
        Protocol = $ports.Protocol
        RemoteAddress = @($keywords) + @(Format-Span @($remote | ForEach-Object { ConvertTo-AgentSpan $_ }))
        RemotePort = @($ports.RemotePort | Sort-Object -Property { ($_ -split '-')[0] -as [int] })
        LocalUser = ($Rule | Get-NetFirewallSecurityFilter).LocalUser
        Deviation = -join @($deviating | ForEach-Object { ", but $_ is $($usual[$_][0])" })
    }
}

function Get-AgentFirewallState {
    param($Spec)
    $rules = @(Get-OwnRule $Spec | ForEach-Object { Read-Rule $_ })
    $filters = @(Get-NativeFilter (Get-RuleGroup $Spec))
    if ($rules.Count -or $filters.Count) { Format-State $rules $filters }
}

function Get-AgentFirewallGoal {
    param($Spec)
    $sddl = Format-Descriptor (Get-Trustee $Spec.account)
    Format-State @(Get-AgentBlockRule $Spec | ForEach-Object { $_ + @{ LocalUser = $sddl } }) @(Get-Filter $Spec $sddl)
}

function Set-AgentFirewall {
    param($Spec)
    if (-not (Get-AgentUserSid $Spec.account)) { throw "There is no local user $($Spec.account). Create it first." }
    $group = Get-RuleGroup $Spec
    $sddl = Format-Descriptor (Get-Trustee $Spec.account)
    # The new rules come before the old ones go, so that a failure between the two leaves nothing open.
    $old = @(Get-OwnRule $Spec)
    Set-NativeFilter $group @(Get-Filter $Spec $sddl)
    foreach ($rule in Get-AgentBlockRule $Spec) {
        $rule += @{ DisplayName = $group; Group = $group; LocalUser = $sddl }
        $null = New-NetFirewallRule @rule -Action Block -Profile Any -Enabled True
    }
    foreach ($rule in $old) { Remove-NetFirewallRule -Name $rule.Name }
}

function Remove-AgentFirewall {
    param($Spec)
    foreach ($rule in @(Get-OwnRule $Spec)) { Remove-NetFirewallRule -Name $rule.Name }
    Set-NativeFilter (Get-RuleGroup $Spec) @()
}

function Get-AgentFirewallError {
    # Returns why local rules have no effect, if so. Every profile counts, since a laptop changes networks.
    try { $profiles = @(Get-NetFirewallProfile -PolicyStore ActiveStore -ErrorAction Stop) }
    catch { return "Windows Firewall does not answer ($($_.Exception.Message))" }
    foreach ($each in $profiles) {
        if ("$($each.Enabled)" -ne 'True') { return "Windows Firewall is off for the $($each.Name) profile" }
        if ("$($each.AllowLocalFirewallRules)" -eq 'False') {
            return "Group Policy voids local firewall rules in the $($each.Name) profile"
        }
    }
    if ((Get-NativePolicyState) -eq $GroupPolicyOverride) { 'Group Policy voids local firewall rules' }
}

function Invoke-LoopbackExempt {
    $output = CheckNetIsolation.exe LoopbackExempt @args
    if ($LASTEXITCODE) { throw "CheckNetIsolation failed: $output" }
    $output
}

function Get-AgentLoopbackState {
    # An AppContainer reaches no port on loopback, not even its gateway's, until it is exempt.
    # The account's filters then decide.
    param($Spec)
    if (@(Invoke-LoopbackExempt '-s') -match "$($Spec.package)\s*\z") { Get-AgentLoopbackGoal $Spec }
}

function Get-AgentLoopbackGoal {
    param($Spec)
    [ordered]@{ exempt = $Spec.package }
}

function Set-AgentLoopback {
    param($Spec)
    Invoke-LoopbackExempt '-a' "-p=$($Spec.package)"
}

function Remove-AgentLoopback {
    param($Spec)
    Invoke-LoopbackExempt '-d' "-p=$($Spec.package)"
}

Export-ModuleMember -Function *-Agent*
