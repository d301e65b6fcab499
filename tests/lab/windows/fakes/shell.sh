#!/bin/sh
# What the SSH server runs for Administrator: a Windows command line, or a file transfer.
case $SSH_ORIGINAL_COMMAND in */sftp-server*) exec $SSH_ORIGINAL_COMMAND ;; esac
. /var/lib/fake-windows/environment
cd /C:/ || exit
status=$(mktemp)
trap 'rm "$status"' EXIT
echo 1 >"$status"
wine /opt/python/python.exe -IS /opt/fakes/shell.py "Z:$status"
exit "$(cat "$status")"
