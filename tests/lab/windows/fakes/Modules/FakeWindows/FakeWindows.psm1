# Stateful fakes of the cmdlets that only Windows has. They encode our assumptions, and prove nothing about Windows.
# They load automatically from PSModulePath. Each table is a JSON file, which the Python fakes and the tests share.

$ErrorActionPreference = 'Stop'
$Folder = if ($env:FAKE_WINDOWS_STATE) { $env:FAKE_WINDOWS_STATE } else { 'Z:\var\lib\fake-windows' }

function Read-Table($Name) {
    $path = Join-Path $Folder "$Name.json"
    if ([IO.File]::Exists($path)) { ConvertFrom-Json ([IO.File]::ReadAllText($path)) -AsHashtable } else { @{} }
}

function Edit-Table($TableName, [scriptblock]$Edit) {
    # A test names in settings.failing the cmdlets that are to fail.
    $caller = (Get-PSCallStack)[1].Command
    if ($caller -in (Read-Table settings).failing) { throw "$caller was made to fail." }
    $table = Read-Table $TableName
    $null = & $Edit $table
    $path = Join-Path $Folder "$TableName.json"
    [IO.File]::WriteAllText("$path.$PID", (ConvertTo-Json $table -Depth 9))
    foreach ($try in 1..50) {
        try { return [IO.File]::Move("$path.$PID", $path, $true) } catch { Start-Sleep -Milliseconds 20 }
    }
}

function Get-Row($TableName, $Key) {
    $row = (Read-Table $TableName)[$Key]
    if (-not $row) { Write-Error "$Key was not found in $TableName." -Category ObjectNotFound -ErrorAction Stop }
    $row
}

function New-Sid { "S-1-5-21-1-2-3-$(Get-Random -Minimum 2000 -Maximum 1000000000)" }
function Get-Plain($Secret) { [Net.NetworkCredential]::new('', $Secret).Password }

function Get-LocalUser { (Read-Table users).Values | ForEach-Object { [pscustomobject]$_ } }
function Get-LocalGroup { (Read-Table groups).Values | ForEach-Object { [pscustomobject]$_ } }

function New-LocalUser {
    param(
        [ValidateLength(1, 20)]$Name, [securestring]$Password, [ValidateLength(0, 48)][string]$Description,
        [switch]$Disabled
    )
    if ((Read-Table users)[$Name]) { throw "User $Name already exists." }
    Edit-Table users {
        $args[0][$Name] = @{
            Name = $Name; SID = New-Sid; Description = $Description; Enabled = -not $Disabled
            Password = Get-Plain $Password
            PasswordExpires = 'soon'; AccountExpires = $null; UserMayChangePassword = $true; Groups = @()
        }
    }
    [pscustomobject](Get-Row users $Name)
}

function Set-LocalUser {
    param($Name, [securestring]$Password, [switch]$AccountNeverExpires, $PasswordNeverExpires, $UserMayChangePassword)
    $user = Get-Row users $Name
    if ($Password) { $user.Password = Get-Plain $Password }
    if ($AccountNeverExpires) { $user.AccountExpires = $null }
    if ($PasswordNeverExpires) { $user.PasswordExpires = $null }
    if ($null -ne $UserMayChangePassword) { $user.UserMayChangePassword = $UserMayChangePassword }
    Edit-Table users { $args[0][$Name] = $user }
}

function Enable-LocalUser($Name) { Edit-Table users { $args[0][$Name].Enabled = $true } }
function Disable-LocalUser($Name) { Edit-Table users { $args[0][$Name].Enabled = $false } }
function Remove-LocalUser($Name) { $null = Get-Row users $Name; Edit-Table users { $args[0].Remove($Name) } }

function New-LocalGroup($Name, $Description) {
    Edit-Table groups { $args[0].Add($Name, @{ Name = $Name; SID = New-Sid; Description = $Description }) }
}

function Remove-LocalGroup($Name) {
    Edit-Table groups { $args[0].Remove($Name) }
    Edit-Table users { foreach ($user in $args[0].Values) { $user.Groups = @($user.Groups -ne $Name) } }
}

function Add-LocalGroupMember($Name, $Member) {
    $null = Get-Row groups $Name
    Edit-Table users { foreach ($user in $args[0].Values) { if ($user.SID -eq $Member) { $user.Groups += $Name } } }
}

function Remove-LocalGroupMember($Name, $Member) {
    Edit-Table users {
        foreach ($user in $args[0].Values) { if ($user.SID -eq $Member) { $user.Groups = @($user.Groups -ne $Name) } }
    }
}

function Get-FakeProfile($ClassName, $Filter) {
    if ($found = (Read-Table profiles)[($Filter -split "'")[1]]) { [pscustomobject]$found }
}

