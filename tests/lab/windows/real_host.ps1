# Prepares a throw-away Windows host for the scenario windows. real_host.py puts $given before this.

$ErrorActionPreference, $ProgressPreference = 'Stop', 'SilentlyContinue'
$tools = 'C:\Program Files\coding-agents'

function Invoke-Program {
    # Windows PowerShell can take any line on standard error for a failure.
    $ErrorActionPreference = 'Continue'
    $program, $words = $args
    $command = Get-Command -Name $program -ErrorAction Stop | Select-Object -First 1
    $output = & $command @($words) 2>&1 | Out-String
    if ($LASTEXITCODE) { throw "$args failed: $output" }
}

# The person, who is no administrator, and whom the tests sign in over WinRM.
if (-not (Get-LocalUser -Name $given.person -ErrorAction SilentlyContinue)) {
    $password = ConvertTo-SecureString -String $given.password -AsPlainText -Force
    $sid = (New-LocalUser -Name $given.person -Password $password).SID
    Add-LocalGroupMember -SID S-1-5-32-545 -Member $given.person
    $access = 'WSMan:\localhost\Service\RootSDDL'
    Set-Item -Path $access -Value ((Get-Item -Path $access).Value -replace '(D:[A-Z]*)', "`$1(A;;GRGX;;;$sid)") -Force
}

$null = New-Item -Type Directory -Force -Path $tools
foreach ($package in $given.npm) { Invoke-Program npm.cmd install --global --prefix $tools $package }
foreach ($package in $given.pip) {
    $environment = "$tools\python-$($package -replace '\W.*')"
    Invoke-Program $given.python -m venv $environment
    Invoke-Program "$environment\Scripts\python.exe" -m pip install --quiet $package
    # Each of these launchers names its own Python, which must not become the other agents' python.
    Copy-Item -Path "$environment\Scripts\*.exe" -Exclude 'python*', 'pip*' -Destination $tools
}

# The model. As a task, it outlives this connection.
Stop-ScheduledTask -TaskName scripted-model -ErrorAction SilentlyContinue
[IO.File]::WriteAllBytes("$($given.model).zip", [Convert]::FromBase64String($given.bundle))
Expand-Archive -Path "$($given.model).zip" -DestinationPath $given.model -Force
$null = Import-Certificate -FilePath "$($given.model)\ca.crt" -CertStoreLocation Cert:\LocalMachine\Root
$action = New-ScheduledTaskAction -Execute $given.python -Argument '-m mocks.providers' -WorkingDirectory $given.model
$null = Register-ScheduledTask -TaskName scripted-model -Action $action -User SYSTEM -Force
Start-ScheduledTask -TaskName scripted-model
