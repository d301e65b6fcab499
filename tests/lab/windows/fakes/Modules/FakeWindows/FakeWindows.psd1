@{
    RootModule = 'FakeWindows.psm1'
    ModuleVersion = '1.0'
    CompatiblePSEditions = @('Core')
    FunctionsToExport = @(
        'Get-LocalUser', 'New-LocalUser', 'Set-LocalUser', 'Enable-LocalUser', 'Disable-LocalUser', 'Remove-LocalUser',
        'Get-LocalGroup', 'New-LocalGroup', 'Remove-LocalGroup', 'Add-LocalGroupMember', 'Remove-LocalGroupMember',
        'Get-NetFirewallRule', 'New-NetFirewallRule', 'Remove-NetFirewallRule', 'Get-NetFirewallProfile',
        'Get-NetFirewallAddressFilter', 'Get-NetFirewallPortFilter',
        'Get-NetFirewallApplicationFilter', 'Get-NetFirewallSecurityFilter',
        'Get-ScheduledTask', 'Register-ScheduledTask', 'Unregister-ScheduledTask',
        'Start-ScheduledTask', 'Stop-ScheduledTask',
        'New-ScheduledTaskAction', 'New-ScheduledTaskPrincipal',
        'New-ScheduledTaskSettingsSet', 'New-ScheduledTaskTrigger',
        'Get-WindowsOptionalFeature', 'Enable-WindowsOptionalFeature', 'CheckNetIsolation.exe'
    )
}