function Remove-FakeProfile($InputObject) { Edit-Table profiles { $args[0].Remove($InputObject.SID) } }
function Get-FakeGroup($User) { (Get-Row users $User).Groups }
function Get-FakeRight($Sid) { (Read-Table rights)[$Sid] | Where-Object { $_ } }

function Get-FakePolicyRight { (Read-Table settings).policy_rights }

function Add-FakeRight($Sid, $Right) {
    Edit-Table rights { $args[0][$Sid] = @(@(Get-FakeRight $Sid) + $Right | Sort-Object -Unique) }
}

function Remove-FakeRight($Sid, $Right) {
    Edit-Table rights {
        $args[0][$Sid] = @($args[0][$Sid] -ne $Right)
        if (-not $args[0][$Sid]) { $args[0].Remove($Sid) }
    }
}

function Get-NetFirewallRule([Parameter(Mandatory)]$Group) {
    $rules = @((Read-Table rules).Values | Where-Object { $_.Group -eq $Group } | ForEach-Object { [pscustomobject]$_ })
    if (-not $rules) { Write-Error -Message 'No MSFT_NetFirewallRule objects found.' -Category ObjectNotFound }
    $rules
}

function New-NetFirewallRule {
    param(
        [Parameter(Mandatory)]$DisplayName, $Group, $Action, $Profile, $Enabled, $LocalUser, $Direction, $Protocol,
        $RemoteAddress, $RemotePort = 'Any'
    )
    if ($Protocol -eq 'Any' -and "$RemotePort" -ne 'Any') { throw 'The protocol is invalid for ports.' }
    if ($LocalUser -notmatch '\AO:LSD:(\(A;;CC;;;S-[\d-]+\))+\z') { throw "The local user list is invalid: $LocalUser" }
    $rule = @{ Name = "{$(New-Guid)}"; RemotePort = $RemotePort }
    $rule += @{ LocalAddress = 'Any'; LocalPort = 'Any'; Program = 'Any' }
    foreach ($key in $PSBoundParameters.Keys) { $rule[$key] = $PSBoundParameters[$key] }
    Edit-Table rules { $args[0][$rule.Name] = $rule }
}

function Remove-NetFirewallRule($Name) { Edit-Table rules { $args[0].Remove($Name) } }
filter Get-NetFirewallAddressFilter { $_ | Select-Object LocalAddress, RemoteAddress }
filter Get-NetFirewallPortFilter { $_ | Select-Object Protocol, LocalPort, RemotePort }
filter Get-NetFirewallApplicationFilter { $_ | Select-Object Program }
filter Get-NetFirewallSecurityFilter { $_ | Select-Object LocalUser }

function Get-NetFirewallProfile([Parameter(Mandatory)][ValidateSet('ActiveStore')]$PolicyStore) {
    $settings = Read-Table settings
    foreach ($name in 'Domain', 'Private', 'Public') {
        [pscustomobject]@{
            Name = $name
            Enabled = $name -ne $settings.profile_off
            AllowLocalFirewallRules = $name -ne $settings.local_rules_void
        }
    }
}

function Get-FakePolicyState { [int](Read-Table settings).policy_state }

function Get-FakeFilter($Owner) {
    foreach ($stored in (Read-Table filters)[$Owner]) { [AgentSandbox.Filter]$stored }
}

function Copy-ThroughNativeForm($Filter) {
    # The product's own encoder and decoder, without the engine between them. They need advapi32.
    $private = [Reflection.BindingFlags]'NonPublic, Instance, Static'
    $type = [AgentSandbox.Filters]
    $session = [Runtime.CompilerServices.RuntimeHelpers]::GetUninitializedObject($type)
    $type.GetField('cleanup', $private).SetValue($session, [Collections.Generic.List[Action]]::new())
    $native = $type.GetMethod('Encode', $private).Invoke($session, @([AgentSandbox.Filter]$Filter))
    $type.GetMethod('Decode', $private).Invoke($null, @($native))
}

function Set-FakeFilter($Owner, $Filters) {
    $stored = @(foreach ($filter in $Filters) {
            if ($IsWindows) { $filter = Copy-ThroughNativeForm $filter }
            $row = @{}
            foreach ($field in $filter.PSObject.Properties | Where-Object { $null -ne $_.Value }) {
                $row[$field.Name] = if ($field.Value -is [ipaddress]) { "$($field.Value)" } else { $field.Value }
            }
            $row
        })
    Edit-Table filters { if ($stored) { $args[0][$Owner] = $stored } else { $args[0].Remove($Owner) } }
}

function New-ScheduledTaskAction($Execute, $Argument) { @{ Execute = $Execute; Arguments = $Argument } }
function New-ScheduledTaskPrincipal($UserId, $LogonType, $RunLevel) { @{ UserId = $UserId; LogonType = $LogonType } }

