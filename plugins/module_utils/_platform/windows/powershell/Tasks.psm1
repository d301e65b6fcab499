# Scheduled tasks that run one program as SYSTEM, at boot and with no time limit. With `daily`, also once a day.

$ErrorActionPreference = 'Stop'
$SystemSid = 'S-1-5-18'
# The default of 7 is below normal, and children inherit it.
$NormalPriority = 5

function Get-AgentTaskState {
    param($Spec)
    try { $task = Get-ScheduledTask -TaskPath '\' -TaskName $Spec.name -ErrorAction Stop }
    catch { if ($_.CategoryInfo.Category -eq 'ObjectNotFound') { return $null } else { throw } }
    $settings = $task.Settings
    $triggers = @($task.Triggers | Where-Object { $_.Enabled })
    [ordered]@{
        command = @($task.Actions | ForEach-Object { "$($_.Execute) $($_.Arguments)" }) -join '; '
        # The account's name is translated, and its logon type is not.
        logon = [string]$task.Principal.LogonType
        starts = @($triggers | ForEach-Object { $_.CimClass.CimClassName }) -join ', '
        enabled = [string]$settings.Enabled
        'time limit' = [string]$settings.ExecutionTimeLimit
        'stops on battery' = [string]($settings.DisallowStartIfOnBatteries -or $settings.StopIfGoingOnBatteries)
    }
}

function Get-AgentTaskGoal {
    param($Spec)
    [ordered]@{
        command = "$($Spec.execute) $($Spec.arguments)"
        logon = 'ServiceAccount'
        starts = if ($Spec.daily) { 'MSFT_TaskBootTrigger, MSFT_TaskDailyTrigger' } else { 'MSFT_TaskBootTrigger' }
        enabled = 'True'
        'time limit' = 'PT0S'
        'stops on battery' = 'False'
    }
}

function Set-AgentTask {
    param($Spec)
    $action = New-ScheduledTaskAction -Execute $Spec.execute -Argument $Spec.arguments
    $principal = New-ScheduledTaskPrincipal -UserId $SystemSid -LogonType ServiceAccount -RunLevel Highest
    $settings = New-ScheduledTaskSettingsSet -ExecutionTimeLimit ([timespan]::Zero) -Priority $NormalPriority `
        -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries -MultipleInstances IgnoreNew -StartWhenAvailable `
        -RestartCount 3 -RestartInterval ([timespan]::FromMinutes(1))
    $trigger = @(New-ScheduledTaskTrigger -AtStartup)
    if ($Spec.daily) {
        $trigger += New-ScheduledTaskTrigger -Daily -At ([datetime]::Today) -RandomDelay ([timespan]::FromHours(1))
    }
    $null = Register-ScheduledTask -TaskPath '\' -TaskName $Spec.name -Action $action -Principal $principal `
        -Settings $settings -Trigger $trigger -Force
}

function Start-AgentTask {
    param($Spec)
    Start-ScheduledTask -TaskPath '\' -TaskName $Spec.name
}

function Stop-AgentTask {
    param($Spec)
    if (-not (Get-AgentTaskState $Spec)) { return }
    Stop-ScheduledTask -TaskPath '\' -TaskName $Spec.name
    # A start is ignored for as long as the scheduler thinks that the task runs.
    for ($try = 0; $try -lt 100; $try++) {
        if ("$((Get-ScheduledTask -TaskPath '\' -TaskName $Spec.name).State)" -ne 'Running') { return }
        Start-Sleep -Milliseconds 100
    }
}

function Remove-AgentTask {
    param($Spec)
    Stop-AgentTask $Spec
    Unregister-ScheduledTask -TaskPath '\' -TaskName $Spec.name -Confirm:$false
}

Export-ModuleMember -Function *-Agent*
