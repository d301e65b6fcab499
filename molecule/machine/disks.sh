#!/bin/sh
# Disk images, from the BusyBox root and the kernel that was built for the agent `vm`.
set -eu
built=$(echo /var/lib/agent-sandbox/images/disk-*)
cd /srv/images
mke2fs -q -t ext4 -d root no-kernel.raw 16M
qemu-img create -q -f qcow2 -b no-kernel.raw -F raw backed.qcow2
head -c 100000 /dev/urandom >noise

# As a distribution lays one out: a partition table, /boot, and then the root.
cp -a root tree
mkdir tree/usr/lib boot
ln -s usr/lib tree/lib
debugfs -R "rdump /usr/lib/modules tree/usr/lib" "$built/disk"
cp "$built/kernel" "boot/vmlinuz-$(ls tree/lib/modules)"
truncate -s 300M whole.raw
printf '\0\0\0\0\203\0\0\0\0\10\0\0\0\370\0\0''\0\0\0\0\203\0\0\0\0\0\1\0\0\0\10\0' | dd of=whole.raw bs=1 seek=446 conv=notrunc status=none
printf '\125\252' | dd of=whole.raw bs=1 seek=510 conv=notrunc status=none
mke2fs -qF -t ext4 -E offset=$((1 << 20)) -d boot whole.raw 31M
mke2fs -qF -t ext4 -E offset=$((32 << 20)) -d tree whole.raw 256M
qemu-img convert -O qcow2 whole.raw whole.qcow2
rm -r tree boot whole.raw
