# The Windows Sandbox feature, and its .wsb files.

$ErrorActionPreference = 'Stop'
$FeatureName = 'Containers-DisposableClientVM'

function Get-AgentFeatureStatus {
    # Returns 'Missing' where the edition has no Windows Sandbox.
    $feature = Get-WindowsOptionalFeature -Online -FeatureName $FeatureName
    if (-not $feature) { return 'Missing' }
    # DISM can call it Enabled before the restart that puts the program in place.
    $isInPlace = Test-Path -LiteralPath (Join-Path -Path $env:SystemRoot -ChildPath 'System32\WindowsSandbox.exe')
    if ("$($feature.State)" -eq 'Enabled' -and -not $isInPlace) { 'EnablePending' } else { "$($feature.State)" }
}

function Get-AgentFeatureState {
    $status = Get-AgentFeatureStatus
    if ($status -eq 'Missing') {
        throw 'This edition of Windows has no Windows Sandbox. It comes with Pro, Enterprise and Education.'
    }
    if ($status -in 'Enabled', 'EnablePending') { Get-AgentFeatureGoal }
}

function Get-AgentFeatureGoal {
    [ordered]@{ enabled = $FeatureName }
}

function Set-AgentFeature {
    $null = Enable-WindowsOptionalFeature -Online -FeatureName $FeatureName -All -NoRestart `
        -WarningAction SilentlyContinue
}

function Test-AgentSandboxWindow {
    # The window's program has had the second name since Windows 11 24H2.
    [bool](Get-Process | Where-Object { $_.ProcessName -in 'WindowsSandboxClient', 'WindowsSandboxRemoteSession' })
}

function Format-AgentSandboxConfig {
    # Every setting is written, since most of the defaults share something with the host.
    param($Spec)
    $text = [Text.StringBuilder]::new()
    $options = [Xml.XmlWriterSettings]@{
        Indent = $true; OmitXmlDeclaration = $true; NewLineChars = "`r`n"; NewLineHandling = 'Entitize'
    }
    $xml = [Xml.XmlWriter]::Create($text, $options)
    $switches = [ordered]@{
        vGPU = $Spec.gpu
        Networking = $Spec.networking
        AudioInput = $Spec.audio_input
        VideoInput = $Spec.video_input
        PrinterRedirection = $Spec.printers
        ClipboardRedirection = $Spec.clipboard
        ProtectedClient = $Spec.protected_client
    }
    $xml.WriteStartElement('Configuration')
    foreach ($name in $switches.Keys) {
        $xml.WriteElementString($name, $(if ($switches[$name]) { 'Enable' } else { 'Disable' }))
    }
    $xml.WriteElementString('MemoryInMB', [string]$Spec.memory_mb)
    if ($Spec.folders.Count) {
        $xml.WriteStartElement('MappedFolders')
        foreach ($folder in $Spec.folders) {
            $xml.WriteStartElement('MappedFolder')
            $xml.WriteElementString('HostFolder', $folder.host)
            $xml.WriteElementString('SandboxFolder', $(if ($folder.sandbox) { $folder.sandbox } else { $folder.host }))
            $xml.WriteElementString('ReadOnly', $(if ($folder.writable) { 'false' } else { 'true' }))
            $xml.WriteEndElement()
        }
        $xml.WriteEndElement()
    }
    if ($Spec.command) {
        $xml.WriteStartElement('LogonCommand')
        $xml.WriteElementString('Command', $Spec.command)
        $xml.WriteEndElement()
    }
    $xml.WriteEndElement()
    $xml.Close()
    "$text`r`n"
}

function Get-AgentSandboxConfigState {
    param($Spec)
    if (Test-Path -LiteralPath $Spec.path) {
        [ordered]@{ content = [string](Get-Content -LiteralPath $Spec.path -Raw -Encoding UTF8) }
    }
}

function Get-AgentSandboxConfigGoal {
    param($Spec)
    [ordered]@{ content = Format-AgentSandboxConfig $Spec }
}

function Set-AgentSandboxConfig {
    param($Spec)
    # Unlike Set-Content in 5.1, this writes no byte order mark.
    $path = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Spec.path)
    [IO.File]::WriteAllText($path, (Format-AgentSandboxConfig $Spec))
}

function Remove-AgentSandboxConfig {
    param($Spec)
    Remove-Item -LiteralPath $Spec.path -Force
}

Export-ModuleMember -Function *-Agent*
