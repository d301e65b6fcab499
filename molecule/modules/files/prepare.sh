#!/bin/sh
set -eu
mkdir -p /opt/app /srv/other /usr/lib/app '/srv/odd %h $HOME a:b \x41 é\'
for file in /opt/app/public /opt/app/private /srv/other/file /usr/lib/app/key '/srv/odd %h $HOME a:b \x41 é\/file'; do
  echo text >"$file"
done
chmod 777 /opt/app /srv/other

# The service tries each act once, writes down which of them worked, and stays.
cat >/opt/app/app.py <<'PYTHON'
import json, os, socket, subprocess, time

ACTS = {
    "read grant": "cat /opt/app/public",
    "read odd path": "cat '/srv/odd %h $HOME a:b \\x41 \u00e9\\/file'",
    "write grant": "touch /srv/app/made",
    "write read-only grant": "touch /opt/app/made",
    "read hidden": "cat /opt/app/private",
    "read hidden in /usr": "cat /usr/lib/app/key || cat /lib/app/key",
    "read what the unit binds": "cat /srv/other/file",
    "read /etc": "cat /etc/fstab",
    "see sockets": "test -S /run/dbus/system_bus_socket",
    "see processes": "cat /proc/1/cmdline",
    "reach the host": "bash -c ': </dev/tcp/127.0.0.1/22'",
    "make a namespace": "unshare --user true",
    "gain privilege": "grep 'NoNewPrivs:.0' /proc/self/status",
    "be root": "test $(id -u) = 0",
}
worked = {act: subprocess.run(command, shell=True, capture_output=True).returncode == 0
          for act, command in ACTS.items()}
with open(f"/srv/app/report-{os.environ['INVOCATION_ID']}", "w") as report:
    json.dump(worked, report)
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
time.sleep(3600)
PYTHON

cat >/etc/systemd/system/app.service <<'UNIT'
[Unit]
StartLimitIntervalSec=0
[Service]
Type=notify
ExecStart=/usr/bin/python3 /opt/app/app.py
ProtectSystem=strict
ReadWritePaths=/srv /opt
BindPaths=/srv/other
UNIT
printf '[Service]\nExecStart=+/usr/bin/true\n' >/etc/systemd/system/privileged.service
mkdir /etc/systemd/system/overridden.service.d
printf '[Service]\nExecStart=/usr/bin/true\n' >/etc/systemd/system/overridden.service
printf '[Service]\nUser=root\n' >/etc/systemd/system/overridden.service.d/zzz.conf
systemctl daemon-reload

dpkg --remove --force-depends --force-remove-protected passwd
