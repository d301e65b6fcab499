"""Debian root file systems for lab hosts, built once and cached by their recipe."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .system import CACHE, call, say

BASE_PACKAGES = (
    "systemd", "systemd-sysv", "dbus", "openssh-server", "sudo", "python3", "ca-certificates", "acl",
    "nodejs", "git", "curl", "gcc", "libc6-dev", "make", "nftables",
)  # fmt: skip

# Runs inside the new tree. Hosts have no route out, so their only package source is a local folder.
CUSTOMISE = """
set -eu
mkdir -p /opt/lab-packages && cd /opt/lab-packages
apt-get -qq download passwd
for deb in *.deb; do
  dpkg-deb -f "$deb"
  printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' "$deb" "$(stat -c %s "$deb")" "$(sha256sum <"$deb" | cut -c-64)"
done >Packages
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/opt/lab-packages ./' >/etc/apt/sources.list
useradd -m -s /bin/bash admin
useradd -m -s /bin/bash alice
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
printf 'AuthorizedKeysFile /etc/ssh/lab_key.pub\\nUseDNS no\\n' >/etc/ssh/sshd_config.d/lab.conf
echo lab >/etc/hostname
echo '127.0.0.1 localhost lab' >/etc/hosts
: >/etc/resolv.conf
for unit in apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \\
    fstrim.timer logrotate.timer cron.service networking.service getty.target systemd-sysctl.service \\
    systemd-modules-load.service systemd-binfmt.service; do
  ln -sf /dev/null /etc/systemd/system/$unit
done
"""

# Only QEMU's own card: networkd would replace the addresses of a veth that a test or a container engine makes.
CUSTOMISE_VM = """
printf '[Match]\\nDriver=virtio_net\\n[Network]\\nAddress=10.0.2.15/24\\n' >/etc/systemd/network/lab.network
systemctl -q enable systemd-networkd
ln -sf /dev/null /etc/systemd/system/systemd-networkd-wait-online.service
"""


def mmdebstrap(*arguments):
    """It ignores this machine's apt settings, so pass on the one that says whether the mirror may lag behind."""
    inherited = call("apt-config", "dump", "Acquire::Check-Valid-Until").splitlines()
    call("mmdebstrap", *(f"--aptopt={line}" for line in inherited), *arguments)


@dataclass(frozen=True)
class Image:
    name: str
    suite: str
    packages: tuple[str, ...] = ()
    virtual: bool = False

    QEMU_OPTIONS = (
        "-m", "1536", "-smp", "2", "-nodefaults", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci",
    )  # fmt: skip
    KERNEL_OPTIONS = "rw quiet mitigations=off cryptomgr.notests"

    @property
    def script(self):
        return CUSTOMISE + (CUSTOMISE_VM if self.virtual else "")

    @property
    def folder(self):
        recipe = repr((self, BASE_PACKAGES, self.script))
        return CACHE / "images" / f"{self.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"

    def ensure(self):
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with open(self.folder.parent / f"{self.name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.folder.exists():
                self._build()
        return self.folder

    def _build(self):
        say(f"Building the {self.name} image. This takes a minute or two, once.")
        partial = self.folder.with_name(f"{self.name}.partial")
        call("rm", "-rf", "--one-file-system", partial)
        partial.mkdir()
        self.fill(partial / "root")
        partial.rename(self.folder)

    def fill(self, root):
        script = root.with_name("customise.sh")
        script.write_text(self.script)
        mmdebstrap(
            "--variant=important", f"--include={','.join(BASE_PACKAGES + self.packages)}",
            "--dpkgopt=force-unsafe-io", f'--customize-hook=chroot "$1" sh <"{script}"', self.suite, root,
        )  # fmt: skip
        self.complete(root)

    def complete(self, root):
        """The last step of a build, taken from outside the new tree."""
        if self.virtual:
            shutil.copy(next(root.glob("boot/vmlinuz-*")), root.with_name("kernel"))
            shutil.copy(next(root.glob("boot/initrd.img-*")), root.with_name("initrd"))

    def make_disk(self, disk, key):
        """Make a VM host's disk, on which the public key in the file `key` may log in."""
        call("mke2fs", "-q", "-t", "ext4", "-d", self.folder / "root", disk, "4G")
        call("debugfs", "-w", "-R", f"write {key} /etc/ssh/lab_key.pub", disk)

    def qemu(self, folder, disk):
        """Return the command that boots a VM host, without its network."""
        # /dev/kvm can exist where the processor offers no virtualisation.
        accelerated = os.path.exists("/dev/kvm") and {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
        return [
            "qemu-system-x86_64", "-accel", "kvm" if accelerated else "tcg", *self.QEMU_OPTIONS,
            "-kernel", folder / "kernel", "-initrd", folder / "initrd",
            "-append", f"root=/dev/vda console=ttyS0 {self.KERNEL_OPTIONS}",
            "-drive", f"file={disk},if=virtio,format=raw,cache=unsafe",
        ]  # fmt: skip


IMAGES = {
    image.name: image
    for image in (
        Image("debian12", "bookworm"),
        Image("debian13", "trixie", ("ansible-core",)),
        Image("vm", "bookworm", ("apparmor", "linux-image-cloud-amd64", "udev"), virtual=True),
    )
}
