"""VM hosts whose kernel differs from the usual one: in its security modules, or in its processor."""

from __future__ import annotations

import shutil
import uuid
from dataclasses import dataclass

from .images import CUSTOMISE, CUSTOMISE_VM, IMAGES, Image
from .system import call

KERNEL = ("linux-image-cloud-amd64", "udev")

# What Ubuntu 26.04 does differently from Debian 13, as far as Debian's packages can imitate it.
LIKE_UBUNTU = """
echo 'w /proc/sys/kernel/apparmor_restrict_unprivileged_unconfined - - - - 1' >/etc/tmpfiles.d/lab.conf
ln -sf "$(command -v sudo-rs)" /usr/bin/sudo
for tool in $(coreutils --list); do
  if [ -e "/usr/bin/$tool" ]; then ln -sf coreutils "/usr/bin/$tool"; fi
done
systemctl -q disable podman.service podman.socket podman-restart.service podman-auto-update.service || true
"""


@dataclass(frozen=True)
class UbuntuLikeImage(Image):
    @property
    def script(self):
        return super().script + LIKE_UBUNTU


# The tests start fapolicyd themselves, so that those of SELinux do not depend on it.
LABEL = """
systemctl -q disable fapolicyd.service
rm -f /.autorelabel
setfiles -F -m -e /proc -e /sys -e /dev /etc/selinux/default/contexts/files/file_contexts /
"""


@dataclass(frozen=True)
class SelinuxImage(Image):
    KERNEL_OPTIONS = f"{Image.KERNEL_OPTIONS} security=selinux enforcing=1"

    @property
    def script(self):
        return super().script + LABEL

    def make_disk(self, disk, key):
        super().make_disk(disk, key)
        call("debugfs", "-w", "-R", "ea_set /etc/ssh/lab_key.pub security.selinux system_u:object_r:etc_t:s0", disk)
        # systemd would mount a temporary id over the empty file, with a label that journald may not read.
        machine_id = disk.with_name("machine-id")
        machine_id.write_text(f"{uuid.uuid4().hex}\n")
        for command in (
            "rm /etc/machine-id",
            f"write {machine_id} /etc/machine-id",
            "ea_set /etc/machine-id security.selinux system_u:object_r:etc_runtime_t:s0",
        ):
            call("debugfs", "-w", "-R", command, disk)


ARM_PACKAGES = (
    "?essential", "mawk", "systemd-sysv", "dbus", "libpam-systemd", "udev", "kmod", "openssh-server", "sudo", "python3",
    "ca-certificates", "acl", "git", "curl", "nftables", "iproute2", "procps", "passwd", "e2fsprogs", "apparmor",
)  # fmt: skip
DOWNLOAD_KERNEL = """cd "$1/tmp" && export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" &&
apt-get -qq download $(apt-cache depends linux-image-cloud-arm64 | awk '/Depends/ {print $2}')"""
# This machine cannot run the packages' scripts. What they make is the same on every processor, so it is copied from
# the Debian 13 image: settings, accounts, the package database, Python's bytecode and the alternatives' links.
CONFIGURE_LIKE = """set -eu
cd "$1"
cp -a etc home "$2"
cp -a var/lib/dpkg "$2/var/lib"
find usr/lib/python3* -name __pycache__ -exec cp -a --parents -t "$2" {} +
cp -a usr/bin/awk "$2/usr/bin"
mkdir -p "$2/usr/local/bin" "$2/usr/local/share"
"""
ARM_INIT = f"""#!/bin/sh
export PATH=/usr/sbin:/usr/bin
ldconfig
depmod
{CUSTOMISE_VM}
exec /sbin/init
"""


@dataclass(frozen=True)
class ArmImage(Image):
    """Debian's cloud kernel has NVMe and ext4 built in, so this guest boots without an initrd."""

    @property
    def script(self):
        return CUSTOMISE + DOWNLOAD_KERNEL + CONFIGURE_LIKE + ARM_INIT

    def fill(self, root):
        call(
            "mmdebstrap", "--variant=extract", "--architectures=arm64", "--skip=check/qemu",
            *(f"--include={name}" for name in self.packages), f"--extract-hook={DOWNLOAD_KERNEL}",
            f'--extract-hook=dpkg-deb --extract "$1"/tmp/*.deb "{root.with_name("linux")}"', self.suite, root,
        )  # fmt: skip
        shutil.move(next(root.parent.glob("linux/boot/vmlinuz-*")), root.with_name("kernel"))
        shutil.move(root.parent / "linux/usr/lib/modules", root / "usr/lib/modules")
        call("sh", "-c", CONFIGURE_LIKE, "sh", IMAGES["debian13"].ensure() / "root", root)
        (root / "init").write_text(ARM_INIT)
        (root / "init").chmod(0o755)

    def qemu(self, folder, disk):
        return [
            "qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-accel", "tcg", *self.QEMU_OPTIONS,
            "-kernel", folder / "kernel",
            "-append", f"root=/dev/nvme0n1 rootwait console=ttyAMA0 init=/init {self.KERNEL_OPTIONS}",
            "-drive", f"file={disk},if=none,id=disk,format=raw,cache=unsafe", "-device", "nvme,drive=disk,serial=lab",
        ]  # fmt: skip


KERNEL_IMAGES = {
    image.name: image
    for image in (
        UbuntuLikeImage(
            "stacked-vm",
            "trixie",
            (*KERNEL, "apparmor", "sudo-rs", "rust-coreutils", "systemd-container", "podman", "crun", "busybox-static"),
            virtual=True,
        ),
        SelinuxImage(
            "selinux-vm",
            "trixie",
            (*KERNEL, "selinux-policy-default", "policycoreutils", "setools", "auditd", "fapolicyd"),
            virtual=True,
        ),
        ArmImage("arm64-vm", "trixie", ARM_PACKAGES, virtual=True),
    )
}
