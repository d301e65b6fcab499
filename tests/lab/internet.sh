#!/bin/sh
# Runs the mock servers on an overlay of an image, for its sshd and git. These mounts are private to them.
set -eu
image=$1 state=$2 mocks=$3
root=$state/root

mkdir "$state/upper" "$state/work" "$root"
mount -t overlay overlay -o "lowerdir=$image/root,upperdir=$state/upper,workdir=$state/work" "$root"
mkdir "$root/lab"
mount --bind "$state/store" "$root/lab"
mount -t proc proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/null /dev/urandom "$root/dev"
cp -r "$mocks" "$root/opt/mocks"

exec chroot "$root" env -i -C /opt PATH=/usr/sbin:/usr/bin python3 -m mocks.main
