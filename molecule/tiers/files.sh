#!/bin/sh
# The image holds BusyBox alone: no Python, no loader and no C library.
set -eu
cd /srv
if ! command -v busybox; then
  dpkg-deb --fsys-tarfile /opt/lab-packages/busybox-static_*.deb | tar -xO --wildcards '*bin/busybox' >/usr/bin/busybox
  chmod 755 /usr/bin/busybox
fi
mkdir -p images/root/usr/bin images/root/etc images/root/var images/root/app
cp "$(command -v busybox)" images/root/usr/bin/
chroot images/root /usr/bin/busybox --install -s /usr/bin
ln -s usr/bin images/root/bin
# Real images have such links where a sandbox needs a file or a folder.
ln -s ../run/systemd/resolve/stub-resolv.conf images/root/etc/resolv.conf
ln -s ../tmp images/root/var/tmp
echo image >images/root/app/mark
chmod 777 images/root/app
tar -C images/root -cf images/busybox.tar .

mkdir -p public private work/conf open
for folder in public private work open; do echo content >$folder/file; done
echo password >work/conf/.env
echo diary >/home/alice/diary
echo host >/usr/share/host-only
echo setting >/etc/company.conf
chmod 755 /home/alice
chmod 777 open
chmod 666 public/file
chmod -R go= private
chown -R alice: private work
mknod -m 666 /dev/stand-in c 1 3
runuser -u alice -- sh -euc 'cd; mkdir -p src/app src/other; echo other >src/other/file; echo work >src/app/README; git init -q src/app'
if ip -brief address | grep -q 10.0.2.15; then
    # The VM host reaches the mock internet through QEMU.
    ip route add 203.0.113.0/24 via 10.0.2.2
    # Its own clock starts up to a second or two late, and the mock's certificates are made at the first request.
    date -s '+10 seconds' >/dev/null
fi
