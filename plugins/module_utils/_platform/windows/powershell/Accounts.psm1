# Local users and groups. Only those whose description marks them as this collection's are ever changed.

$ErrorActionPreference = 'Stop'
$Mark = 'Confined by aiagent.sandbox'
# The launcher signs the account in as a batch job. Every other kind of logon is denied, and a denial beats any grant.
$Rights = @(
    'SeBatchLogonRight'
    'SeDenyInteractiveLogonRight'
    'SeDenyNetworkLogonRight'
    'SeDenyRemoteInteractiveLogonRight'
    'SeDenyServiceLogonRight'
)
# Everyone, Authenticated Users, Users and Local account. Every local account is in these.
$CommonGroups = 'S-1-1-0', 'S-1-5-11', 'S-1-5-32-545', 'S-1-5-113'

function Get-NativeGroup([string]$User) { [AgentSandbox.Rights]::Groups($User) }
function Get-NativeRight([string]$Sid) { [AgentSandbox.Rights]::List($Sid) }
function Add-NativeRight([string]$Sid, [string]$Right) { [AgentSandbox.Rights]::Add($Sid, $Right) }
function Remove-NativeRight([string]$Sid, [string]$Right) { [AgentSandbox.Rights]::Remove($Sid, $Right) }
function Get-NativePolicyRight {
    # A host that has never had Group Policy lacks the class.
    $where = @{ Namespace = 'root\rsop\computer'; ClassName = 'RSOP_UserPrivilegeRight' }
    Get-CimInstance @where -ErrorAction SilentlyContinue | ForEach-Object { $_.UserRight }
}

function Assert-AgentAccountName {
    param([string]$Name)
    if ($Name -cnotmatch '\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,19}\z' -or $Name.EndsWith('.')) {
        throw "'$Name' is not a local account's name. Use up to 20 letters, digits, _, . and -."
    }
}

function Get-AgentAccountCollision {
    # Users and groups share one set of names.
    param($Spec)
    foreach ($found in @(Get-LocalUser) + @(Get-LocalGroup)) {
        if ($found.Name -eq $Spec.name -and $found.Description -cne $Mark) {
            return "the account $($found.Name) exists, and was not made by this collection"
        }
    }
}

function Select-ManagedAccount {
    param($Candidates, $Spec)
    $collision = Get-AgentAccountCollision $Spec
    if ($collision) { throw "No account is ever adopted: $collision. Choose another name." }
    $Candidates | Where-Object { $_.Name -eq $Spec.name }
}

function Get-AgentUserSid {
    param([string]$Name)
    Get-LocalUser | Where-Object { $_.Name -eq $Name } | ForEach-Object { [string]$_.SID }
}

function Join-Sorted {
    param($Names)
    @($Names | Sort-Object) -join ', '
}

function New-Password {
    $bytes = [byte[]]::new(48)
    [Security.Cryptography.RandomNumberGenerator]::Create().GetBytes($bytes)
    # The suffix satisfies any password complexity rule.
    [Convert]::ToBase64String($bytes) + 'aA1!'
}

function Get-GroupRight {
    # Returns those of $Rights that an account has by being in these local groups, or in the common ones.
    param([string[]]$Groups)
    $sids = @(Get-LocalGroup | Where-Object { $_.Name -in $Groups } | ForEach-Object { [string]$_.SID })
    $CommonGroups + $sids | ForEach-Object { Get-NativeRight $_ } | Where-Object { $_ -in $Rights }
}

function Get-HeldRight {
    # Group Policy replaces the whole list of a right's holders, and usually names groups.
    param($User)
    @(Get-NativeRight ([string]$User.SID)) + @(Get-GroupRight @(Get-NativeGroup $User.Name)) | Sort-Object -Unique
}

function Get-AgentContestedRight {
    # Returns the rights that Group Policy sets without giving them to a group that an agent's account is in.
    $own = @(Get-LocalGroup | Where-Object { $_.Description -ceq $Mark } | ForEach-Object { $_.Name })
    $given, $managed = @(Get-GroupRight $own), @(Get-NativePolicyRight)
    @($Rights | Where-Object { $_ -in $managed -and $_ -notin $given }) -join ' '
}