function New-ScheduledTaskTrigger([switch]$AtStartup, [switch]$Daily, $At, $RandomDelay) {
    $class = if ($AtStartup) { 'MSFT_TaskBootTrigger' } else { 'MSFT_TaskDailyTrigger' }
    @{ Enabled = $true; CimClass = @{ CimClassName = $class } }
}

function New-ScheduledTaskSettingsSet {
    param(
        [timespan]$ExecutionTimeLimit = '3.00:00', [switch]$AllowStartIfOnBatteries, [switch]$DontStopIfGoingOnBatteries
    )
    @{
        Enabled = $true; ExecutionTimeLimit = [Xml.XmlConvert]::ToString($ExecutionTimeLimit)
        DisallowStartIfOnBatteries = -not $AllowStartIfOnBatteries
        StopIfGoingOnBatteries = -not $DontStopIfGoingOnBatteries
    }
}

function Get-ScheduledTask([Parameter(Mandatory)]$TaskName, $TaskPath) { Get-Row tasks $TaskName }
function Unregister-ScheduledTask($TaskPath, $TaskName) { Edit-Table tasks { $args[0].Remove($TaskName) } }

function Register-ScheduledTask($TaskPath, $TaskName, $Action, $Principal, $Settings, $Trigger, [switch]$Force) {
    $task = @{ Actions = @($Action); Principal = $Principal; Settings = $Settings; Triggers = @($Trigger) }
    Edit-Table tasks { $args[0][$TaskName] = $task }
}

function Send-Request($Name, $Command) {
    $path = Join-Path $Folder "requests/$(New-Guid)"
    [IO.File]::WriteAllText($path, (ConvertTo-Json @{ name = $Name; command = $Command }))
    [IO.File]::Move($path, "$path.json")
    foreach ($try in 1..300) { if ([IO.File]::Exists("$path.json")) { Start-Sleep -Milliseconds 100 } }
}

function Start-ScheduledTask($TaskPath, $TaskName) {
    $task = Get-Row tasks $TaskName
    if (-not $task.Settings.Enabled) { throw 'The task is disabled.' }
    Send-Request $TaskName "`"$($task.Actions[0].Execute)`" $($task.Actions[0].Arguments)"
}

function Stop-ScheduledTask($TaskPath, $TaskName) {
    $null = Get-Row tasks $TaskName
    Send-Request $TaskName $null
}

function Get-WindowsOptionalFeature([switch]$Online, $FeatureName) {
    $state = (Read-Table settings).feature
    if ($state -ne 'Missing') { @{ State = if ($state) { $state } else { 'Disabled' } } }
}

function Enable-WindowsOptionalFeature([switch]$Online, $FeatureName, [switch]$All, [switch]$NoRestart) {
    if (-not $NoRestart) { throw 'This would have restarted the host.' }
    Edit-Table settings { $args[0].feature = 'Enabled' }
}

# PowerShell 7 cannot compile a program.
function New-FakeProgram($Path, $Source) { [IO.File]::WriteAllText($Path, $Source) }

function CheckNetIsolation.exe {
    $global:LASTEXITCODE = 0
    $switch, $sid = $args[1], ($args[2] -replace '\A-p=')
    if ($switch -eq '-s') { (Read-Table exemptions).Keys | ForEach-Object { "    SID:  $_" } }
    else { Edit-Table exemptions { if ($switch -eq '-a') { $args[0][$sid] = $true } else { $args[0].Remove($sid) } } }
}

# An alias takes precedence over a function or a cmdlet. These replace the calls into Windows' own libraries.
$shadows = @{
    'Get-CimInstance' = 'Get-FakeProfile'; 'Remove-CimInstance' = 'Remove-FakeProfile'
    'Get-NativeGroup' = 'Get-FakeGroup'
    'Get-NativeRight' = 'Get-FakeRight'; 'Add-NativeRight' = 'Add-FakeRight'
    'Remove-NativeRight' = 'Remove-FakeRight'; 'Get-NativePolicyRight' = 'Get-FakePolicyRight'
    'Get-NativeFilter' = 'Get-FakeFilter'; 'Set-NativeFilter' = 'Set-FakeFilter'
    'Get-NativePolicyState' = 'Get-FakePolicyState'; 'New-NativeProgram' = 'New-FakeProgram'
}
foreach ($name in $shadows.Keys) {
    $body = (Get-Item -Path "Function:$($shadows[$name])").ScriptBlock
    Set-Item -Path "Function:global:$($shadows[$name])" -Value $body
    Set-Alias -Name $name -Value $shadows[$name] -Scope Global
}
