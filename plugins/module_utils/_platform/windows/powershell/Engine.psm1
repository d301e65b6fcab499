# Brings a Windows resource to its desired state, for the standalone modules and for the host program.
#
# A kind of resource is four functions of its spec: Get-<Kind>State (what is there, or $null), Get-<Kind>Goal,
# Set-<Kind> and Remove-<Kind>. A state is an ordered table of text, and holds no secret.

$ErrorActionPreference = 'Stop'

function Format-AgentState {
    param($State)
    if ($null -eq $State) { return '' }
    -join @($State.Keys | ForEach-Object { "${_}: $($State[$_])`n" })
}

function Sync-AgentResource {
    # Adds to the module's result as it goes, so that a failure still reports what had changed.
    param($Module, [string]$Key, [string]$Kind, $Spec, [switch]$Absent)
    $before = & "Get-${Kind}State" $Spec
    $after = if ($Absent) { $null } else { & "Get-${Kind}Goal" $Spec }
    $beforeText = Format-AgentState $before
    $afterText = Format-AgentState $after
    if ($beforeText -ceq $afterText) { return }

    $verb = if ($Absent) { 'remove' } elseif ($null -eq $before) { 'create' } else { 'update' }
    $Module.Result.changed = $true
    if (-not $Module.CheckMode) {
        $null = if ($Absent) { & "Remove-$Kind" $Spec } else { & "Set-$Kind" $Spec }
        $found = Format-AgentState (& "Get-${Kind}State" $Spec)
        if ($found -cne $afterText) { throw "Windows accepted the change to $Key, but it reads back as: $found" }
    }
    $Module.Result.changes += "$verb $Key"
    $Module.Diff.before += "# $Key`n$beforeText"
    $Module.Diff.after += "# $Key`n$afterText"
}

function Invoke-AgentModule {
    param($Module, [scriptblock]$Work)
    $Module.Result.changes = @()
    $Module.Diff.before = ''
    $Module.Diff.after = ''
    try { $null = & $Work }
    catch {
        $Module.Result.error_code = 'failed'
        $Module.FailJson($_.Exception.GetBaseException().Message, $_)
    }
    $Module.ExitJson()
}

function New-NativeProgram([string]$Path, [string]$Source) {
    Add-Type -TypeDefinition $Source -OutputAssembly $Path -OutputType ConsoleApplication
}

function New-AgentProgram {
    # Compiles a console program with the C# compiler that is part of Windows.
    param($Spec)
    New-NativeProgram $Spec.path $Spec.source
}

function Start-AgentEngine {
    # Answers the host program: a line of JSON in, a line of JSON in base64 out, so that no code page matters.
    while ($null -ne ($line = [Console]::In.ReadLine())) {
        $request = ConvertFrom-Json -InputObject $line
        try { $answer = @{ result = (& $request.command $request.spec) } }
        catch { $answer = @{ error = $_.Exception.GetBaseException().Message } }
        $json = ConvertTo-Json -InputObject $answer -Depth 8 -Compress
        # The newline first ends any partial line that PowerShell itself has written.
        [Console]::Out.WriteLine("`nanswer " + [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($json)))
        [Console]::Out.Flush()
    }
}

Export-ModuleMember -Function Sync-AgentResource, Invoke-AgentModule, New-AgentProgram, Start-AgentEngine
