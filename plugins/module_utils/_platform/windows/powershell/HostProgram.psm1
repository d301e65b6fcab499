# Passes a module's work to the agent-sandbox program, so that Windows runs the same code as the other platforms.

$ErrorActionPreference = 'Stop'

function Get-ProgramFolder {
    Join-Path -Path $env:ProgramFiles -ChildPath 'agent-sandbox'
}

function Find-Python {
    # SYSTEM will run it, so only under Program Files: everybody may write to a folder like C:\Python312.
    $installed = Get-ChildItem -LiteralPath $env:ProgramFiles -Directory |
        Where-Object { $_.Name -match '\APython3(9|\d\d)\z' } |
        Sort-Object -Property { [int]$_.Name.Substring(7) } -Descending |
        ForEach-Object { $_.FullName }
    @(Join-Path -Path (Get-ProgramFolder) -ChildPath 'python') + @($installed) |
        ForEach-Object { Find-File $_ 'python.exe' } |
        Select-Object -First 1
}

function Find-File {
    param([string]$Folder, [string]$Name)
    if ($Folder -and (Test-Path -LiteralPath ($path = Join-Path -Path $Folder -ChildPath $Name))) { $path }
}

function Expand-SentPython {
    param([string]$Sent)
    $archive = Find-File $Sent 'python.zip'
    if ($archive -and -not (Find-File $Sent 'python')) {
        Add-Type -AssemblyName System.IO.Compression.FileSystem
        [IO.Compression.ZipFile]::ExtractToDirectory($archive, (Join-Path -Path $Sent -ChildPath 'python'))
    }
    Find-File $Sent 'python\python.exe'
}

function Invoke-Python {
    param([string]$Python, [string]$Program, [string]$Request)
    # No path holds a quotation mark, and this one does not end in a backslash.
    $start = [Diagnostics.ProcessStartInfo]::new($Python, "-I -S -B -X utf8 `"$Program`" _module")
    $start.UseShellExecute = $false
    $start.RedirectStandardInput = $start.RedirectStandardOutput = $start.RedirectStandardError = $true
    $process = [Diagnostics.Process]::Start($start)
    $output = $process.StandardOutput.ReadToEndAsync()
    $errors = $process.StandardError.ReadToEndAsync()
    try {
        $process.StandardInput.Write($Request)
        $process.StandardInput.Close()
    }
    catch [IO.IOException] { Write-Verbose -Message 'It ended before it read the request. Its errors say why.' }
    $process.WaitForExit()
    @{ Worked = $process.ExitCode -eq 0; Output = $output.Result; Errors = $errors.Result.Trim() }
}

function Remove-UnusedPython {
    # The program has removed itself, but could not delete the Python that ran it.
    for ($try = 1; (Test-Path -LiteralPath (Get-ProgramFolder)); $try++) {
        try { Remove-Item -LiteralPath (Get-ProgramFolder) -Recurse -Force }
        catch { if ($try -eq 20) { throw } else { Start-Sleep -Milliseconds 250 } }
    }
}

function Invoke-AgentProgram {
    # Returns the program's answer as JSON. If the program or Python is missing, the answer's `needs` lists what the
    # controller must send to the folder -Sent, and `kept` lists what the host's state folder holds.
    param([string]$Request, [string]$Sent, [switch]$CheckMode)
    $python = Find-Python
    if (-not $python) { $python = Expand-SentPython $Sent }
    $sentProgram = Find-File $Sent 'agent-sandbox.pyz'
    $installed = Find-File (Get-ProgramFolder) 'agent-sandbox.pyz'
    $program = if ($sentProgram) { $sentProgram } else { $installed }
    $kept = @('agents', 'data', 'halt.json' | Where-Object { Find-File $env:ProgramData "agent-sandbox\$_" })
    $answer = @{ needs = @(if (-not $python) { 'python' }) + 'program'; kept = $kept }
    if ($python -and $program) {
        $done = Invoke-Python $python $program $Request
        if ($installed -and -not $CheckMode -and -not (Test-Path -LiteralPath $installed)) { Remove-UnusedPython }
        if ($done.Worked) { return $done.Output }
        # An installed program that is damaged counts as missing.
        if ($sentProgram) { throw "The agent-sandbox program failed: $($done.Errors)" }
    }
    ConvertTo-Json -InputObject $answer -Compress
}

Export-ModuleMember -Function Invoke-AgentProgram
