---
name: Windows

"on":
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: windows-${{ github.ref }}
  cancel-in-progress: true

jobs:
  windows:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2022, windows-2025]
    runs-on: ${{ matrix.runner }}
    # A runner's drives hold millions of files that every account may write, and each gets a denial.
    timeout-minutes: 180
    env:
      # The runner is both the host and, in WSL 1, which shares its loopback, the controller.
      WINDOWS_HOST: 127.0.0.1
      WINDOWS_USER: ansible
      WSLENV: WINDOWS_HOST:WINDOWS_USER:WINDOWS_PASSWORD:WINDOWS_FULL_PYTHON:WINDOWS_PYTHON_ZIP/p:GITHUB_WORKSPACE/p
    steps:
      - name: Keep line endings and links as they are committed
        run: |
          git config --global core.autocrlf false
          git config --global core.symlinks true
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # For the scripted model, and for Aider, which needs 3.12 or older. The runner has Git.
      - uses: actions/setup-python@v5
        id: python
        with:
          python-version: "3.12"
      - name: Install a Node that is new enough for OpenClaw, for every account
        run: choco upgrade nodejs-lts --yes --no-progress
      - name: Open WinRM to an administrator, and turn the firewall on
        shell: powershell
        run: |
          $password = "$(New-Guid)aA1"
          Write-Output "::add-mask::$password"
          $null = New-LocalUser $env:WINDOWS_USER -Password (ConvertTo-SecureString $password -AsPlainText -Force)
          Add-LocalGroupMember -SID S-1-5-32-544 -Member $env:WINDOWS_USER
          Enable-PSRemoting -Force -SkipNetworkProfileCheck
          Set-ItemProperty HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion\Policies\System LocalAccountTokenFilterPolicy 1
          Set-NetFirewallProfile -All -Enabled True
          $zip = "$env:RUNNER_TEMP\python.zip"
          Invoke-WebRequest https://www.python.org/ftp/python/3.12.10/python-3.12.10-embed-amd64.zip -OutFile $zip -UseBasicParsing
          Add-Content $env:GITHUB_ENV "WINDOWS_PASSWORD=$password", "WINDOWS_PYTHON_ZIP=$zip"
      - uses: Vampire/setup-wsl@v5
        with:
          distribution: Ubuntu-24.04
          wsl-version: 1
          additional-packages: git make python3-venv
      - name: Run make windows
        shell: wsl-bash {0}
        env:
          WINDOWS_FULL_PYTHON: ${{ steps.python.outputs.python-path }}
        run: |
          git config --global --add safe.directory '*'
          git clone --quiet "$GITHUB_WORKSPACE" ~/sandbox
          make -C ~/sandbox windows