function Restore-AgentLogonDenial {
    # Only denials, which take nothing from the company's policy. Whom that lets log on stays its own decision.
    param($Spec)
    $user = Select-ManagedAccount (Get-LocalUser) $Spec
    if (-not $user) { return }
    $held = @(Get-HeldRight $user)
    foreach ($right in $Rights -like 'SeDeny*') {
        if ($right -notin $held) { Add-NativeRight ([string]$user.SID) $right }
    }
}

function Get-AgentUserState {
    param($Spec)
    $user = Select-ManagedAccount (Get-LocalUser) $Spec
    if (-not $user) { return $null }
    [ordered]@{
        enabled = [string]$user.Enabled
        expires = [string]($null -ne $user.AccountExpires -or $null -ne $user.PasswordExpires)
        'may change its password' = [string]$user.UserMayChangePassword
        groups = Join-Sorted (Get-NativeGroup $user.Name)
        rights = Join-Sorted (Get-HeldRight $user)
    }
}

function Get-AgentUserGoal {
    param($Spec)
    [ordered]@{
        enabled = 'True'
        expires = 'False'
        'may change its password' = 'False'
        groups = Join-Sorted $Spec.groups
        rights = Join-Sorted $Rights
    }
}

function Set-AgentUser {
    # Without a password in the spec, a new account gets one that nobody knows.
    param($Spec)
    $password = if ($Spec.password) { $Spec.password } else { New-Password }
    $secret = ConvertTo-SecureString -String $password -AsPlainText -Force
    $user = Select-ManagedAccount (Get-LocalUser) $Spec
    if (-not $user) {
        # Disabled until the denials are in place.
        $user = New-LocalUser -Name $Spec.name -Password $secret -Description $Mark -Disabled
    }
    elseif ($Spec.password) {
        Set-LocalUser -Name $Spec.name -Password $secret
    }
    Set-LocalUser -Name $Spec.name -AccountNeverExpires -PasswordNeverExpires $true -UserMayChangePassword $false

    $sid = [string]$user.SID
    foreach ($right in $Rights) { Add-NativeRight $sid $right }
    foreach ($right in Get-NativeRight $sid) {
        if ($right -notin $Rights) { Remove-NativeRight $sid $right }
    }
    $groups = @(Get-NativeGroup $user.Name)
    foreach ($group in $groups) {
        if ($group -notin $Spec.groups) { Remove-LocalGroupMember -Name $group -Member $sid }
    }
    foreach ($group in $Spec.groups) {
        if ($group -notin $groups) { Add-LocalGroupMember -Name $group -Member $sid }
    }
    Enable-LocalUser -Name $Spec.name
}

function Remove-AgentUser {
    param($Spec)
    $sid = [string](Select-ManagedAccount (Get-LocalUser) $Spec).SID
    Disable-LocalUser -Name $Spec.name
    # Once the user is gone, its profile and its rights can no longer be found by name.
    $userProfile = Get-CimInstance -ClassName Win32_UserProfile -Filter "SID = '$sid'"
    # Windows unloads a profile a little after its last process has ended.
    for ($try = 0; $userProfile.Loaded -and $try -lt 20; $try++) {
        Start-Sleep -Milliseconds 500
        $userProfile = Get-CimInstance -ClassName Win32_UserProfile -Filter "SID = '$sid'"
    }
    if ($userProfile.Loaded) {
        throw ("The profile of $($Spec.name) is in use. The account is disabled: " +
            'end its processes or restart the host, and remove it again.')
    }
    if ($userProfile) { Remove-CimInstance -InputObject $userProfile }
    foreach ($right in Get-NativeRight $sid) { Remove-NativeRight $sid $right }
    Remove-LocalUser -Name $Spec.name
}

function Get-AgentGroupState {
    param($Spec)
    if (Select-ManagedAccount (Get-LocalGroup) $Spec) { Get-AgentGroupGoal $Spec }
}

function Get-AgentGroupGoal {
    param($Spec)
    [ordered]@{ group = $Spec.name }
}

function Set-AgentGroup {
    param($Spec)
    $null = New-LocalGroup -Name $Spec.name -Description $Mark
}

function Remove-AgentGroup {
    param($Spec)
    Remove-LocalGroup -Name $Spec.name
}

Export-ModuleMember -Function *-Agent*
