#!/bin/sh
# Turns the Wine host into what Ansible takes for a Windows host with OpenSSH. Runs there, and may run again.
set -eu
[ ! -e /C: ] || exit 0
# Ansible's sftp asks for /C:/...
ln -s /opt/wine/drive_c /C:
mkdir -p /var/lib/fake-windows/processes /C:/users/alice/src/app /C:/users/bob /C:/work /C:/windows/Tasks
cat >/var/lib/fake-windows/environment <<'END'
export WINEPREFIX=/opt/wine WINEDEBUG=-all WINEDLLOVERRIDES='powershell.exe=n'
export XDG_RUNTIME_DIR=/tmp LC_ALL=C.UTF-8 USER=root
export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off
export DOTNET_EnableDiagnostics=0 DOTNET_TieredPGO=0 DOTNET_EnableWriteXorExecute=0
ulimit -n "$(ulimit -Hn)"
END
. /var/lib/fake-windows/environment
systemd-run --quiet --unit=wine \
  sh -c '. /var/lib/fake-windows/environment; wineserver --persistent
    exec wine /opt/python/python.exe /opt/fakes/scheduler.py'
useradd --non-unique --uid 0 --gid 0 --home-dir /root Administrator 2>/dev/null
printf 'Match User Administrator\n  ForceCommand sh /opt/fakes/shell.sh\n' >>/etc/ssh/sshd_config
systemctl reload ssh
timeout 120 sh -c 'until [ -d /var/lib/fake-windows/requests ]; do sleep 0.2; done'
# The program runs with -B, and would compile the standard library at every start.
wine /C:/Program\ Files/Python312/python.exe -c '
import argparse, asyncio, multiprocessing.connection, pkgutil, shlex, ssl, getpass, zipfile, glob, datetime, runpy
' </dev/null 2>&1 | cat
