"""The lab images for `isolation: vm`: a container host that can build a guest, and a VM host with a guest's disk."""

from __future__ import annotations

from dataclasses import dataclass

from .images import IMAGES, Image

GUEST_PACKAGES = ("busybox-static",)
# The policy's `image` for that guest.
GUEST = {"suite": "bookworm", "packages": list(GUEST_PACKAGES), "mirror": "deb [trusted=yes] copy:/opt/lab-packages ./"}
STOCK = f"""set -eu
mkdir -p /opt/lab-packages/partial
apt-get -qq install --download-only --no-install-recommends -o Dir::State::status=/dev/null \
-o Dir::Cache::archives=/opt/lab-packages \\
  '?essential' apt mawk usrmerge linux-image-amd64 {" ".join(GUEST_PACKAGES)}
"""

# Building a suite would take the VM host too long.
READY_DISK = """set -eu
cd "$(mktemp -d)"
apt-get -qq download busybox-static "$(apt-cache depends linux-image-amd64 | awk '/Depends/ {print $2}')"
mkdir -p root/usr/bin root/usr/lib root/etc root/var && ln -s usr/bin usr/lib root
for deb in *.deb; do dpkg-deb --fsys-tarfile "$deb" | tar -xC root --keep-directory-symlink; done
chroot root /usr/bin/busybox --install -s /usr/bin
find root -name '*.ko' | \
grep -vE '/(virtio[^/]*|9p[^/]*|crc[^/]*|ext4|jbd2|mbcache|netfs|fscache|(net_)?failover)[.]ko' | xargs rm
depmod -b root "$(ls root/lib/modules)"
mke2fs -q -t ext4 -d root /opt/guest.raw 48M
rm -r "$PWD"
"""


@dataclass(frozen=True)
class MachineImage(Image):
    @property
    def script(self):
        return (READY_DISK if self.virtual else STOCK) + super().script


MACHINE_IMAGES = {
    image.name: image
    for image in (
        MachineImage("machines", "bookworm", ("qemu-system-x86", "qemu-utils", "mmdebstrap")),
        MachineImage(
            "machines-vm",
            "bookworm",
            (*IMAGES["vm"].packages, "qemu-system-x86", "qemu-utils", "e2fsprogs"),
            virtual=True,
        ),
    )
}
