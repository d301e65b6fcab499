#!/bin/sh
# Boots a container host. Runs in mount, cgroup and PID namespaces of its own, so these mounts stay private.
set -eu
image=$1 state=$2 netns=$3

mkdir "$state/upper" "$state/work" "$state/root" "$state/srv"
mount -t overlay overlay -o "lowerdir=$image/root,upperdir=$state/upper,workdir=$state/work" "$state/root"
cp "$state/key.pub" "$state/root/etc/ssh/lab_key.pub"
# Few kernels can idmap an overlay, so the folders that tests grant lie on the machine's own file system.
cp -a "$image/root/home" "$state/home"

exec 3<"/run/netns/$netns"
umount -R -l /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run

# The console must be read, or systemd blocks for good once its messages have filled the terminal.
SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 SYSTEMD_SECCOMP=0 exec systemd-nspawn --quiet --register=no --keep-unit \
  --network-namespace-path=/proc/self/fd/3 --capability=all --console=read-only --resolv-conf=off --timezone=off \
  --machine=lab --bind="$state/srv:/srv" --bind="$state/home:/home" --directory="$state/root" --boot
