#!/bin/sh
# No kernel can idmap ramfs, and a container can mount it.
set -eu
[ -e /dev/fuse ] || mknod -m 600 /dev/fuse c 10 229
chmod 700 /home/*
cp -a /home /srv/homes
mount -t ramfs -o mode=755 ramfs /home
cp -a /srv/homes/. /home
